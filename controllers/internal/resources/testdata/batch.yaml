metadata: {name: usage, namespace: billing, uid: meter-uid}
spec:
  mode: Batch
  batch:
    claimName: usage-files
    input: [in/*.csv, late/$(HOME).csv]
    output: out/usage.csv
    errors: out/errors.ndjson
    runID: "1"
