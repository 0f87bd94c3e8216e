metadata: {name: api-calls, namespace: billing, uid: meter-uid}
spec:
  mode: Streaming
  streaming:
    storage:
      restore: {claimName: backups, path: $(HOME)/monday.db.gz, undelivered: Send}
    http: {tlsSecretName: my-certificate}
    meter:
      containers:
        - name: meter
          image: meter:1
          args: [--dedup=$(DEDUP_URL)]
          env: [{name: REGION, value: eu}]
          ports: [{name: http, containerPort: 9000}, {containerPort: 8125, protocol: UDP}]
          volumeMounts: [{name: spool, mountPath: /spool}]
      volumes: [{name: spool, emptyDir: {}}]
  pod:
    image: dedup:pinned
    imagePullSecrets: [{name: registry}]
    resources: {limits: {memory: 1Gi}}
    labels: {team: billing}
    annotations: {example.com/owner: billing}
    securityContext: {}
