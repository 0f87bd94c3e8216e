# Mistakes that deduplicators are prone to. The form is that of defining.yaml.

- name: member order and escapes do not count
  spec: {}
  input: |
    {"u":{"a":1,"b":"x/é"}}
    { "u" : {"b":"x\/\u00e9", "\u0061":1.0} }
  want: OK DUPLICATE
- name: large integers stay distinct
  spec: &byid {match: {type: SpecificFields, fields: [id]}}
  input: |
    {"id":9007199254740992}
    {"id":9007199254740993}
    {"id":"9007199254740993"}
  want: OK OK OK
- name: records without the key do not collapse into one
  spec: *byid
  input: |
    {"n":1}
    {"id":null,"n":2}
    {"id":"","n":3}
    {"id":"<nil>"}
  want: MISSING_FIELD MISSING_FIELD MISSING_FIELD OK
- name: names are part of the record
  spec: {}
  input: |
    {"cpu":5}
    {"ram":5}
    {"cpu":5,"ram":null}
  want: OK OK OK
- name: joined fields do not collide
  spec: {match: {type: SpecificFields, fields: [a, b]}}
  format: csv
  input: |
    a,b
    12,3
    1,23
    "x,",y
    x,",y"
    "12","3"
  want: OK OK OK OK DUPLICATE
- name: a byte order mark and leading zeros
  spec: *byid
  format: csv
  input: "\uFEFF\"id\",n\r\n0042,1\r\n42,2\r\n0042,3\r\n"
  want: OK OK DUPLICATE
- name: one bad line spares its neighbours
  spec: *byid
  input: |
    {"id":"a"}
    {"id":"b",
    {"id":"c","id":"d"}
    42
    {"id":"b"}
  want: OK MALFORMED_RECORD MALFORMED_RECORD MALFORMED_RECORD OK
- name: the repeated autumn hour is two windows
  spec: {match: {ignoreFields: [t]}, referenceTime: EventTime, eventTime: {field: t, format: ISO8601},
         strategy: FixedCalendarWindow, calendar: {unit: Hour, timeZone: Europe/Berlin}}
  input: |
    {"t":"2025-10-26T00:30:00Z"}
    {"t":"2025-10-26T01:30:00Z"}
    {"t":"2025-10-26T02:45:00+0100"}
  want: OK OK DUPLICATE
- name: hours follow a half-hour zone
  spec: {match: {ignoreFields: [t]}, referenceTime: EventTime, eventTime: {field: t, format: ISO8601},
         strategy: FixedCalendarWindow, calendar: {unit: Hour, timeZone: Asia/Kolkata}}
  input: |
    {"t":"2025-06-02T04:20:00Z"}
    {"t":"2025-06-02T04:40:00Z"}
    {"t":"2025-06-02T05:10:00Z"}
  want: OK OK DUPLICATE
- name: a week spans New Year
  spec: {match: {ignoreFields: [t]}, referenceTime: EventTime, eventTime: {field: t, format: MM/dd/yyyy},
         strategy: FixedCalendarWindow, calendar: {unit: Week}}
  input: |
    {"t":"01/03/2024"}
    {"t":"12/30/2024"}
    {"t":"01/02/2025"}
  want: OK OK DUPLICATE
- name: an epoch in the wrong unit is caught
  spec: {match: {ignoreFields: [t]}, referenceTime: EventTime, eventTime: {field: t, format: epoch_s},
         strategy: FixedCalendarWindow, calendar: {unit: Day}}
  input: |
    {"t":1748865600}
    {"t":"1748865601.5"}
    {"t":"2025-06-02T12:00:00Z"}
    {"t":1748865600000}
  want: OK DUPLICATE INVALID_TIMESTAMP INVALID_TIMESTAMP
- name: the week-based year in a pattern
  spec: {referenceTime: EventTime, eventTime: {field: t, format: YYYY-MM-dd}, strategy: FixedCalendarWindow, calendar: {unit: Day}}
  refuse: yyyy
