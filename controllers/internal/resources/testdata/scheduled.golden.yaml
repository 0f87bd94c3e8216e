apiVersion: batch/v1
kind: CronJob
metadata:
  annotations:
    dedup.metering.dev/spec: 66b9674e9b414659
  labels:
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: nightly
  name: nightly
  namespace: billing
  ownerReferences:
  - apiVersion: dedup.metering.dev/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: Deduplicator
    name: nightly
    uid: meter-uid
spec:
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 100
  jobTemplate:
    metadata:
      annotations:
        dedup.metering.dev/pod-settings: ffe5968e15572608
      labels:
        app.kubernetes.io/managed-by: dedup-operator
        app.kubernetes.io/name: dedup
        dedup.metering.dev/deduplicator: nightly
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
                name: nightly
              spec:
                batch:
                  claimName: usage-files
                  input:
                  - in/{date-1}/*.csv
                  output: out/{date-1}.csv
                  schedule: 0 4 * * *
                  scheduleTimeZone: Europe/Berlin
                mode: Batch
          labels:
            app.kubernetes.io/component: batch
            app.kubernetes.io/managed-by: dedup-operator
            app.kubernetes.io/name: dedup
            dedup.metering.dev/deduplicator: nightly
        spec:
          containers:
          - args:
            - run
            - -f
            - /etc/dedup/manifest/deduplicator.yaml
            - --summary
            - /dev/termination-log
            - --once
            - a740fff6b1eb77732dca09d3151f03e4
            - --cron-job
            - $(DEDUP_JOB_NAME)
            command:
            - /dedup
            env:
            - name: GOMAXPROCS
              value: "2"
            - name: TMPDIR
              value: /var/lib/dedup
            - name: DEDUP_JOB_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.labels['batch.kubernetes.io/job-name']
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
          nodeSelector:
            pool: batch
          priorityClassName: low
          restartPolicy: Never
          securityContext:
            fsGroup: 65532
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile:
              type: RuntimeDefault
          serviceAccount: billing
          serviceAccountName: billing
          tolerations:
          - key: batch
            operator: Exists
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
  schedule: 0 4 * * *
  successfulJobsHistoryLimit: 100
  suspend: false
  timeZone: Europe/Berlin
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    dedup.metering.dev/pod-settings: ffe5968e15572608
  labels:
    app.kubernetes.io/managed-by: dedup-operator
    app.kubernetes.io/name: dedup
    dedup.metering.dev/deduplicator: nightly
  name: nightly-39a6c39535
  namespace: billing
  ownerReferences:
  - apiVersion: dedup.metering.dev/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: Deduplicator
    name: nightly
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
            name: nightly
          spec:
            batch:
              claimName: usage-files
              input:
              - in/{date-1}/*.csv
              output: out/{date-1}.csv
              schedule: 0 4 * * *
              scheduleTimeZone: Europe/Berlin
            mode: Batch
      labels:
        app.kubernetes.io/component: batch
        app.kubernetes.io/managed-by: dedup-operator
        app.kubernetes.io/name: dedup
        dedup.metering.dev/deduplicator: nightly
    spec:
      containers:
      - args:
        - run
        - -f
        - /etc/dedup/manifest/deduplicator.yaml
        - --summary
        - /dev/termination-log
        - --once
        - f0e875fee06459d5aa5f8682c80584ae
        - --also-mark
        - a740fff6b1eb77732dca09d3151f03e4
        - --scheduled-time
        - 2026-05-18T04:00
        command:
        - /dedup
        env:
        - name: GOMAXPROCS
          value: "2"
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
      nodeSelector:
        pool: batch
      priorityClassName: low
      restartPolicy: Never
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      serviceAccount: billing
      serviceAccountName: billing
      tolerations:
      - key: batch
        operator: Exists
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
