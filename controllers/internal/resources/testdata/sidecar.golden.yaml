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
    dedup.metering.dev/spec: 7f701285edeab415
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
  - name: meter-http
    port: 9000
    protocol: TCP
    targetPort: 9000
  - name: meter-udp-8125
    port: 8125
    protocol: UDP
    targetPort: 8125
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
    dedup.metering.dev/spec: 632a308b4f84e3a4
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
                restore:
                  claimName: backups
                  path: $(HOME)/monday.db.gz
                  undelivered: Send
        example.com/owner: billing
      labels:
        app.kubernetes.io/component: streaming
        app.kubernetes.io/managed-by: dedup-operator
        app.kubernetes.io/name: dedup
        dedup.metering.dev/deduplicator: api-calls
        dedup.metering.dev/scheme: https
        team: billing
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --dedup=$(DEDUP_URL)
        env:
        - name: DEDUP_URL
          value: https://api-calls.billing.svc:8080
        - name: DEDUP_TOKEN
          valueFrom:
            secretKeyRef:
              key: token
              name: api-calls-token
        - name: REGION
          value: eu
        image: meter:1
        name: meter
        ports:
        - containerPort: 9000
          name: http
        - containerPort: 8125
          protocol: UDP
        resources: {}
        volumeMounts:
        - mountPath: /spool
          name: spool
      enableServiceLinks: false
      hostAliases:
      - hostnames:
        - api-calls.billing.svc
        ip: 127.0.0.1
      imagePullSecrets:
      - name: registry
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
        image: dedup:pinned
        imagePullPolicy: IfNotPresent
        name: dedup-restore
        resources:
          limits:
            memory: 1Gi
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
        - mountPath: /snapshot
          name: dedup-snapshot
          readOnly: true
        workingDir: /snapshot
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
        command:
        - /dedup
        image: dedup:pinned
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
          limits:
            memory: 1Gi
        restartPolicy: Always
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
      securityContext: {}
      terminationGracePeriodSeconds: 60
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
      - name: dedup-snapshot
        persistentVolumeClaim:
          claimName: backups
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
      - emptyDir: {}
        name: spool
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
            claimName: backups
            path: $(HOME)/monday.db.gz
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
