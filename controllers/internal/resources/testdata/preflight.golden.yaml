apiVersion: batch/v1
kind: Job
metadata:
  labels:
    app.kubernetes.io/component: preflight
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup-preflight
    sidecar.istio.io/inject: "false"
    team: billing
  name: dedup-preflight-ca340eec875c4042
  namespace: billing
spec:
  activeDeadlineSeconds: 900
  backoffLimit: 0
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - status: "True"
        type: DisruptionTarget
  template:
    metadata:
      annotations:
        dedup.metering.dev/manifest: |
          apiVersion: dedup.metering.dev/v1alpha1
          kind: Deduplicator
          metadata:
            name: api-calls
          spec:
            mode: Streaming
            streaming:
              storage:
                restore:
                  claimName: backups
                  path: $(HOME)/monday.db.gz
                  undelivered: Send
        example.com/owner: billing
        linkerd.io/inject: disabled
      labels:
        app.kubernetes.io/component: preflight
        app.kubernetes.io/managed-by: dedup-operator
        app.kubernetes.io/name: dedup-preflight
        sidecar.istio.io/inject: "false"
        team: billing
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - validate
        - -f
        - /etc/dedup/manifest/deduplicator.yaml
        command:
        - /dedup
        image: dedup:pinned
        imagePullPolicy: IfNotPresent
        name: dedup-manifest
        resources:
          limits:
            cpu: 250m
            memory: 128Mi
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/dedup/manifest
          name: dedup-manifest
          readOnly: true
      - args:
        - restore
        - -f
        - /etc/dedup/manifest/deduplicator.yaml
        - --state
        - /var/lib/dedup
        - --previous
        - /etc/dedup/previous/deduplicator.yaml
        - --help
        command:
        - /dedup
        image: dedup:pinned
        imagePullPolicy: IfNotPresent
        name: dedup-restore-flags
        resources:
          limits:
            cpu: 250m
            memory: 128Mi
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/dedup/manifest
          name: dedup-manifest
          readOnly: true
      - args:
        - serve
        - -f
        - /etc/dedup/manifest/deduplicator.yaml
        - --state
        - /var/lib/dedup
        - --previous
        - /etc/dedup/previous/deduplicator.yaml
        - --listen
        - :8080
        - --token-file
        - /etc/dedup/auth/token
        - --admin-token-file
        - /etc/dedup/auth/adminToken
        - --tls-cert-file
        - /etc/dedup/tls/tls.crt
        - --tls-key-file
        - /etc/dedup/tls/tls.key
        - --help
        command:
        - /dedup
        image: dedup:pinned
        imagePullPolicy: IfNotPresent
        name: dedup-flags
        resources:
          limits:
            cpu: 250m
            memory: 128Mi
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/dedup/manifest
          name: dedup-manifest
          readOnly: true
      enableServiceLinks: false
      imagePullSecrets:
      - name: registry
      readinessGates:
      - conditionType: dedup.metering.dev/serving
      restartPolicy: Never
      securityContext: {}
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.annotations['dedup.metering.dev/manifest']
            path: deduplicator.yaml
        name: dedup-manifest
  ttlSecondsAfterFinished: 3600
