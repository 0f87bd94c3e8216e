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
      storage: 20Gi
  storageClassName: fast
---
apiVersion: v1
kind: Service
metadata:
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
    targetPort: http
  selector:
    app.kubernetes.io/component: streaming
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: api-calls
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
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
            match:
              fields:
              - source
              - id
              type: SpecificFields
            mode: Streaming
            stateEpoch: 2
      labels:
        app.kubernetes.io/component: streaming
        app.kubernetes.io/managed-by: dedup-operator
        app.kubernetes.io/name: dedup
        dedup.metering.dev/deduplicator: api-calls
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - serve
        - -f
        - /etc/dedup/manifest/deduplicator.yaml
        - --state
        - /var/lib/dedup
        - --listen
        - :8080
        - --token-file
        - /etc/dedup/auth/token
        - --admin-token-file
        - /etc/dedup/auth/adminToken
        command:
        - /dedup
        image: dedup:test
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: http
            scheme: HTTP
          periodSeconds: 10
          timeoutSeconds: 5
        name: dedup
        ports:
        - containerPort: 8080
          name: http
          protocol: TCP
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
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
        startupProbe:
          failureThreshold: 600
          httpGet:
            path: /healthz
            port: http
            scheme: HTTP
          periodSeconds: 1
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/dedup/manifest
          name: manifest
          readOnly: true
        - mountPath: /var/lib/dedup
          name: state
        - mountPath: /etc/dedup/auth
          name: auth
          readOnly: true
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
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
        name: manifest
      - name: auth
        projected:
          defaultMode: 288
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
          storage: 20Gi
      storageClassName: fast
