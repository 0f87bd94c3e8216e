# As kafka-changes.yaml, for spec.previousRule.

- case: change of key
  from: &a {match: &id {type: SpecificFields, fields: [id]}}
  to: &b {stateEpoch: 1, match: &both {type: SpecificFields, fields: [source, id]}, previousRule: {stateEpoch: 0, match: *id}}
- case: revert of a change of key
  from: *b
  to: *a
- case: revert that names the rule that it leaves
  from: *b
  to: {match: *id, previousRule: {stateEpoch: 1, match: *both}}
- case: second change of key
  from: *b
  to: &c {stateEpoch: 2, previousRule: {stateEpoch: 1, match: {type: SpecificFields, fields: [id, source]}}}
- case: revert of the second change
  from: *c
  to: *b
- case: previous rule removed
  from: *b
  to: {stateEpoch: 1, match: *both}
- case: previous rule added late
  from: {stateEpoch: 1, match: *both}
  to: *b
- case: other edit beside a previous rule
  from: *b
  to: {stateEpoch: 1, match: *both, rolling: {duration: 1h}, previousRule: {match: *id, strategy: RollingDuration}}
- case: previous rule edited
  from: *b
  to: {stateEpoch: 1, match: *both, previousRule: {}}
  refused: spec.previousRule
- case: second change that still names the first rule
  from: *b
  to: {stateEpoch: 2, previousRule: {match: *id}}
  refused: spec.previousRule.stateEpoch
- case: previous rule with other fields
  from: *a
  to: {stateEpoch: 1, previousRule: {match: *both}}
  refused: spec.previousRule.match
- case: previous rule without its match
  from: *a
  to: {stateEpoch: 1, previousRule: {}}
  refused: spec.previousRule.match
- case: previous rule without its ignored fields
  from: {match: {ignoreFields: [t]}}
  to: {stateEpoch: 1, previousRule: {}}
  refused: spec.previousRule.match
- case: previous rule without its normalization
  from: {match: {normalize: [Trim]}}
  to: {stateEpoch: 1, previousRule: {}}
  refused: spec.previousRule.match
- case: previous rule that compared missing fields
  from: {match: {type: SpecificFields, fields: [id], onMissingField: Compare}}
  to: *b
  refused: spec.previousRule.match
- case: previous rule without what decides no key
  from: {match: {type: SpecificFields, fields: [id], onMissingField: Accept, conflictFields: [amount]}, rolling: {duration: 90d}, input: {cloudEvents: true}}
  to: *b
- case: previous rule with its defaults spelt out
  from: &timed {referenceTime: EventTime, eventTime: {field: t, format: ISO8601, retention: 90d}, strategy: FixedCalendarWindow, calendar: &week {unit: Week, timeZone: Asia/Baku}}
  to:
    stateEpoch: 1
    previousRule: {referenceTime: EventTime, eventTime: {field: t, format: ISO8601, timeZone: Asia/Baku}, strategy: FixedCalendarWindow, calendar: {unit: Week, timeZone: Asia/Baku, weekStart: Monday}}
- case: previous rule with another timestamp
  from: *timed
  to: {stateEpoch: 1, previousRule: {referenceTime: EventTime, eventTime: {field: t, format: epoch_s}, strategy: FixedCalendarWindow, calendar: *week}}
  refused: spec.previousRule.eventTime
- case: previous rule without its event time
  from: *timed
  to: {stateEpoch: 1, previousRule: {strategy: FixedCalendarWindow, calendar: *week}}
  refused: spec.previousRule.eventTime
- case: previous rule in another zone
  from: {strategy: FixedCalendarWindow, calendar: *week}
  to: {stateEpoch: 1, previousRule: {strategy: FixedCalendarWindow, calendar: {unit: Week}}}
  refused: spec.previousRule.calendar
- case: previous rule with its fallbacks
  from: &fallback {match: *id, input: &header {fallbacks: [{field: id, header: event-id}]}}
  to: {stateEpoch: 1, previousRule: {match: *id, input: *header}}
- case: previous rule without its fallbacks
  from: *fallback
  to: *b
  refused: spec.previousRule.input
- case: previous rule of a Kafka meter
  from: {streaming: {kafka: {brokers: ['k:1'], inputTopic: a, outputTopic: b, errorTopic: c}}}
  to: {stateEpoch: 1, previousRule: {}}
  refused: spec.previousRule
