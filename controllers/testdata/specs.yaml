# Each spec goes to the API server and to engine/manifest, which must agree.
#
#   refused:     the field that both must name; without it both must accept
#   engineOnly:  CEL cannot check this, so the controller must stall the meter
#   name:        metadata.name, where it matters

# The spec as a whole
- case: no spec
- case: empty spec
  spec: {}
- case: every default spelt out
  spec: {mode: Streaming, match: {type: AllFields}, referenceTime: ProcessingTime, strategy: RollingDuration, rolling: {duration: 30d, resetOnDuplicate: false}, onDuplicate: Discard, stateEpoch: 0}
- case: longest name
  name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
- case: name too long
  name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
  refused: metadata.name
- case: name with a dot
  name: api.calls
  refused: metadata.name
- case: name starting with a digit
  name: 1st
  refused: metadata.name
- case: unknown field
  spec: {window: 30d}
  refused: spec.window
- case: unknown nested field
  spec: {rolling: {reset: true}}
  refused: spec.rolling.reset
- case: field in the wrong case
  spec: {Mode: Batch}
  refused: spec.Mode
- case: unknown mode
  spec: {mode: batch}
  refused: spec.mode
- case: empty mode
  spec: {mode: ""}
  refused: spec.mode
- case: unknown onDuplicate
  spec: {onDuplicate: Drop}
  refused: spec.onDuplicate
- case: negative epoch
  spec: {stateEpoch: -1}
  refused: spec.stateEpoch
- case: largest epoch
  spec: {stateEpoch: 2147483647}
- case: epoch beyond 32 bits
  spec: {stateEpoch: 202612251314}
  refused: spec.stateEpoch
- case: epoch beyond 64 bits
  spec: {stateEpoch: 1.0e+30}
  refused: spec.stateEpoch

# Matching
- case: names, paths and pointers
  spec: {match: {type: SpecificFields, fields: [id, data.id, /items/0/a~1b, Sub Account], onMissingField: Compare}}
- case: ignored fields
  spec: {match: {ignoreFields: [sentAt]}}
- case: SpecificFields without fields
  spec: {match: {type: SpecificFields}}
  refused: spec.match.fields
- case: SpecificFields with an empty list
  spec: {match: {type: SpecificFields, fields: []}}
  refused: spec.match.fields
- case: fields under AllFields
  spec: {match: {fields: [id]}}
  refused: spec.match.fields
- case: onMissingField under AllFields
  spec: {match: {onMissingField: Accept}}
  refused: spec.match.onMissingField
- case: ignoreFields under SpecificFields
  spec: {match: {type: SpecificFields, fields: [id], ignoreFields: [sentAt]}}
  refused: spec.match.ignoreFields
- case: a field twice
  spec: {match: {type: SpecificFields, fields: [id, id]}}
  refused: spec.match.fields
- case: an ignored field twice
  spec: {match: {ignoreFields: [sentAt, attempt, sentAt]}}
  refused: spec.match.ignoreFields
- case: fields that differ only in case
  spec: {match: {type: SpecificFields, fields: [id, ID]}}
- case: empty field
  spec: {match: {type: SpecificFields, fields: [""]}}
  refused: spec.match.fields[0]
- case: empty step in a path
  spec: {match: {type: SpecificFields, fields: [data..id]}}
  refused: spec.match.fields[0]
- case: bad escape in a pointer
  spec: {match: {type: SpecificFields, fields: [/a~2]}}
  refused: spec.match.fields[0]

# Rolling windows
- case: duration 90s
  spec: {rolling: {duration: 90s}}
- case: duration 1d12h
  spec: {rolling: {duration: 1d12h}}
- case: duration 99999d
  spec: {rolling: {duration: 99999d}}
- case: longest duration
  spec: {rolling: {duration: 99999d99999h999999m99999999s}}
- case: duration 0s
  spec: {rolling: {duration: 0s}}
  refused: spec.rolling.duration
- case: duration 1w
  spec: {rolling: {duration: 1w}}
  refused: spec.rolling.duration
- case: duration 1.5h
  spec: {rolling: {duration: 1.5h}}
  refused: spec.rolling.duration
- case: duration -1h
  spec: {rolling: {duration: -1h}}
  refused: spec.rolling.duration
- case: duration 12h1d
  spec: {rolling: {duration: 12h1d}}
  refused: spec.rolling.duration
- case: duration 30
  spec: {rolling: {duration: 30}}
  refused: spec.rolling.duration
- case: duration 100000d
  spec: {rolling: {duration: 100000d}}
  refused: spec.rolling.duration
- case: empty duration
  spec: {rolling: {duration: ""}}
  refused: spec.rolling.duration
- case: rolling by event time
  spec: {referenceTime: EventTime, eventTime: {field: time, format: ISO8601}}
  refused: spec.strategy
- case: calendar under RollingDuration
  spec: {calendar: {unit: Day}}
  refused: spec.calendar

# Calendar windows
- case: week from Sunday
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Week, weekStart: Sunday}}
- case: no calendar
  spec: {strategy: FixedCalendarWindow}
  refused: spec.calendar
- case: no unit
  spec: {strategy: FixedCalendarWindow, calendar: {timeZone: UTC}}
  refused: spec.calendar.unit
- case: unknown unit
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Year}}
  refused: spec.calendar.unit
- case: weekStart of a day
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, weekStart: Monday}}
  refused: spec.calendar.weekStart
- case: rolling beside a calendar
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day}, rolling: {duration: 1d}}
  refused: spec.rolling
- case: zone UTC
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: UTC}}
- case: zone Europe/Berlin
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: Europe/Berlin}}
- case: zone America/Argentina/Buenos_Aires
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: America/Argentina/Buenos_Aires}}
- case: zone America/Port-au-Prince
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: America/Port-au-Prince}}
- case: zone Etc/GMT+5
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: Etc/GMT+5}}
- case: zone Europe/Atlantis
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: Europe/Atlantis}}
  refused: spec.calendar.timeZone
- case: zone Local
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: Local}}
  refused: spec.calendar.timeZone
- case: zone +02:00
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: "+02:00"}}
  refused: spec.calendar.timeZone
- case: zone PST
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: PST}}
  refused: spec.calendar.timeZone
- case: zone localtime
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: localtime}}
  refused: spec.calendar.timeZone
- case: zone right/UTC
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day, timeZone: right/UTC}}
  refused: spec.calendar.timeZone

# Event time
- case: no eventTime
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}}
  refused: spec.eventTime
- case: eventTime under ProcessingTime
  spec: {eventTime: {field: time, format: ISO8601}}
  refused: spec.eventTime
- case: no time field
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {format: ISO8601}}
  refused: spec.eventTime.field
- case: no format
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t}}
  refused: spec.eventTime.format
- case: unknown zone of timestamps
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: ISO8601, timeZone: Berlin}}
  refused: spec.eventTime.timeZone
- case: retention 60m of unit Hour
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: ISO8601, retention: 60m}}
- case: retention 59m59s of unit Hour
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: ISO8601, retention: 59m59s}}
  refused: spec.eventTime.retention
- case: retention 24h of unit Day
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: ISO8601, retention: 24h}}
- case: retention 23h of unit Day
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: ISO8601, retention: 23h}}
  refused: spec.eventTime.retention
- case: retention 6d24h of unit Week
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Week}, eventTime: {field: t, format: ISO8601, retention: 6d24h}}
- case: retention 6d23h of unit Week
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Week}, eventTime: {field: t, format: ISO8601, retention: 6d23h}}
  refused: spec.eventTime.retention
- case: retention 31d of unit Month
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Month}, eventTime: {field: t, format: ISO8601, retention: 31d}}
- case: retention 30d of unit Month
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Month}, eventTime: {field: t, format: ISO8601, retention: 30d}}
  refused: spec.eventTime.retention
- case: retention that is no duration
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: ISO8601, retention: forever}}
  refused: spec.eventTime.retention

# Time formats
- case: format epoch_s
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: "epoch_s"}}
- case: format epoch_ms
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: "epoch_ms"}}
- case: format epoch_us
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: "epoch_us"}}
- case: format epoch_ns
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: "epoch_ns"}}
- case: format yyyy-MM-dd'T'HH:mm:ss.SSSZ
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: "yyyy-MM-dd'T'HH:mm:ss.SSSZ"}}
- case: format dd.MM.yyyy HH:mm
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: "dd.MM.yyyy HH:mm"}}
- case: format MMM d, yyyy hh:mm a
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: "MMM d, yyyy hh:mm a"}}
- case: format EEE, d MMM uuuu h 'o''clock' a z
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: "EEE, d MMM uuuu h 'o''clock' a z"}}
- case: format MM/dd/yyyy
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "MM/dd/yyyy"}}
- case: format yyyy-DDD
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyyy-DDD"}}
- case: format 'YEAR' yyyy 'Day hash' dd.MM
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "'YEAR' yyyy 'Day hash' dd.MM"}}
- case: format of a month
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Month}, eventTime: {field: t, format: "yyyy-MM"}}
- case: week-based year
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "YYYY-MM-dd"}}
  refused: spec.eventTime.format
- case: day of the year beside a month
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyyy-MM-DD"}}
  refused: spec.eventTime.format
- case: hh without a
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyyy-MM-dd hh:mm"}}
  refused: spec.eventTime.format
- case: a without hh
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyyy-MM-dd HH:mm a"}}
  refused: spec.eventTime.format
- case: no year
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "MM-dd"}}
  refused: spec.eventTime.format
- case: year only in quotes
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "'yyyy'-MM-dd"}}
  refused: spec.eventTime.format
- case: unquoted T
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyyy-MM-ddTHH:mm"}}
  refused: spec.eventTime.format
- case: unclosed quote
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyyy-MM-dd'T"}}
  refused: spec.eventTime.format
- case: unknown epoch unit
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "epoch_m"}}
  refused: spec.eventTime.format
- case: format name in lower case
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "iso8601"}}
  refused: spec.eventTime.format
- case: strftime format
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "%Y-%m-%d"}}
  refused: spec.eventTime.format
- case: no hour under Hour windows
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Hour}, eventTime: {field: t, format: "yyyy-MM-dd 'Hour'"}}
  refused: spec.eventTime.format
- case: five Ms
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyyy-MMMMM-dd"}}
  refused: spec.eventTime.format
  engineOnly: true
- case: three ys
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyy-MM-dd"}}
  refused: spec.eventTime.format
  engineOnly: true
- case: month twice
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyyy-MM-dd HH:MM"}}
  refused: spec.eventTime.format
  engineOnly: true
- case: minute for month
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyyy-mm-dd"}}
  refused: spec.eventTime.format
  engineOnly: true
- case: no day under Day windows
  spec: {referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, eventTime: {field: t, format: "yyyy-MM"}}
  refused: spec.eventTime.format
  engineOnly: true

# Streaming
- case: every streaming setting
  spec: {streaming: {storage: {size: 1.5Gi, storageClassName: fast, whenDeleted: Delete}, http: {tokenSecretName: my.token}}}
- case: size in bytes
  spec: {streaming: {storage: {size: 1000000}}}
- case: no storage class
  spec: {streaming: {storage: {storageClassName: ""}}}
- case: size 0
  spec: {streaming: {storage: {size: 0}}}
  refused: spec.streaming.storage.size
- case: size 0Gi
  spec: {streaming: {storage: {size: 0Gi}}}
  refused: spec.streaming.storage.size
- case: size -1Gi
  spec: {streaming: {storage: {size: -1Gi}}}
  refused: spec.streaming.storage.size
- case: size 10GB
  spec: {streaming: {storage: {size: 10GB}}}
  refused: spec.streaming.storage.size
- case: size 1e1.5
  spec: {streaming: {storage: {size: "1e1.5"}}}
  refused: spec.streaming.storage.size
- case: size 1Ei
  spec: {streaming: {storage: {size: 1Ei}}}
- case: size 1E
  spec: {streaming: {storage: {size: 1E}}}
- case: size 2Ei
  spec: {streaming: {storage: {size: 2Ei}}}
  refused: spec.streaming.storage.size
- case: size 1000E
  spec: {streaming: {storage: {size: 1000E}}}
  refused: spec.streaming.storage.size
- case: size 1152921504606846977
  spec: {streaming: {storage: {size: 1152921504606846977}}}
  refused: spec.streaming.storage.size
- case: size 99999999999999999999
  spec: {streaming: {storage: {size: 99999999999999999999}}}
  refused: spec.streaming.storage.size
- case: size 1e9
  spec: {streaming: {storage: {size: "1e9"}}}
  refused: spec.streaming.storage.size
- case: size 1e-99
  spec: {streaming: {storage: {size: "1e-99"}}}
  refused: spec.streaming.storage.size
- case: size 1e999999999
  spec: {streaming: {storage: {size: "1e999999999"}}}
  refused: spec.streaming.storage.size
- case: size 1e99999999999999999999
  spec: {streaming: {storage: {size: "1e99999999999999999999"}}}
  refused: spec.streaming.storage.size
- case: bad class name
  spec: {streaming: {storage: {storageClassName: Fast}}}
  refused: spec.streaming.storage.storageClassName
- case: unknown whenDeleted
  spec: {streaming: {storage: {whenDeleted: Keep}}}
  refused: spec.streaming.storage.whenDeleted
- case: bad Secret name
  spec: {streaming: {http: {tokenSecretName: my_token}}}
  refused: spec.streaming.http.tokenSecretName
- case: named tokens
  spec: {streaming: {http: {namedTokensSecretName: my.tokens}}}
- case: bad name for the Secret of named tokens
  spec: {streaming: {http: {namedTokensSecretName: my_tokens}}}
  refused: spec.streaming.http.namedTokensSecretName

# TLS, errors and the output
- case: every http setting
  spec: {streaming: {http: {tlsSecretName: my.tls, errorRetention: 1d12h, output: {url: "http://billing.example.com", headersSecretName: h, format: Array, wrapIn: events, maxRecords: 100000}}}}
- case: bad TLS Secret name
  spec: {streaming: {http: {tlsSecretName: My_TLS}}}
  refused: spec.streaming.http.tlsSecretName
- case: errorRetention 0d
  spec: {streaming: {http: {errorRetention: 0d}}}
  refused: spec.streaming.http.errorRetention
- case: errorRetention 1w
  spec: {streaming: {http: {errorRetention: 1w}}}
  refused: spec.streaming.http.errorRetention
- case: output without a url
  spec: {streaming: {http: {output: {format: Array}}}}
  refused: spec.streaming.http.output.url
- case: url https://billing.example.com:8443/v1/events?key=a@b
  spec: {streaming: {http: {output: {url: "https://billing.example.com:8443/v1/events?key=a@b"}}}}
- case: url http://billing?key=1
  spec: {streaming: {http: {output: {url: "http://billing?key=1"}}}}
- case: url http://[2001:db8::1]:8080/
  spec: {streaming: {http: {output: {url: "http://[2001:db8::1]:8080/"}}}}
- case: empty url
  spec: {streaming: {http: {output: {url: ""}}}}
  refused: spec.streaming.http.output.url
- case: url billing.example.com/events
  spec: {streaming: {http: {output: {url: "billing.example.com/events"}}}}
  refused: spec.streaming.http.output.url
- case: url ftp://billing.example.com
  spec: {streaming: {http: {output: {url: "ftp://billing.example.com"}}}}
  refused: spec.streaming.http.output.url
- case: url HTTP://billing.example.com
  spec: {streaming: {http: {output: {url: "HTTP://billing.example.com"}}}}
  refused: spec.streaming.http.output.url
- case: url http:///events
  spec: {streaming: {http: {output: {url: "http:///events"}}}}
  refused: spec.streaming.http.output.url
- case: url http://:8080
  spec: {streaming: {http: {output: {url: "http://:8080"}}}}
  refused: spec.streaming.http.output.url
- case: url https://user:password@billing.example.com
  spec: {streaming: {http: {output: {url: "https://user:password@billing.example.com"}}}}
  refused: spec.streaming.http.output.url
- case: url http://billing.example.com/a b
  spec: {streaming: {http: {output: {url: "http://billing.example.com/a b"}}}}
  refused: spec.streaming.http.output.url
- case: url http://billing.example.com/#top
  spec: {streaming: {http: {output: {url: "http://billing.example.com/#top"}}}}
  refused: spec.streaming.http.output.url
- case: url http://billing.example.com:port
  spec: {streaming: {http: {output: {url: "http://billing.example.com:port"}}}}
  refused: spec.streaming.http.output.url
- case: url http://billing.example.com/%zz
  spec: {streaming: {http: {output: {url: "http://billing.example.com/%zz"}}}}
  refused: spec.streaming.http.output.url
- case: url http://[2001:db8::1/
  spec: {streaming: {http: {output: {url: "http://[2001:db8::1/"}}}}
  refused: spec.streaming.http.output.url
- case: url with a line break
  spec: {streaming: {http: {output: {url: "http://billing.example.com/\n"}}}}
  refused: spec.streaming.http.output.url
- case: bad headers Secret name
  spec: {streaming: {http: {output: {url: "http://billing.example.com", headersSecretName: My_Headers}}}}
  refused: spec.streaming.http.output.headersSecretName
- case: one object a request
  spec: {streaming: {http: {output: {url: "http://billing.example.com", format: Object}}}}
- case: maxRecords under the default format
  spec: {streaming: {http: {output: {url: "http://billing.example.com", maxRecords: 1}}}}
- case: unknown output format
  spec: {streaming: {http: {output: {url: "http://billing.example.com", format: CSV}}}}
  refused: spec.streaming.http.output.format
- case: wrapIn under the default format
  spec: {streaming: {http: {output: {url: "http://billing.example.com", wrapIn: events}}}}
  refused: spec.streaming.http.output.wrapIn
- case: wrapIn under Object
  spec: {streaming: {http: {output: {url: "http://billing.example.com", format: Object, wrapIn: events}}}}
  refused: spec.streaming.http.output.wrapIn
- case: empty wrapIn
  spec: {streaming: {http: {output: {url: "http://billing.example.com", format: Array, wrapIn: ""}}}}
  refused: spec.streaming.http.output.wrapIn
- case: maxRecords under Object
  spec: {streaming: {http: {output: {url: "http://billing.example.com", format: Object, maxRecords: 1}}}}
  refused: spec.streaming.http.output.maxRecords
- case: maxRecords 0
  spec: {streaming: {http: {output: {url: "http://billing.example.com", maxRecords: 0}}}}
  refused: spec.streaming.http.output.maxRecords
- case: maxRecords 100001
  spec: {streaming: {http: {output: {url: "http://billing.example.com", maxRecords: 100001}}}}
  refused: spec.streaming.http.output.maxRecords
- case: maxRecords 4294967297
  spec: {streaming: {http: {output: {url: "http://billing.example.com", maxRecords: 4294967297}}}}
  refused: spec.streaming.http.output.maxRecords
- case: concurrency 64
  spec: {streaming: {http: {output: {url: "http://billing.example.com", concurrency: 64}}}}
- case: concurrency 0
  spec: {streaming: {http: {output: {url: "http://billing.example.com", concurrency: 0}}}}
  refused: spec.streaming.http.output.concurrency
- case: concurrency 65
  spec: {streaming: {http: {output: {url: "http://billing.example.com", concurrency: 65}}}}
  refused: spec.streaming.http.output.concurrency
- case: alreadyDelivered
  spec: {streaming: {http: {output: {url: "http://billing.example.com", alreadyDelivered: [{status: 300}, {status: 599, bodyContains: exists}, {status: 599, bodyContains: known}]}}}}
- case: empty alreadyDelivered
  spec: {streaming: {http: {output: {url: "http://billing.example.com", alreadyDelivered: []}}}}
- case: alreadyDelivered without a status
  spec: {streaming: {http: {output: {url: "http://billing.example.com", alreadyDelivered: [{bodyContains: exists}]}}}}
  refused: spec.streaming.http.output.alreadyDelivered[0].status
- case: alreadyDelivered 299
  spec: {streaming: {http: {output: {url: "http://billing.example.com", alreadyDelivered: [{status: 409}, {status: 299}]}}}}
  refused: spec.streaming.http.output.alreadyDelivered[1].status
- case: alreadyDelivered 600
  spec: {streaming: {http: {output: {url: "http://billing.example.com", alreadyDelivered: [{status: 600}]}}}}
  refused: spec.streaming.http.output.alreadyDelivered[0].status
- case: empty bodyContains
  spec: {streaming: {http: {output: {url: "http://billing.example.com", alreadyDelivered: [{status: 422, bodyContains: ""}]}}}}
  refused: spec.streaming.http.output.alreadyDelivered[0].bodyContains
- case: 17 alreadyDelivered items
  spec: {streaming: {http: {output: {url: "http://billing.example.com", alreadyDelivered: [&a {status: 409}, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a]}}}}
  refused: spec.streaming.http.output.alreadyDelivered
- case: oauth2
  spec: {streaming: {http: {output: {url: "http://billing.example.com", oauth2: {tokenURL: "https://login.example.com/token?tenant=1", secretName: s, scopes: ["usage:write", "api://billing/.default", "![]~"]}}}}}
- case: oauth2 without a tokenURL
  spec: {streaming: {http: {output: {url: "http://billing.example.com", oauth2: {secretName: s}}}}}
  refused: spec.streaming.http.output.oauth2.tokenURL
- case: oauth2 without a Secret
  spec: {streaming: {http: {output: {url: "http://billing.example.com", oauth2: {tokenURL: "https://login.example.com"}}}}}
  refused: spec.streaming.http.output.oauth2.secretName
- case: bad oauth2 Secret name
  spec: {streaming: {http: {output: {url: "http://billing.example.com", oauth2: {tokenURL: "https://login.example.com", secretName: My_Client}}}}}
  refused: spec.streaming.http.output.oauth2.secretName
- case: tokenURL with a password
  spec: {streaming: {http: {output: {url: "http://billing.example.com", oauth2: {tokenURL: "https://id:secret@login.example.com", secretName: s}}}}}
  refused: spec.streaming.http.output.oauth2.tokenURL
- case: tokenURL with a bad port
  spec: {streaming: {http: {output: {url: "http://billing.example.com", oauth2: {tokenURL: "https://login.example.com:port", secretName: s}}}}}
  refused: spec.streaming.http.output.oauth2.tokenURL
- case: two scopes in one item
  spec: {streaming: {http: {output: {url: "http://billing.example.com", oauth2: {tokenURL: "https://login.example.com", secretName: s, scopes: [read write]}}}}}
  refused: spec.streaming.http.output.oauth2.scopes[0]
- case: scope with a backslash
  spec: {streaming: {http: {output: {url: "http://billing.example.com", oauth2: {tokenURL: "https://login.example.com", secretName: s, scopes: ['a\b']}}}}}
  refused: spec.streaming.http.output.oauth2.scopes[0]
- case: empty scope
  spec: {streaming: {http: {output: {url: "http://billing.example.com", oauth2: {tokenURL: "https://login.example.com", secretName: s, scopes: [""]}}}}}
  refused: spec.streaming.http.output.oauth2.scopes[0]
- case: 33 scopes
  spec: {streaming: {http: {output: {url: "http://billing.example.com", oauth2: {tokenURL: "https://login.example.com", secretName: s, scopes: [s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s,s]}}}}}
  refused: spec.streaming.http.output.oauth2.scopes

# Batch
- case: every batch setting
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: out, errors: bad, runID: "1", arrivalTimeField: receivedAt, maxInvalidPercent: 0}}
- case: no batch
  spec: {mode: Batch}
  refused: spec.batch
- case: batch in Streaming mode
  spec: {batch: {claimName: c, input: [in], output: out}}
  refused: spec.batch
- case: streaming in Batch mode
  spec: {mode: Batch, streaming: {}, batch: {claimName: c, input: [in], output: out}}
  refused: spec.streaming
- case: epoch in Batch mode
  spec: {mode: Batch, stateEpoch: 1, batch: {claimName: c, input: [in], output: out}}
  refused: spec.stateEpoch
- case: no claim
  spec: {mode: Batch, batch: {input: [in], output: out}}
  refused: spec.batch.claimName
- case: no input
  spec: {mode: Batch, batch: {claimName: c, input: [], output: out}}
  refused: spec.batch.input
- case: no output
  spec: {mode: Batch, batch: {claimName: c, input: [in]}}
  refused: spec.batch.output
- case: output is an input
  spec: {mode: Batch, batch: {claimName: c, input: [a, b], output: b}}
  refused: spec.batch.output
- case: errors is an input
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: out, errors: in}}
  refused: spec.batch.errors
- case: errors is the output
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: out, errors: out}}
  refused: spec.batch.errors
- case: buckets need no claim
  spec: {mode: Batch, batch: {input: ["s3://usage/in/*.csv?region=eu-central-1"], history: ["gs://billed/*"], output: "azblob://billed/out.csv"}}
- case: history on no claim
  spec: {mode: Batch, batch: {input: ["s3://usage/in"], history: [out/*], output: "s3://usage/out"}}
  refused: spec.batch.claimName
- case: a URL of no bucket
  spec: {mode: Batch, batch: {claimName: c, input: ["https://example.com/in"], output: out}}
  refused: spec.batch.input[0]
- case: a URL of a folder
  spec: {mode: Batch, batch: {claimName: c, input: [in], history: ["s3://usage/out/"], output: out}}
  refused: spec.batch.history[0]
- case: a question mark as a wildcard in a URL
  spec: {mode: Batch, batch: {claimName: c, input: ["s3://usage/in-?.csv"], output: out}}
  refused: spec.batch.input[0]
- case: a snapshot in a bucket
  spec: {streaming: {storage: {restore: {claimName: c, path: "s3://usage/a.db"}}}}
  refused: spec.streaming.storage.restore.path
- case: runID is a number
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: out, runID: 1}}
  refused: spec.batch.runID
- case: more than 100 percent
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: out, maxInvalidPercent: 101}}
  refused: spec.batch.maxInvalidPercent
- case: percent beyond 32 bits
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: out, maxInvalidPercent: 4294967297}}
  refused: spec.batch.maxInvalidPercent

- case: a schedule
  spec: {mode: Batch, batch: {claimName: c, input: ["in/{date-1}/*"], output: "out/{date}", schedule: 0 4 * * MON-FRI, scheduleTimeZone: Europe/Berlin}}
- case: a named schedule with reruns
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: "{time}", schedule: "@daily", rerun: ["2026-05-18", "2026-05-19T00:00"]}}
- case: a schedule that overwrites its output
  spec: {mode: Batch, batch: {claimName: c, input: ["{date}"], output: out, schedule: "@daily"}}
  refused: spec.batch.output
- case: a placeholder with no schedule
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: "{date-1}"}}
  refused: spec.batch.output
- case: a schedule with seconds
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: "{date}", schedule: 0 0 4 * * *}}
  refused: spec.batch.schedule
- case: a schedule with a zone in it
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: "{date}", schedule: TZ=UTC 0 4 * * *}}
  refused: spec.batch.schedule
- case: a schedule with no fixed times
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: "{date}", schedule: "@every 1h"}}
  refused: spec.batch.schedule
- case: an unknown zone for a schedule
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: "{date}", schedule: "@daily", scheduleTimeZone: Europe/Berln}}
  refused: spec.batch.scheduleTimeZone
- case: a zone with no schedule
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: out, scheduleTimeZone: UTC}}
  refused: spec.batch.scheduleTimeZone
- case: a rerun twice
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: "{date}", schedule: "@daily", rerun: ["2026-05-18", "2026-05-18"]}}
  refused: spec.batch.rerun
- case: a rerun with no schedule
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: out, rerun: ["2026-05-18"]}}
  refused: spec.batch.rerun
- case: a rerun as kustomize rewrites an unquoted date
  spec: {mode: Batch, batch: {claimName: c, input: [in], output: "{date}", schedule: "@daily", rerun: ["2026-05-18T00:00:00Z"]}}
  refused: spec.batch.rerun[0]

- case: a restore
  spec: {streaming: {storage: {restore: {claimName: backups, path: a.db, replace: true, undelivered: Drop, restoreID: "2"}}}}
- case: a backup
  spec: {streaming: {storage: {backup: {url: "s3://backups/api-calls"}}}}
- case: a backup with every setting
  spec: {streaming: {storage: {backup: {url: "azblob://backups/eu/api-calls/?storage_account=a", interval: 15m, retention: 90d}}}}
- case: a backup with no URL
  spec: {streaming: {storage: {backup: {interval: 1h}}}}
  refused: spec.streaming.storage.backup.url
- case: a backup to a local path
  spec: {streaming: {storage: {backup: {url: /backups}}}}
  refused: spec.streaming.storage.backup.url
- case: a backup with no folder
  spec: {streaming: {storage: {backup: {url: "s3://backups/"}}}}
  refused: spec.streaming.storage.backup.url
- case: a backup with a wildcard
  spec: {streaming: {storage: {backup: {url: "s3://backups/a*"}}}}
  refused: spec.streaming.storage.backup.url
- case: a backup with a password in its URL
  spec: {streaming: {storage: {backup: {url: "s3://key:secret@backups/a"}}}}
  refused: spec.streaming.storage.backup.url
- case: a backup with no interval
  spec: {streaming: {storage: {backup: {url: "gs://backups/a", interval: 0s}}}}
  refused: spec.streaming.storage.backup.interval
- case: a backup with a retention in weeks
  spec: {streaming: {storage: {backup: {url: "gs://backups/a", retention: 2w}}}}
  refused: spec.streaming.storage.backup.retention
- case: a restore from a bucket
  spec: {streaming: {storage: {restore: {url: "s3://backups/api-calls", holdSenders: true}}}}
- case: a restore from a bucket and a claim
  spec: {streaming: {storage: {restore: {url: "s3://backups/api-calls", claimName: backups}}}}
  refused: spec.streaming.storage.restore.url
- case: a restore from a web server
  spec: {streaming: {storage: {restore: {url: "https://example.com/a.db"}}}}
  refused: spec.streaming.storage.restore.url
- case: a restore with no claim
  spec: {streaming: {storage: {restore: {path: a.db}}}}
  refused: spec.streaming.storage.restore.claimName
- case: a restore with no path
  spec: {streaming: {storage: {restore: {claimName: backups}}}}
  refused: spec.streaming.storage.restore.path
- case: an unknown fate for undelivered records
  spec: {streaming: {storage: {restore: {claimName: backups, path: a.db, undelivered: send}}}}
  refused: spec.streaming.storage.restore.undelivered

- case: pod settings
  spec:
    suspend: true
    pod:
      resources: {requests: {cpu: "0.5"}, limits: {cpu: 2, memory: 128Mi}}
      env: [{name: NO_PROXY, value: ""}]
      annotations: {example.com/note: ""}
      securityContext: {}
- case: a slip within a pod setting
  spec: {pod: {tolerations: [{keys: a}]}}
  refused: spec.pod.tolerations[0].keys
- case: a fraction that is not text
  spec: {pod: {resources: {limits: {cpu: 0.5}}}}
  refused: spec.pod.resources.limits.cpu
- case: a limit with an endless exponent
  spec: {pod: {resources: {limits: {memory: "1e-999999999"}}}}
  refused: spec.pod.resources.limits.memory
- case: a variable that appears twice
  spec: {pod: {env: [{name: A}, {name: A}]}}
  refused: spec.pod.env[1]
- case: too little memory
  spec: {stateEpoch: 1, pod: {resources: {limits: {memory: 64Mi}}}}
  refused: spec.pod.resources.limits.memory
  engineOnly: true
- case: a label of the operator's
  spec: {stateEpoch: 1, pod: {labels: {app.kubernetes.io/name: mine}}}
  refused: spec.pod.labels
  engineOnly: true

- case: a meter with no container
  spec: {streaming: {meter: {containers: []}}}
  refused: spec.streaming.meter.containers
- case: a container with no image
  spec: {streaming: {meter: {containers: [{name: meter}]}}}
  refused: spec.streaming.meter.containers
- case: a container with the engine's name
  spec: {streaming: {meter: {containers: [{name: dedup, image: a}]}}}
  refused: spec.streaming.meter.containers
- case: a volume with the state's name
  spec: {streaming: {meter: {containers: [{name: a, image: a}], volumes: [{name: state, emptyDir: {}}]}}}
  refused: spec.streaming.meter.volumes
- case: a volume with an endless exponent
  spec: {streaming: {meter: {containers: [{name: a, image: a}], volumes: [{name: a, emptyDir: {sizeLimit: "1e999999999"}}]}}}
  refused: spec.streaming.meter.volumes[0].emptyDir.sizeLimit
- case: a container on the engine's port
  spec: {stateEpoch: 1, streaming: {meter: {containers: [{name: a, image: a, ports: [{containerPort: 8080}]}]}}}
  refused: spec.streaming.meter.containers[0].ports
  engineOnly: true
- case: a container that mounts the state
  spec: {stateEpoch: 1, streaming: {meter: {containers: [{name: a, image: a, volumeMounts: [{name: state, mountPath: /s}]}]}}}
  refused: spec.streaming.meter.containers[0].volumeMounts
  engineOnly: true
