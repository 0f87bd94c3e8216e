metadata:
  name: api-calls
  namespace: billing
  uid: meter-uid
  # Neither of these may reach a built object.
  labels: {app.kubernetes.io/instance: gitops}
  annotations: {argocd.argoproj.io/tracking-id: gitops}
spec:
  mode: Streaming
  match: {type: SpecificFields, fields: [source, id]}
  stateEpoch: 2
  streaming:
    storage: {size: 20Gi, storageClassName: fast}
