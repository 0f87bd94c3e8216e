metadata: {name: nightly, namespace: billing, uid: meter-uid}
spec:
  mode: Batch
  batch:
    claimName: usage-files
    input: ["in/{date-1}/*.csv"]
    output: out/{date-1}.csv
    schedule: 0 4 * * *
    scheduleTimeZone: Europe/Berlin
    rerun: ["2026-05-18"]
  pod:
    env: [{name: GOMAXPROCS, value: "2"}]
    serviceAccountName: billing
    nodeSelector: {pool: batch}
    tolerations: [{key: batch, operator: Exists}]
    priorityClassName: low
