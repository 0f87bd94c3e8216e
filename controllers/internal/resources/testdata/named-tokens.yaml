metadata:
  name: api-calls
  namespace: billing
  uid: meter-uid
spec:
  mode: Streaming
  streaming:
    http: {namedTokensSecretName: team-tokens}
