# Changes of key with previousRule.

- name: a change of key and its revert double nothing
  cannotRun: &httpOnly
    batch: previousRule is for HTTP meters
    kafka: previousRule is for HTTP meters
    http-on-kafka: previousRule is for HTTP meters
  spec: &old {match: &id {type: SpecificFields, fields: [id]}, rolling: {duration: 10h}}
  steps:
    - at: 2027-01-01T00:00:00Z
      records:
        - {send: '{"source":"a","id":1}', want: ACCEPTED}
    - at: 2027-01-01T05:00:00Z
      restart: true
      spec: {stateEpoch: 1, match: &both {type: SpecificFields, fields: [source, id]}, rolling: {duration: 20h}, previousRule: {match: *id}}
      records:
        - {send: '{"source":"a","id":1}', want: DUPLICATE, firstSeen: 2027-01-01T00:00:00Z, expires: 2027-01-01T10:00:00Z}
        # The previous rule applies to its own keys only.
        - {send: '{"source":"b","id":1}', want: DUPLICATE, firstSeen: 2027-01-01T00:00:00Z, expires: 2027-01-01T10:00:00Z}
        - {send: '{"source":"a","id":2}', want: ACCEPTED}
        - {send: '{"source":"b","id":2}', want: ACCEPTED}
        - {send: '{"id":1}', want: MISSING_FIELD}
    - at: 2027-01-01T10:00:00Z
      records:
        - {send: '{"source":"a","id":1}', want: ACCEPTED}
    - at: 2027-01-01T11:00:00Z
      restart: true
      spec: *old
      records:
        - {send: '{"source":"b","id":2}', want: DUPLICATE, firstSeen: 2027-01-01T05:00:00Z, expires: 2027-01-02T01:00:00Z}
        - {send: '{"id":3}', want: ACCEPTED}
    - at: 2027-01-02T01:00:00Z
      records:
        - {send: '{"source":"b","id":2}', want: ACCEPTED}

- name: resetOnDuplicate moves a previous key to the new rule
  cannotRun: *httpOnly
  spec: *old
  steps:
    - at: 2027-01-01T00:00:00Z
      records:
        - {send: '{"source":"a","id":1}', want: ACCEPTED}
    - at: 2027-01-01T09:00:00Z
      restart: true
      spec: {stateEpoch: 1, match: *both, rolling: {duration: 10h, resetOnDuplicate: true}, previousRule: {match: *id}}
      records:
        - {send: '{"source":"a","id":1}', want: DUPLICATE, firstSeen: 2027-01-01T00:00:00Z, expires: 2027-01-01T19:00:00Z}
    - at: 2027-01-01T18:00:00Z
      records:
        - {send: '{"source":"a","id":1}', want: DUPLICATE, firstSeen: 2027-01-01T00:00:00Z, expires: 2027-01-02T04:00:00Z}
        - {send: '{"source":"b","id":1}', want: ACCEPTED}

- name: a record needs the fields of only one rule if the new one accepts it without a key
  cannotRun: *httpOnly
  spec: {match: &compared {type: SpecificFields, fields: [region, id], onMissingField: Compare}}
  steps:
    - at: 2027-01-01T00:00:00Z
      records:
        - {send: '{"id":1}', want: ACCEPTED}
        - {send: '{"uid":"x"}', want: ACCEPTED}
    - at: 2027-01-01T01:00:00Z
      restart: true
      spec: {stateEpoch: 1, match: {type: SpecificFields, fields: [uid], onMissingField: Accept}, previousRule: {match: *compared}}
      records:
        - {send: '{"id":1}', want: DUPLICATE, firstSeen: 2027-01-01T00:00:00Z, expires: 2027-01-31T00:00:00Z}
        - {send: '{"id":2}', want: ACCEPTED}
        - {send: '{"uid":"y"}', want: ACCEPTED}

- name: a reverted rule keeps its event time, calendar and normalization
  cannotRun: *httpOnly
  spec: &daily {match: *id, strategy: FixedCalendarWindow, calendar: {unit: Day}}
  steps:
    - at: 2027-01-01T12:00:00Z
      records:
        - {send: '{"id":"a","t":"01.01.2027 in 23"}', want: ACCEPTED}
    - at: 2027-01-01T13:00:00Z
      restart: true
      spec:
        stateEpoch: 1
        match: {type: SpecificFields, fields: [id], normalize: [LowerCase]}
        referenceTime: EventTime
        eventTime: {field: t, format: "dd.MM.yyyy' in 'HH", timeZone: UTC, retention: 9d}
        strategy: FixedCalendarWindow
        calendar: {unit: Week, timeZone: Asia/Tokyo, weekStart: Saturday}
        previousRule: *daily
      records:
        - {send: '{"id":"a","t":"01.01.2027 in 23"}', want: DUPLICATE, firstSeen: 2027-01-01T12:00:00Z, expires: 2027-01-02T00:00:00Z}
        - {send: '{"id":"b","t":"01.01.2027 in 23"}', want: ACCEPTED}
    - at: 2027-01-03T00:00:00Z
      restart: true
      spec: *daily
      records:
        - {send: '{"id":"B","t":"04.01.2027 in 00"}', want: DUPLICATE, firstSeen: 2027-01-01T13:00:00Z, expires: 2027-01-10T13:00:00Z}
        - {send: '{"id":"B","t":"01.01.2027 in 14"}', want: ACCEPTED}
        - {send: '{"id":"b"}', want: ACCEPTED}

- name: a header is still read for a reverted rule
  cannotRun: *httpOnly
  spec: &whole {}
  steps:
    - at: 2027-01-01T00:00:00Z
      records:
        - {send: '{"n":1}', want: ACCEPTED}
    - at: 2027-01-01T01:00:00Z
      restart: true
      spec: {stateEpoch: 1, match: *id, input: {fallbacks: [{field: id, header: event-id}]}, previousRule: *whole}
      records:
        - {send: '{"n":1}', headers: {event-id: a}, want: DUPLICATE, firstSeen: 2027-01-01T00:00:00Z, expires: 2027-01-31T00:00:00Z}
        - {send: '{"n":2}', headers: {event-id: b}, want: ACCEPTED}
    - at: 2027-01-01T02:00:00Z
      restart: true
      spec: *whole
      records:
        - {send: '{"n":2}', headers: {event-id: b}, want: DUPLICATE, firstSeen: 2027-01-01T01:00:00Z, expires: 2027-01-31T01:00:00Z}

- name: a CSV header may lack the previous rule's column
  cannotRun: *httpOnly
  csvHeader: source,id
  spec: {match: *id}
  steps:
    - at: 2027-01-01T00:00:00Z
      records:
        - {send: 'a,1', want: ACCEPTED, asJSON: '{"source":"a","id":"1"}'}
    - at: 2027-01-01T01:00:00Z
      restart: true
      spec: {stateEpoch: 1, match: &uid {type: SpecificFields, fields: [uid]}, input: &fromID {fallbacks: [{field: uid, from: other}, {field: uid, header: uid}]}, previousRule: {match: *id}}
      records:
        - {send: 'a,1', want: MISSING_FIELD}
    - at: 2027-01-01T02:00:00Z
      restart: true
      spec: {stateEpoch: 2, match: *both, previousRule: {stateEpoch: 1, match: *uid, input: *fromID}}
      records:
        - {send: 'a,1', want: DUPLICATE, firstSeen: 2027-01-01T00:00:00Z, expires: 2027-01-31T00:00:00Z}
        - {send: 'a,2', want: ACCEPTED, asJSON: '{"source":"a","id":"2"}'}
