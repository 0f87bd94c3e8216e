metadata:
  name: api-calls
  namespace: billing
  uid: meter-uid
spec:
  mode: Streaming
  streaming:
    storage: {whenDeleted: Delete}
    http:
      tokenSecretName: my-tokens
      tlsSecretName: my-certificate
      errorRetention: 14d
      output: {url: "https://billing.example.com/events", headersSecretName: my-headers, format: Array, wrapIn: events, maxRecords: 100}
