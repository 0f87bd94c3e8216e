# The examples that define the product.
# Each case is a spec with an input and one verdict per record (OK is accepted), or a spec
# that must be refused with a message that holds the given word. `at` is the arrival time.

- name: the default is a rolling 30 days on all fields
  spec: {mode: Batch, batch: {arrivalTimeField: at}}
  input: |
    {"at":"2026-05-18T09:00:00Z","id":"a"}
    {"at":"2026-05-20T09:00:00Z","id":"a"}
    {"at":"2026-05-22T09:00:00Z","id":"a"}
    {"at":"2026-06-17T08:59:59Z","id":"a"}
    {"at":"2026-06-17T09:00:00Z","id":"a"}
    {"at":"2026-06-18T09:00:00Z","id":"a"}
  want: OK DUPLICATE DUPLICATE DUPLICATE OK DUPLICATE
- name: duplicates keep extending the window under resetOnDuplicate
  spec: {mode: Batch, batch: {arrivalTimeField: at}, rolling: {duration: 30d, resetOnDuplicate: true}}
  input: &january |
    {"at":"2026-01-01T00:00:00Z","id":"a"}
    {"at":"2026-01-10T00:00:00Z","id":"a"}
    {"at":"2026-01-20T00:00:00Z","id":"a"}
    {"at":"2026-02-15T00:00:00Z","id":"a"}
  want: OK DUPLICATE DUPLICATE DUPLICATE
- name: without it the window stays where it began
  spec: {mode: Batch, batch: {arrivalTimeField: at}, rolling: {duration: 30d}}
  input: *january
  want: OK DUPLICATE DUPLICATE OK
- name: a batch keeps one of each
  spec: {mode: Batch}
  input: |
    {"v":"B"}
    {"v":"B"}
    {"v":"C"}
  want: OK DUPLICATE OK
- name: calendar days partition a batch by processing time
  spec: {mode: Batch, batch: {arrivalTimeField: at}, strategy: FixedCalendarWindow, calendar: {unit: Day}}
  input: |
    {"at":"2026-05-18T08:00:00Z","v":"A"}
    {"at":"2026-05-18T23:59:59Z","v":"A"}
    {"at":"2026-05-19T00:00:00Z","v":"A"}
  want: OK DUPLICATE OK
- name: a late event belongs to the day of its timestamp
  spec: &daily
    mode: Batch
    batch: {arrivalTimeField: at}
    match: {type: SpecificFields, fields: [id]}
    referenceTime: EventTime
    eventTime: {field: eventTimestamp, format: ISO8601}
    strategy: FixedCalendarWindow
    calendar: {unit: Day}
  input: |
    {"at":"2026-05-18T10:00:00Z","id":"a","eventTimestamp":"2026-05-18T10:00:00Z"}
    {"at":"2026-05-19T10:00:00Z","id":"a","eventTimestamp":"2026-05-19T09:00:00Z"}
    {"at":"2026-05-19T11:00:00Z","id":"a","eventTimestamp":"2026-05-18T01:00:00Z"}
  want: OK OK DUPLICATE
- name: event-time state lasts 60 days from the first arrival
  spec: *daily
  input: |
    {"at":"2023-01-15T00:00:00Z","id":"a","eventTimestamp":"2023-01-01"}
    {"at":"2023-01-19T00:00:00Z","id":"a","eventTimestamp":"2023-01-01"}
    {"at":"2023-03-15T23:59:59Z","id":"a","eventTimestamp":"2023-01-01"}
    {"at":"2023-03-16T00:00:00Z","id":"a","eventTimestamp":"2023-01-01"}
  want: OK DUPLICATE DUPLICATE OK
- name: a backfill of old events is still deduplicated
  spec: *daily
  input: |
    {"at":"2026-05-18T00:00:00Z","id":"a","eventTimestamp":"2019-03-03T10:00:00Z"}
    {"at":"2026-05-18T00:00:01Z","id":"a","eventTimestamp":"2019-03-03T11:00:00Z"}
  want: OK DUPLICATE
- name: a missing or invalid timestamp goes to the error output and uses up no key
  spec: *daily
  input: |
    {"at":"2026-05-18T00:00:00Z","id":"a"}
    {"at":"2026-05-18T00:00:00Z","id":"a","eventTimestamp":null}
    {"at":"2026-05-18T00:00:00Z","id":"a","eventTimestamp":"yesterday"}
    {"at":"2026-05-18T00:00:00Z","id":"a","eventTimestamp":"2026-02-30T00:00:00Z"}
    {"at":"2026-05-18T00:00:00Z","id":"a","eventTimestamp":"2026-05-18T00:00:00Z"}
  want: MISSING_TIMESTAMP MISSING_TIMESTAMP INVALID_TIMESTAMP INVALID_TIMESTAMP OK
- name: rolling with event time
  spec: {referenceTime: EventTime, eventTime: {field: t, format: ISO8601}, strategy: RollingDuration}
  refuse: FixedCalendarWindow
- name: event time with no format
  spec: {referenceTime: EventTime, eventTime: {field: t}, strategy: FixedCalendarWindow, calendar: {unit: Day}}
  refuse: format
- name: specific fields with none named
  spec: {match: {type: SpecificFields}}
  refuse: fields
- name: an unknown time zone
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: Europe/Berlyn}}
  refuse: timeZone
- name: a misspelt field
  spec: {rolling: {durration: 7d}}
  refuse: durration
