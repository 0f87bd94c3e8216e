# As specs.yaml, for streaming.kafka and streaming.replicas.

- case: the least that Kafka needs
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: every Kafka setting
  spec: {streaming: {replicas: 256, storage: {size: 1Gi}, kafka: {brokers: ["10.0.0.1:1", "[::1]:65535", "Kafka_1.example.com:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: Billing_v2.a-b, startFrom: Latest, sessionTimeout: 0d29m60s, partitionedByKey: false, internalTopics: {partitions: 256, replicationFactor: 3}, tls: {caSecretName: ca, certSecretName: cert}, sasl: {mechanism: SCRAM-SHA-512, secretName: login}}}}
- case: partitioned by key
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, partitionedByKey: true, internalTopics: {replicationFactor: 1}, tls: {}, sessionTimeout: 1s}}}
- case: no brokers
  spec: {streaming: {kafka: {inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.brokers
- case: an empty list of brokers
  spec: {streaming: {kafka: {brokers: [], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.brokers
- case: too many brokers
  spec: {streaming: {kafka: {brokers: ["k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1", "k:1"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.brokers
- case: a broker with no port
  spec: {streaming: {kafka: {brokers: ["kafka"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.brokers[0]
- case: a broker with a scheme
  spec: {streaming: {kafka: {brokers: ["PLAINTEXT://kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.brokers[0]
- case: a broker that is two
  spec: {streaming: {kafka: {brokers: ["a:9092,b:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.brokers[0]
- case: a broker on port 0
  spec: {streaming: {kafka: {brokers: ["kafka:0"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.brokers[0]
- case: a broker on port 65536
  spec: {streaming: {kafka: {brokers: ["kafka:65536"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.brokers[0]
- case: a broker with no host
  spec: {streaming: {kafka: {brokers: [":9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.brokers[0]
- case: no inputTopic
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.inputTopic
- case: no outputTopic
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, errorTopic: errors}}}
  refused: spec.streaming.kafka.outputTopic
- case: no errorTopic
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out}}}
  refused: spec.streaming.kafka.errorTopic
- case: a topic with a space
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: a b, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.inputTopic
- case: a topic of two dots
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: "..", errorTopic: errors}}}
  refused: spec.streaming.kafka.outputTopic
- case: the longest names
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: ttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttt, outputTopic: out, errorTopic: errors, consumerGroup: ggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggg}}}
- case: a topic too long
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: tttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttttt, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.inputTopic
- case: a group too long for its topics
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: gggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggggg}}}
  refused: spec.streaming.kafka.consumerGroup
- case: a group with a slash
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, consumerGroup: a/b}}}
  refused: spec.streaming.kafka.consumerGroup
- case: output to the input
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: in, errorTopic: errors}}}
  refused: spec.streaming.kafka.outputTopic
- case: errors to the input
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: in}}}
  refused: spec.streaming.kafka.errorTopic
- case: errors to the output
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: out}}}
  refused: spec.streaming.kafka.errorTopic
- case: input from the changelog
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: g.changelog, outputTopic: out, errorTopic: errors, consumerGroup: g}}}
  refused: spec.streaming.kafka.inputTopic
- case: output to the repartition topic
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: g.repartition, errorTopic: errors, consumerGroup: g}}}
  refused: spec.streaming.kafka.outputTopic
- case: errors to the changelog
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: g.changelog, consumerGroup: g}}}
  refused: spec.streaming.kafka.errorTopic
- case: output to a default group's changelog
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: dedup.billing.meter.changelog, errorTopic: errors}}}
  refused: spec.streaming.kafka.outputTopic
- case: input from another program's changelog
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: usage.changelog, outputTopic: out, errorTopic: errors}}}
- case: an unknown start
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, startFrom: earliest}}}
  refused: spec.streaming.kafka.startFrom
- case: no partitions
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, internalTopics: {partitions: 0}}}}
  refused: spec.streaming.kafka.internalTopics.partitions
- case: too many partitions
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, internalTopics: {partitions: 257}}}}
  refused: spec.streaming.kafka.internalTopics.partitions
- case: partitions beside partitionedByKey
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, partitionedByKey: true, internalTopics: {partitions: 12}}}}
  refused: spec.streaming.kafka.internalTopics.partitions
- case: no copies
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, internalTopics: {replicationFactor: 0}}}}
  refused: spec.streaming.kafka.internalTopics.replicationFactor
- case: more copies than Kafka counts
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, internalTopics: {replicationFactor: 32768}}}}
  refused: spec.streaming.kafka.internalTopics.replicationFactor
- case: a session of 0s
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sessionTimeout: 0s}}}
  refused: spec.streaming.kafka.sessionTimeout
- case: a session of 30m1s
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sessionTimeout: 30m1s}}}
  refused: spec.streaming.kafka.sessionTimeout
- case: a session of 10d
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sessionTimeout: 10d}}}
  refused: spec.streaming.kafka.sessionTimeout
- case: a session of 500ms
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sessionTimeout: 500ms}}}
  refused: spec.streaming.kafka.sessionTimeout
- case: a bad name for the CA Secret
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, tls: {caSecretName: A}}}}
  refused: spec.streaming.kafka.tls.caSecretName
- case: a bad name for the certificate
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, tls: {certSecretName: A}}}}
  refused: spec.streaming.kafka.tls.certSecretName
- case: no mechanism
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {secretName: a}}}}
  refused: spec.streaming.kafka.sasl.mechanism
- case: an unknown mechanism
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: GSSAPI, secretName: a}}}}
  refused: spec.streaming.kafka.sasl.mechanism
- case: no password
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: PLAIN}}}}
  refused: spec.streaming.kafka.sasl.secretName
- case: OAUTHBEARER
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: OAUTHBEARER, oauth2: {tokenURL: "https://idp/token", secretName: a, scopes: [kafka]}, extensions: {logicalCluster: lkc-1, identityPoolId: "pool-a,pool-b"}}}}}
- case: OAUTHBEARER with no oauth2
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: OAUTHBEARER}}}}
  refused: spec.streaming.kafka.sasl.oauth2
- case: OAUTHBEARER with a password
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: OAUTHBEARER, oauth2: {tokenURL: "https://idp/token", secretName: a}, secretName: a}}}}
  refused: spec.streaming.kafka.sasl.secretName
- case: OAUTHBEARER with no client
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: OAUTHBEARER, oauth2: {tokenURL: "https://idp/token"}}}}}
  refused: spec.streaming.kafka.sasl.oauth2.secretName
- case: a token URL with a password
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: OAUTHBEARER, oauth2: {tokenURL: "https://a:b@idp/token", secretName: a}}}}}
  refused: spec.streaming.kafka.sasl.oauth2.tokenURL
- case: an extension named auth
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: OAUTHBEARER, oauth2: {tokenURL: "https://idp/token", secretName: a}, extensions: {auth: a}}}}}
  refused: spec.streaming.kafka.sasl.extensions
- case: an extension with Java's prefix
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: OAUTHBEARER, oauth2: {tokenURL: "https://idp/token", secretName: a}, extensions: {extension_logicalCluster: a}}}}}
  refused: spec.streaming.kafka.sasl.extensions
- case: an extension with a separator
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: OAUTHBEARER, oauth2: {tokenURL: "https://idp/token", secretName: a}, extensions: {a: "b\x01c"}}}}}
  refused: spec.streaming.kafka.sasl.extensions.a
- case: an empty extension
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: OAUTHBEARER, oauth2: {tokenURL: "https://idp/token", secretName: a}, extensions: {a: ""}}}}}
  refused: spec.streaming.kafka.sasl.extensions.a
- case: too many extensions
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: OAUTHBEARER, oauth2: {tokenURL: "https://idp/token", secretName: a}, extensions: {a: v, b: v, c: v, d: v, e: v, f: v, g: v, h: v, i: v, j: v, k: v, l: v, m: v, o: v, p: v, q: v, r: v}}}}}
  refused: spec.streaming.kafka.sasl.extensions
- case: oauth2 beside PLAIN
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: PLAIN, secretName: a, oauth2: {tokenURL: "https://idp/token", secretName: a}}}}}
  refused: spec.streaming.kafka.sasl.oauth2
- case: extensions beside SCRAM
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: SCRAM-SHA-256, secretName: a, extensions: {a: b}}}}}
  refused: spec.streaming.kafka.sasl.extensions
- case: AWS_MSK_IAM
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, tls: {}, sasl: {mechanism: AWS_MSK_IAM}}}}
- case: AWS_MSK_IAM without TLS
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, sasl: {mechanism: AWS_MSK_IAM}}}}
  refused: spec.streaming.kafka.tls
- case: AWS_MSK_IAM with a password
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, tls: {}, sasl: {mechanism: AWS_MSK_IAM, secretName: a}}}}
  refused: spec.streaming.kafka.sasl.secretName
- case: a schema registry
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {url: "http://registry:8081"}}}}
- case: every registry setting
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {url: "https://registry/apis/ccompat/v7/", secretName: a, caSecretName: b}}}}
- case: a registry with no address
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {secretName: a}}}}
  refused: spec.streaming.kafka.schemaRegistry.url
- case: a registry with no scheme
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {url: "registry:8081"}}}}
  refused: spec.streaming.kafka.schemaRegistry.url
- case: a registry address with a password
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {url: "https://a:b@registry"}}}}
  refused: spec.streaming.kafka.schemaRegistry.url
- case: a registry address with a query
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {url: "https://registry/?a=b"}}}}
  refused: spec.streaming.kafka.schemaRegistry.url
- case: a registry address that is two
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {url: "https://a,https://b"}}}}
  refused: spec.streaming.kafka.schemaRegistry.url
- case: a bad name for the registry's Secret
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {url: "https://registry", secretName: A}}}}
  refused: spec.streaming.kafka.schemaRegistry.secretName
- case: a bad name for the registry's CA
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {url: "https://registry", caSecretName: A}}}}
  refused: spec.streaming.kafka.schemaRegistry.caSecretName
- case: a CA for a registry without TLS
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, schemaRegistry: {url: "http://registry", caSecretName: a}}}}
  refused: spec.streaming.kafka.schemaRegistry.caSecretName
- case: one replica without Kafka
  spec: {streaming: {replicas: 1}}
- case: no replica without Kafka
  spec: {streaming: {replicas: 0}}
- case: two replicas without Kafka
  spec: {streaming: {replicas: 2}}
  refused: spec.streaming.replicas
- case: negative replicas
  spec: {streaming: {replicas: -1, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.replicas
- case: too many replicas
  spec: {streaming: {replicas: 257, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.replicas
- case: a meter beside Kafka without http
  spec: {streaming: {meter: {containers: [{name: a, image: a}]}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.meter
- case: a backup beside Kafka
  spec: {streaming: {storage: {backup: {url: "s3://backups/a"}}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.storage.backup
- case: a restore beside Kafka
  spec: {streaming: {storage: {restore: {claimName: a, path: a}}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.storage.restore
- case: an adopted claim
  spec: {streaming: {storage: {claimName: state-old-0}}}
- case: an adopted claim with a bad name
  spec: {streaming: {storage: {claimName: State_0}}}
  refused: spec.streaming.storage.claimName
- case: an adopted claim beside Kafka
  spec: {streaming: {storage: {claimName: state-old-0}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.storage.claimName
- case: http beside Kafka
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: every HTTP setting beside Kafka
  spec: {streaming: {http: {acceptRecords: true, tokenSecretName: a, tlsSecretName: b, output: {url: "http://billing"}}, replicas: 3, meter: {containers: [{name: a, image: a}]}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: HTTP in and out
  spec: {streaming: {http: {output: {url: "http://billing"}}, kafka: {brokers: ["kafka:9092"], errorTopic: errors}}}
- case: HTTP in, a topic out
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], outputTopic: out, errorTopic: errors}}}
- case: a topic in, HTTP out
  spec: {streaming: {http: {acceptRecords: false, output: {url: "http://billing"}}, kafka: {brokers: ["kafka:9092"], inputTopic: in, errorTopic: errors}}}
- case: no source
  spec: {streaming: {http: {acceptRecords: false}, kafka: {brokers: ["kafka:9092"], outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.kafka.inputTopic
- case: no destination
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], errorTopic: errors}}}
  refused: spec.streaming.kafka.outputTopic
- case: errors to the only other topic
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], outputTopic: out, errorTopic: out}}}
  refused: spec.streaming.kafka.errorTopic
- case: acceptRecords without Kafka
  spec: {streaming: {http: {acceptRecords: false}}}
  refused: spec.streaming.http.acceptRecords
- case: errorRetention beside Kafka
  spec: {streaming: {http: {errorRetention: 1d}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.http.errorRetention
- case: startFrom without an input topic
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], outputTopic: out, startFrom: Latest, errorTopic: errors}}}
  refused: spec.streaming.kafka.startFrom
- case: a registry without an input topic
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], outputTopic: out, schemaRegistry: {url: "http://r"}, errorTopic: errors}}}
  refused: spec.streaming.kafka.schemaRegistry
- case: a restore beside Kafka and http
  spec: {streaming: {http: {}, storage: {restore: {claimName: a, path: a}}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.streaming.storage.restore
- case: onMissingField Accept with HTTP in
  spec: {match: {type: SpecificFields, fields: [id], onMissingField: Accept}, streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.match.onMissingField
- case: onMissingField Accept with only HTTP out
  spec: {match: {type: SpecificFields, fields: [id], onMissingField: Accept}, streaming: {http: {acceptRecords: false, output: {url: "http://billing"}}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: onMissingField Accept without http
  spec: {match: {type: SpecificFields, fields: [id], onMissingField: Accept}, streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: onDuplicate Pass with HTTP in
  spec: {onDuplicate: Pass, streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.onDuplicate
- case: onDuplicate Pass with only HTTP out
  spec: {onDuplicate: Pass, streaming: {http: {acceptRecords: false, output: {url: "http://billing"}}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: onDuplicate Pass without http
  spec: {onDuplicate: Pass, streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: a calendar by processing time with HTTP in
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day}, streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.strategy
- case: a calendar by processing time with only HTTP out
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day}, streaming: {http: {acceptRecords: false, output: {url: "http://billing"}}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: a calendar by processing time without http
  spec: {strategy: FixedCalendarWindow, calendar: {unit: Day}, streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: partitionedByKey with HTTP in
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, partitionedByKey: true, errorTopic: errors}}}
  refused: spec.streaming.kafka.partitionedByKey
- case: partitionedByKey with only HTTP out
  spec: {streaming: {http: {acceptRecords: false, output: {url: "http://billing"}}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, partitionedByKey: true, errorTopic: errors}}}
- case: partitionedByKey without http
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, partitionedByKey: true, errorTopic: errors}}}
- case: rules that drop a retry, with HTTP in
  spec: {onDuplicate: Discard, match: {type: SpecificFields, fields: [id], onMissingField: Compare}, strategy: FixedCalendarWindow, calendar: {unit: Day}, referenceTime: EventTime, eventTime: {field: t, format: ISO8601}, streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, partitionedByKey: false, errorTopic: errors}}}
- case: an envelope with HTTP in
  spec: {input: {recordsIn: events}, streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
- case: an envelope with only HTTP out
  spec: {input: {recordsIn: events}, streaming: {http: {acceptRecords: false}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors}}}
  refused: spec.input.recordsIn
- case: input from the outbox
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: g.outbox, outputTopic: out, consumerGroup: g, errorTopic: errors}}}
  refused: spec.streaming.kafka.inputTopic
- case: output to the state topic
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], outputTopic: g.state, consumerGroup: g, errorTopic: errors}}}
  refused: spec.streaming.kafka.outputTopic
- case: errors to a default group's outbox
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: dedup.billing.meter.outbox}}}
  refused: spec.streaming.kafka.errorTopic
- case: those names without http
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: g.outbox, outputTopic: g.state, consumerGroup: g, errorTopic: dedup.billing.meter.outbox}}}
- case: input from another program's outbox
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: orders.outbox, outputTopic: out, consumerGroup: g, errorTopic: errors}}}
- case: importKeys
  spec: {streaming: {http: {}, kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, errorTopic: errors}}}
- case: importKeys beside partitionedByKey
  spec: {streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, importKeys: true, partitionedByKey: true, errorTopic: errors}}}
  refused: spec.streaming.kafka.importKeys
