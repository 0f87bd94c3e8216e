apiVersion: v1
data:
  adminToken: Zm9yIGFkbWlucw==
  token: Zm9yIHNlbmRlcnM=
kind: Secret
metadata:
  labels:
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: api-calls
  name: api-calls-token
  namespace: billing
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: api-calls
  name: state-api-calls-0
  namespace: billing
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 10Gi
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    dedup.metering.dev/spec: d8b4badec40c172c
  labels:
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: api-calls
  name: api-calls
  namespace: billing
  ownerReferences:
  - apiVersion: dedup.metering.dev/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: Deduplicator
    name: api-calls
    uid: meter-uid
spec:
  ports:
  - appProtocol: http
    name: http
    port: 8080
    protocol: TCP
    targetPort: 8080
  selector:
    app.kubernetes.io/component: streaming
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: api-calls
    statefulset.kubernetes.io/pod-name: api-calls-0
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    dedup.metering.dev/spec: c67b27bb94cf9aa7
  labels:
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: api-calls
  name: api-calls
  namespace: billing
  ownerReferences:
  - apiVersion: dedup.metering.dev/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: Deduplicator
    name: api-calls
    uid: meter-uid
spec:
  podManagementPolicy: Parallel
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: streaming
      app.kubernetes.io/managed-by: dedup-operator
      app.kubernetes.io/name: dedup
      dedup.metering.dev/deduplicator: api-calls
  serviceName: api-calls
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
                backup:
                  interval: 15m
                  url: s3://backups/api-calls
                restore:
                  holdSenders: true
                  url: s3://backups/api-calls?region=eu-central-1
      labels:
        app.kubernetes.io/component: streaming
        app.kubernetes.io/managed-by: dedup-operator
        app.kubernetes.io/name: dedup
        dedup.metering.dev/deduplicator: api-calls
        dedup.metering.dev/scheme: http
    spec:
      automountServiceAccountToken: false
      containers:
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
        command:
        - /dedup
        envFrom:
        - secretRef:
            name: backup-bucket
        image: dedup:test
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: 8080
            scheme: HTTP
          periodSeconds: 10
          timeoutSeconds: 5
        name: dedup
        ports:
        - containerPort: 8080
          name: dedup
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: 8080
            scheme: HTTP
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
        startupProbe:
          failureThreshold: 600
          httpGet:
            path: /healthz
            port: 8080
            scheme: HTTP
          periodSeconds: 1
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/dedup/manifest
          name: dedup-manifest
          readOnly: true
        - mountPath: /var/lib/dedup
          name: state
        - mountPath: /etc/dedup/previous
          name: dedup-previous
          readOnly: true
        - mountPath: /etc/dedup/auth
          name: dedup-auth
          readOnly: true
      enableServiceLinks: false
      initContainers:
      - args:
        - restore
        - -f
        - /etc/dedup/manifest/deduplicator.yaml
        - --state
        - /var/lib/dedup
        - --previous
        - /etc/dedup/previous/deduplicator.yaml
        command:
        - /dedup
        envFrom:
        - secretRef:
            name: backup-bucket
        image: dedup:test
        imagePullPolicy: IfNotPresent
        name: dedup-restore
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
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
        - mountPath: /var/lib/dedup
          name: state
        - mountPath: /etc/dedup/previous
          name: dedup-previous
          readOnly: true
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 30
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.annotations['dedup.metering.dev/manifest']
            path: deduplicator.yaml
        name: dedup-manifest
      - configMap:
          name: api-calls-state-epoch
          optional: true
        name: dedup-previous
      - name: dedup-auth
        projected:
          sources:
          - secret:
              items:
              - key: token
                path: token
              name: api-calls-token
          - secret:
              items:
              - key: adminToken
                path: adminToken
              name: api-calls-token
              optional: true
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      labels:
        app.kubernetes.io/managed-by: dedup-operator
        app.kubernetes.io/name: dedup
        dedup.metering.dev/deduplicator: api-calls
      name: state
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 10Gi
---
apiVersion: v1
data:
  deduplicator.yaml: |
    apiVersion: dedup.metering.dev/v1alpha1
    kind: Deduplicator
    metadata:
      name: api-calls
    spec:
      streaming:
        storage:
          restore:
            path: s3://backups/api-calls
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: api-calls
  name: api-calls-state-epoch
  namespace: billing
  ownerReferences:
  - apiVersion: dedup.metering.dev/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: Deduplicator
    name: api-calls
    uid: meter-uid
