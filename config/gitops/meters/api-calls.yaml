apiVersion: dedup.metering.dev/v1alpha1
kind: Deduplicator
metadata:
  name: api-calls
spec:
  match:
    type: SpecificFields
    fields: [source, id]
