# As specs.yaml, for spec.previousRule.

- case: previous rule with the defaults
  spec: {stateEpoch: 1, previousRule: {}}
- case: previous rule with every setting
  spec:
    stateEpoch: 1
    previousRule:
      stateEpoch: 2
      match: {type: SpecificFields, fields: [id], normalize: [Trim], conflictFields: [amount]}
      referenceTime: EventTime
      eventTime: {field: t, format: ISO8601}
      strategy: FixedCalendarWindow
      calendar: {unit: Day}
      input: {cloudEvents: true, fallbacks: [{field: id, header: event-id}, {field: ageLimitField, from: other}]}
- case: previous rule of the same epoch
  spec: {previousRule: {match: {type: SpecificFields, fields: [id]}}}
  refused: spec.previousRule.stateEpoch
- case: previous rule of a negative epoch
  spec: {previousRule: {stateEpoch: -1}}
  refused: spec.previousRule.stateEpoch
- case: previous rule without fields
  spec: {stateEpoch: 1, previousRule: {match: {type: SpecificFields}}}
  refused: spec.previousRule.match.fields
- case: previous rule without its calendar
  spec: {stateEpoch: 1, previousRule: {strategy: FixedCalendarWindow}}
  refused: spec.previousRule.calendar
- case: previous rule without its referenceTime
  spec: {stateEpoch: 1, previousRule: {eventTime: {field: t, format: ISO8601}}}
  refused: spec.previousRule.eventTime
- case: previous rule with a fallback to a credential
  spec: {stateEpoch: 1, previousRule: {input: {fallbacks: [{field: id, header: Cookie}]}}}
  refused: spec.previousRule.input.fallbacks[0].header
- case: previous rule on Kafka
  spec: {stateEpoch: 1, previousRule: {}, streaming: {kafka: {brokers: ['k:1'], inputTopic: a, outputTopic: b, errorTopic: c}}}
  refused: spec.previousRule
- case: previous rule of a batch
  spec: {mode: Batch, previousRule: {stateEpoch: 1}, batch: {claimName: c, input: [in], output: out}}
  refused: spec.previousRule
