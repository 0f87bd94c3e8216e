# The edges of each rule. The form is that of defining.yaml.

- name: a reset window ends one duration after the last duplicate
  spec: {mode: Batch, batch: {arrivalTimeField: at}, rolling: {duration: 90s, resetOnDuplicate: true}}
  input: |
    {"at":"2026-01-01T00:00:00Z"}
    {"at":"2026-01-01T00:01:00Z"}
    {"at":"2026-01-01T00:02:29.999999Z"}
    {"at":"2026-01-01T00:03:59.999999Z"}
  want: OK DUPLICATE DUPLICATE OK
- name: a reset on a clock that went back does not shorten the window
  spec: {mode: Batch, batch: {arrivalTimeField: at}, rolling: {duration: 1h, resetOnDuplicate: true}}
  input: |
    {"at":"2026-01-01T10:00:00Z"}
    {"at":"2026-01-01T09:30:00Z"}
    {"at":"2026-01-01T10:59:00Z"}
  want: OK DUPLICATE DUPLICATE
- name: hours by processing time
  spec: {mode: Batch, batch: {arrivalTimeField: at}, strategy: FixedCalendarWindow, calendar: {unit: Hour, timeZone: Asia/Kathmandu}}
  input: |
    {"at":"2026-01-01T09:14:59Z"}
    {"at":"2026-01-01T09:15:00Z"}
    {"at":"2026-01-01T10:14:59Z"}
    {"at":"2026-01-01T10:15:00Z"}
  want: OK OK DUPLICATE OK
- name: a day of 25 hours by processing time
  spec: {mode: Batch, batch: {arrivalTimeField: at}, strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: Europe/Berlin}}
  input: |
    {"at":"2025-10-26T00:00:00+02:00"}
    {"at":"2025-10-26T23:59:59+01:00"}
    {"at":"2025-10-27T00:00:00+01:00"}
  want: OK DUPLICATE OK
- name: weeks that start on Sunday
  spec: {mode: Batch, batch: {arrivalTimeField: at}, strategy: FixedCalendarWindow, calendar: {unit: Week, weekStart: Sunday}}
  input: |
    {"at":"2026-05-16"}
    {"at":"2026-05-17"}
    {"at":"2026-05-18"}
    {"at":"2026-05-24"}
  want: OK OK DUPLICATE OK
- name: a month of 31 days outlasts the rolling default
  spec: {mode: Batch, batch: {arrivalTimeField: at}, strategy: FixedCalendarWindow, calendar: {unit: Month}}
  format: csv
  input: |
    at,id
    2026-01-01 00:00:00,a
    2026-01-31 23:59:59,a
    2026-02-01 00:00:00,a
  want: OK DUPLICATE OK
- name: retention runs from the first arrival and duplicates do not extend it
  spec: {mode: Batch, batch: {arrivalTimeField: at}, referenceTime: EventTime, eventTime: {field: t, format: epoch_ms, retention: 2d},
         strategy: FixedCalendarWindow, calendar: {unit: Day}}
  input: |
    {"at":"2026-01-01","t":1000000000000}
    {"at":"2026-01-02","t":1000000000000}
    {"at":"2026-01-03","t":1000000000000}
  want: OK DUPLICATE OK
- name: timestamps with no offset are in the calendar's zone
  spec: {match: {ignoreFields: [t]}, referenceTime: EventTime, eventTime: {field: t, format: ISO8601},
         strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: America/Los_Angeles}}
  input: &localMidnight |
    {"t":"2026-05-18 01:00:00"}
    {"t":"2026-05-18 23:00:00"}
  want: OK DUPLICATE
- name: unless they have a zone of their own
  spec: {match: {ignoreFields: [t]}, referenceTime: EventTime, eventTime: {field: t, format: ISO8601, timeZone: UTC},
         strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: America/Los_Angeles}}
  input: *localMidnight
  want: OK OK
- name: the first arrival wins although a later one has an earlier timestamp
  spec: &dailyByID
    match: {type: SpecificFields, fields: [data.id]}
    referenceTime: EventTime
    eventTime: {field: /times/0, format: ISO8601}
    strategy: FixedCalendarWindow
    calendar: {unit: Day}
  input: |
    {"data":{"id":"a"},"times":["2026-05-18T20:00:00Z"]}
    {"data":{"id":"a"},"times":["2026-05-18T01:00:00Z"]}
  want: OK DUPLICATE
- name: codes come in their order
  spec: *dailyByID
  input: |
    {"data":{"id":1,"id":2}}
    {"times":[""]}
    {"times":[true]}
    {"times":["2026-05-18"]}
    {"data":{"id":0},"times":["2026-05-18"],"note":1,"note":2}
  want: MALFORMED_RECORD MISSING_TIMESTAMP INVALID_TIMESTAMP MISSING_FIELD OK
- name: empty arrays and objects do not collapse into one key either
  spec: {match: {type: SpecificFields, fields: [id]}}
  input: |
    {"id":[]}
    {"id":{ }}
    {"id":[0]}
    {"id":"[]"}
  want: MISSING_FIELD MISSING_FIELD OK OK
- name: Accept passes records without the key and remembers nothing
  spec: {match: {type: SpecificFields, fields: [source, id], onMissingField: Accept}}
  input: &gaps |
    {"source":"s"}
    {"source":"s","id":null}
    {"source":"s","id":""}
    {"source":"s","id":false}
    {"source":"s"}
    {"source":"s","id":null}
    {"source":"s","id":""}
    {"source":"s","id":false}
  want: OK OK OK OK OK OK OK DUPLICATE
- name: Compare takes absent, null and empty for three values
  spec: {match: {type: SpecificFields, fields: [source, id], onMissingField: Compare}}
  input: *gaps
  want: OK OK OK OK DUPLICATE DUPLICATE DUPLICATE DUPLICATE
- name: a trial passes duplicates on, and invalid records not
  spec: {onDuplicate: Pass}
  input: |
    {"id":"a"}
    {"id":"a"}
    null
  want: OK DUPLICATE MALFORMED_RECORD
- name: rows that are too long, short or without a key
  spec: {match: {type: SpecificFields, fields: [id]}}
  format: csv
  input: |
    n; ID ;note
    1;a;x;y
    2;a
    3
    4;;x
    5;"a";x
  want: MALFORMED_RECORD OK MISSING_FIELD MISSING_FIELD DUPLICATE
