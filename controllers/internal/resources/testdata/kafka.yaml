metadata:
  name: api-calls
  namespace: billing
  uid: meter-uid
spec:
  mode: Streaming
  streaming:
    kafka:
      brokers: ["kafka:9092"]
      inputTopic: usage
      outputTopic: billable
      errorTopic: rejected
