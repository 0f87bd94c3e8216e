apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: api-calls
  name: state-api-calls-2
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
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    dedup.metering.dev/spec: 0f5e834db98988bc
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
  replicas: 3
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
        dedup.metering.dev/keys: 49d3e93e8f9a7f1b
        dedup.metering.dev/manifest: |
          apiVersion: dedup.metering.dev/v1alpha1
          kind: Deduplicator
          metadata:
            name: api-calls
          spec:
            mode: Streaming
            streaming:
              kafka:
                brokers:
                - kafka:9092
                consumerGroup: billing
                errorTopic: rejected
                inputTopic: usage
                outputTopic: billable
                sasl:
                  mechanism: SCRAM-SHA-512
                  secretName: my-login
                tls:
                  caSecretName: my-authority
                  certSecretName: my-certificate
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
        - --listen
        - :8080
        - --kafka-ca-file
        - /etc/dedup/kafka-ca/ca.crt
        - --kafka-cert-file
        - /etc/dedup/kafka-cert/tls.crt
        - --kafka-key-file
        - /etc/dedup/kafka-cert/tls.key
        - --kafka-username-file
        - /etc/dedup/kafka-sasl/username
        - --kafka-password-file
        - /etc/dedup/kafka-sasl/password
        command:
        - /dedup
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
        - mountPath: /etc/dedup/kafka-ca
          name: dedup-kafka-ca
          readOnly: true
        - mountPath: /etc/dedup/kafka-cert
          name: dedup-kafka-cert
          readOnly: true
        - mountPath: /etc/dedup/kafka-sasl
          name: dedup-kafka-sasl
          readOnly: true
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.annotations['dedup.metering.dev/manifest']
            path: deduplicator.yaml
        name: dedup-manifest
      - name: dedup-kafka-ca
        projected:
          sources:
          - secret:
              items:
              - key: ca.crt
                path: ca.crt
              name: my-authority
      - name: dedup-kafka-cert
        projected:
          sources:
          - secret:
              items:
              - key: tls.crt
                path: tls.crt
              - key: tls.key
                path: tls.key
              name: my-certificate
      - name: dedup-kafka-sasl
        projected:
          sources:
          - secret:
              items:
              - key: username
                path: username
              - key: password
                path: password
              name: my-login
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
