metadata:
  name: api-calls
  namespace: billing
  uid: meter-uid
spec:
  mode: Streaming
  streaming:
    replicas: 3
    storage: {whenDeleted: Delete}
    kafka:
      brokers: ["kafka:9092"]
      inputTopic: usage
      outputTopic: billable
      errorTopic: rejected
      consumerGroup: billing
      tls: {caSecretName: my-authority, certSecretName: my-certificate}
      sasl: {mechanism: SCRAM-SHA-512, secretName: my-login}
  pod:
    topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
