metadata: {name: api-calls, namespace: billing, uid: meter-uid}
spec:
  mode: Streaming
  streaming:
    storage:
      backup: {url: "s3://backups/api-calls", interval: 15m}
      restore: {url: "s3://backups/api-calls?region=eu-central-1", holdSenders: true}
  pod:
    envFrom: [{secretRef: {name: backup-bucket}}]
