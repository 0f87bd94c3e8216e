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
  ownerReferences:
  - apiVersion: dedup.metering.dev/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: Deduplicator
    name: api-calls
    uid: meter-uid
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
  ownerReferences:
  - apiVersion: dedup.metering.dev/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: Deduplicator
    name: api-calls
    uid: meter-uid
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
    dedup.metering.dev/spec: bf8b08c39ebced7d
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
  - appProtocol: https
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
    dedup.metering.dev/spec: 8eb04947f814d802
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
              http:
                errorRetention: 14d
                output:
                  format: Array
                  headersSecretName: my-headers
                  maxRecords: 100
                  url: https://billing.example.com/events
                  wrapIn: events
      labels:
        app.kubernetes.io/component: streaming
        app.kubernetes.io/managed-by: dedup-operator
        app.kubernetes.io/name: dedup
        dedup.metering.dev/deduplicator: api-calls
        dedup.metering.dev/scheme: https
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
        - --tls-cert-file
        - /etc/dedup/tls/tls.crt
        - --tls-key-file
        - /etc/dedup/tls/tls.key
        - --output-headers-dir
        - /etc/dedup/headers
        command:
        - /dedup
        image: dedup:test
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: 8080
            scheme: HTTPS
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
            scheme: HTTPS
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
            scheme: HTTPS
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
        - mountPath: /etc/dedup/tls
          name: dedup-tls
          readOnly: true
        - mountPath: /etc/dedup/headers
          name: dedup-headers
          readOnly: true
      enableServiceLinks: false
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
              name: my-tokens
          - secret:
              items:
              - key: adminToken
                path: adminToken
              name: my-tokens
              optional: true
      - name: dedup-tls
        projected:
          sources:
          - secret:
              items:
              - key: tls.crt
                path: tls.crt
              - key: tls.key
                path: tls.key
              name: my-certificate
      - name: dedup-headers
        projected:
          sources:
          - secret:
              name: my-headers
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
