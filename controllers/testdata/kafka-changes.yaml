# Edits to streaming.kafka, and the field for which each is refused.

- case: Kafka added
  from: {}
  to: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.stateEpoch
- case: Kafka added with an epoch
  from: {}
  to: {stateEpoch: 1, streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, internalTopics: {partitions: 6}}}}
- case: Kafka removed
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {streaming: {replicas: 1}}
  refused: spec.stateEpoch
- case: streaming removed
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {}
  refused: spec.stateEpoch
- case: Kafka removed with an epoch
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {stateEpoch: 1}
- case: group named
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: a}}}
  refused: spec.stateEpoch
- case: group left out
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: a}}}
  to: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.stateEpoch
- case: group renamed
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: a}}}
  to: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: b}}}
  refused: spec.stateEpoch
- case: partitions
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {stateEpoch: 1, streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, internalTopics: {partitions: 6}}}}
  refused: spec.streaming.kafka.internalTopics.partitions
- case: partitions left out
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: a, internalTopics: {partitions: 6}}}}
  to: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: a}}}
  refused: spec.streaming.kafka.internalTopics.partitions
- case: partitions with a group and an epoch
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {stateEpoch: 1, streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: a, internalTopics: {partitions: 6}}}}
- case: partitionedByKey set
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {stateEpoch: 1, streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, partitionedByKey: true}}}
  refused: spec.streaming.kafka.partitionedByKey
- case: partitionedByKey left out
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, partitionedByKey: true}}}
  to: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.partitionedByKey
- case: partitionedByKey with a group and an epoch
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {stateEpoch: 1, streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: a, partitionedByKey: true}}}
- case: defaults spelt out
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, partitionedByKey: false, internalTopics: {partitions: 12}}}}
- case: all else
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {streaming: {replicas: 3, kafka: {brokers: ["other:9093"], inputTopic: in, outputTopic: billed, errorTopic: errors, sessionTimeout: 1m, tls: {}, internalTopics: {replicationFactor: 3}}}}
- case: a schema registry added
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {url: "http://registry:8081"}}}}
- case: Kafka added with importKeys
  from: {}
  to: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, errorTopic: errors}}}
- case: Kafka added with importKeys false
  from: {}
  to: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: false, errorTopic: errors}}}
  refused: spec.stateEpoch
- case: Kafka added with importKeys and another rule
  from: {}
  to: {match: {ignoreFields: [a]}, streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, errorTopic: errors}}}
  refused: spec.stateEpoch
- case: importKeys from an adopted claim
  from: {streaming: {storage: {claimName: state-old-0}}}
  to: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, importKeys: true}}}
  refused: spec.streaming.kafka.importKeys
- case: Kafka with an epoch in place of an adopted claim
  from: {streaming: {storage: {claimName: state-old-0}}}
  to: {stateEpoch: 1, streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: importKeys removed
  from: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, errorTopic: errors}}}
  to: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: importKeys added to a Kafka meter
  from: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, errorTopic: errors}}}
  refused: spec.streaming.kafka.importKeys
- case: group renamed under importKeys
  from: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, errorTopic: errors}}}
  to: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, consumerGroup: a, errorTopic: errors}}}
- case: group renamed as importKeys is removed
  from: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, errorTopic: errors}}}
  to: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, consumerGroup: a, errorTopic: errors}}}
  refused: spec.stateEpoch
- case: a new epoch under importKeys
  from: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, errorTopic: errors}}}
  to: {stateEpoch: 1, streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, errorTopic: errors}}}
  refused: spec.streaming.kafka.importKeys
- case: http added
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  to: {streaming: {http: {output: {url: "http://billing"}}, kafka: {brokers: ["kafka:9092"], errorTopic: errors}}}
- case: http removed
  from: {streaming: {http: {output: {url: "http://billing"}}, kafka: {brokers: ["kafka:9092"], errorTopic: errors}}}
  to: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: an import undone
  from: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, importKeys: true}}}
  to: {}
