apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    dedup.metering.dev/pod-settings: 46c2c7afe735a0c4
  labels:
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: usage
  name: usage-2d72219ced
  namespace: billing
  ownerReferences:
  - apiVersion: dedup.metering.dev/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: Deduplicator
    name: usage
    uid: meter-uid
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - status: "True"
        type: DisruptionTarget
    - action: FailJob
      onExitCodes:
        containerName: dedup
        operator: In
        values:
        - 2
        - 3
  podReplacementPolicy: Failed
  template:
    metadata:
      annotations:
        dedup.metering.dev/manifest: |
          apiVersion: dedup.metering.dev/v1alpha1
          kind: Deduplicator
          metadata:
            name: usage
          spec:
            batch:
              claimName: usage-files
              errors: out/errors.ndjson
              input:
              - in/*.csv
              - late/$(HOME).csv
              output: out/usage.csv
              runID: "1"
            mode: Batch
      labels:
        app.kubernetes.io/component: batch
        app.kubernetes.io/managed-by: dedup-operator
        app.kubernetes.io/name: dedup
        dedup.metering.dev/deduplicator: usage
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - run
        - -f
        - /etc/dedup/manifest/deduplicator.yaml
        - --summary
        - /dev/termination-log
        - --once
        - 2d72219cedf5181a63d5a530e235fdd1
        command:
        - /dedup
        env:
        - name: TMPDIR
          value: /var/lib/dedup
        image: dedup:test
        imagePullPolicy: IfNotPresent
        name: dedup
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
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
        - mountPath: /data
          name: data
        - mountPath: /var/lib/dedup
          name: scratch
        workingDir: /data
      enableServiceLinks: false
      restartPolicy: Never
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      volumes:
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.annotations['dedup.metering.dev/manifest']
            path: deduplicator.yaml
        name: dedup-manifest
      - name: data
        persistentVolumeClaim:
          claimName: usage-files
      - emptyDir: {}
        name: scratch
