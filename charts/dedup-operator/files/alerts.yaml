# The chart replaces OPERATOR_JOB and METERS_JOB with its PodMonitors' job names. Each
# rule aggregates by meter, so that a new pod or leader does not restart its timer.

- alert: DedupOperatorDown
  expr: absent(up{job="OPERATOR_JOB"} == 1)
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: The dedup operator is down.
    description: >-
      No pod of OPERATOR_JOB can be scraped. Meters keep serving, but spec changes are not
      applied, and the alerts on meter status and batch runs cannot fire.

- alert: DedupMeterStalled
  expr: max by (namespace, deduplicator, reason) (dedup_operator_meter_state{job="OPERATOR_JOB", condition="Stalled"}) == 1
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: A meter is stalled and needs manual action.
    description: >-
      {{ $labels.namespace }}/{{ $labels.deduplicator }} is stalled with the reason
      {{ $labels.reason }}. Its Ready condition says how to fix it.

- alert: DedupStateLeftBehind
  expr: max by (namespace, deduplicator, reason) (dedup_operator_meter_warning{job="OPERATOR_JOB", reason=~"RetainedClaimNotAdopted|ClaimLeftBehind"}) == 1
  for: 1m
  labels: {severity: warning}
  annotations:
    summary: A meter may accept duplicates, because earlier keys are on a claim that it does not use.
    description: >-
      {{ $labels.namespace }}/{{ $labels.deduplicator }} has the warning {{ $labels.reason }},
      as after a rename. Its Ready condition names the claim and the fix.

# RunInProgress is excluded, because a batch run has no time limit.
- alert: DedupMeterNotReady
  expr: max by (namespace, deduplicator) (dedup_operator_meter_state{job="OPERATOR_JOB", condition="Reconciling", reason!="RunInProgress"}) == 1
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: A meter does not become ready.
    description: >-
      {{ $labels.namespace }}/{{ $labels.deduplicator }} has not been ready for 15
      minutes. Its Ready condition says what it waits for.

# One alert covers all meters, because they share the cause. Preflight is included, because
# a preflight that has failed runs again.
- alert: DedupUpgradeHalted
  expr: count(dedup_operator_meter_upgrade{job="OPERATOR_JOB", phase=~"Preflight|PreflightFailed|Halted|Failed"}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: An engine upgrade does not go on.
    description: >-
      The upgrade of {{ $value }} meters has been held up for 15 minutes. Find them with
      kubectl get dedup --all-namespaces -o wide. Their status.engine says why.

# A restarted operator counts the runs that ended while it was down before Prometheus
# first scrapes it. So the next two rules also fire on a new series that starts above
# zero.
- alert: DedupRunFailed
  expr: |-
    sum by (namespace, deduplicator) (
      increase(dedup_operator_runs_total{job="OPERATOR_JOB", phase="Failed"}[1h]) > 0
        or (max_over_time(dedup_operator_runs_total{job="OPERATOR_JOB", phase="Failed"}[1h]) > 0
          unless dedup_operator_runs_total{job="OPERATOR_JOB", phase="Failed"} offset 1h)
    )
  labels: {severity: warning}
  annotations:
    summary: A batch run failed.
    description: >-
      A run of {{ $labels.namespace }}/{{ $labels.deduplicator }} failed in the last
      hour. Its status.runs says why.

- alert: DedupRunMissed
  expr: |-
    sum by (namespace, deduplicator) (
      increase(dedup_operator_runs_total{job="OPERATOR_JOB", phase="Missed"}[1h]) > 0
        or (max_over_time(dedup_operator_runs_total{job="OPERATOR_JOB", phase="Missed"}[1h]) > 0
          unless dedup_operator_runs_total{job="OPERATOR_JOB", phase="Missed"} offset 1h)
    )
  labels: {severity: warning}
  annotations:
    summary: A scheduled run did not start.
    description: >-
      {{ $labels.namespace }}/{{ $labels.deduplicator }} missed a run. Find its scheduled
      time in status.runs, and add that to spec.batch.rerun.

- alert: DedupMeterDown
  expr: max by (namespace, deduplicator) (up{job="METERS_JOB"}) == 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: A streaming meter is down.
    description: >-
      No pod of {{ $labels.namespace }}/{{ $labels.deduplicator }} has answered a scrape
      for 5 minutes. Its records are waiting at their senders or in Kafka.

# The liveness probe restarts such a pod within about a minute, so this rule checks the
# last 15 minutes.
- alert: DedupStateUnusable
  expr: min by (namespace, deduplicator) (min_over_time(dedup_state_usable{job="METERS_JOB"}[15m])) == 0
  labels: {severity: critical}
  annotations:
    summary: A meter's state is damaged or cannot be written.
    description: >-
      The state of {{ $labels.namespace }}/{{ $labels.deduplicator }} was found damaged
      or could not be written in the last 15 minutes. The pod's log says which.

# Unused space inside the state file is reused, so it counts as free. Undelivered
# records in the error output are stored in that file, and only the volume limits them.
- alert: DedupVolumeFillingUp
  expr: |-
    max by (namespace, deduplicator) (
      1 - (dedup_volume_free_bytes{job="METERS_JOB"} + dedup_state_free_bytes{job="METERS_JOB"})
        / (dedup_volume_size_bytes{job="METERS_JOB"} > 0)
    ) > 0.8
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: A meter's volume is over 80% full.
    description: >-
      The volume of {{ $labels.namespace }}/{{ $labels.deduplicator }} is
      {{ $value | humanizePercentage }} full. Raise spec.streaming.storage.size.

- alert: DedupVolumeFull
  expr: max by (namespace, deduplicator) (max_over_time(dedup_state_full{job="METERS_JOB"}[5m])) == 1
  labels: {severity: critical}
  annotations:
    summary: A meter refuses records because its volume is full.
    description: >-
      The volume of {{ $labels.namespace }}/{{ $labels.deduplicator }} is full. Raise
      spec.streaming.storage.size.

- alert: DedupRequestsFailing
  expr: |-
    sum by (namespace, deduplicator) (rate(dedup_request_duration_seconds_count{job="METERS_JOB", route="/v1/records", status=~"429|5.."}[5m]))
      / sum by (namespace, deduplicator) (rate(dedup_request_duration_seconds_count{job="METERS_JOB", route="/v1/records"}[5m]))
      > 0.05
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: Over 5% of requests to a meter fail.
    description: >-
      {{ $labels.namespace }}/{{ $labels.deduplicator }} answers
      {{ $value | humanizePercentage }} of requests with 429 or 5xx. Check its outbox,
      volume and memory.

- alert: DedupSendersUnauthorized
  expr: |-
    sum by (namespace, deduplicator) (rate(dedup_request_duration_seconds_count{job="METERS_JOB", route="/v1/records", status=~"401|403"}[5m]))
      / sum by (namespace, deduplicator) (rate(dedup_request_duration_seconds_count{job="METERS_JOB", route="/v1/records"}[5m]))
      > 0.05
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: A meter refuses the token that its senders present.
    description: >-
      {{ $labels.namespace }}/{{ $labels.deduplicator }} answers
      {{ $value | humanizePercentage }} of requests with 401 or 403, so their records are
      not billed. Give the senders a valid send token.

- alert: DedupCredentialUnusable
  expr: min by (namespace, deduplicator, credential) (dedup_credential_usable{job="METERS_JOB"}) == 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: A meter's token, certificate or other credential cannot be used.
    description: >-
      {{ $labels.namespace }}/{{ $labels.deduplicator }} cannot use its new
      {{ $labels.credential }}, and keeps the last good value only until it restarts. A bad
      named token is not accepted at all. The pod's log says why. Fix the Secret.

- alert: DedupRecordsInvalid
  expr: |-
    sum by (namespace, deduplicator) (rate(dedup_verdicts_total{job="METERS_JOB", code!~"ACCEPTED|DUPLICATE"}[15m]))
      / sum by (namespace, deduplicator) (rate(dedup_verdicts_total{job="METERS_JOB"}[15m]))
      > 0.05
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Over 5% of a meter's records are invalid.
    description: >-
      {{ $value | humanizePercentage }} of the records sent to
      {{ $labels.namespace }}/{{ $labels.deduplicator }} are invalid, and so are not
      billed. GET /v1/errors lists them. For a Kafka meter, read the error topic.

# One record is enough for the next two rules. A new pod may decide it before its first
# scrape, so they also fire on a new series that starts above zero.
- alert: DedupRecordsConflict
  expr: |-
    sum by (namespace, deduplicator) (
      increase(dedup_conflicts_total{job="METERS_JOB"}[1h]) > 0
        or (max_over_time(dedup_conflicts_total{job="METERS_JOB"}[1h]) > 0
          unless dedup_conflicts_total{job="METERS_JOB"} offset 1h)
    )
  labels: {severity: warning}
  annotations:
    summary: A producer reused an ID for a different event.
    description: >-
      In the last hour {{ $labels.namespace }}/{{ $labels.deduplicator }} got duplicates
      that differ from their first arrival in match.conflictFields, so usage may be
      unbilled. List them with dedup errors --code CONFLICT, or read the error topic.

- alert: DedupRecordsOutsideAgeLimit
  expr: |-
    sum by (namespace, deduplicator, code) (
      increase(dedup_verdicts_total{job="METERS_JOB", code=~"TOO_OLD|TOO_FAR_AHEAD"}[1h]) > 0
        or (max_over_time(dedup_verdicts_total{job="METERS_JOB", code=~"TOO_OLD|TOO_FAR_AHEAD"}[1h]) > 0
          unless dedup_verdicts_total{job="METERS_JOB", code=~"TOO_OLD|TOO_FAR_AHEAD"} offset 1h)
    )
  labels: {severity: warning}
  annotations:
    summary: A meter rejected records as too old or too far ahead.
    description: >-
      In the last hour {{ $labels.namespace }}/{{ $labels.deduplicator }} rejected records
      as {{ $labels.code }}, and did not bill them. List them with dedup errors --code
      {{ $labels.code }}, or read a Kafka meter's error topic.

- alert: DedupOutboxOld
  expr: max by (namespace, deduplicator) (dedup_outbox_age_seconds{job="METERS_JOB"}) > 900
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: Accepted records are not being delivered.
    description: >-
      A record of {{ $labels.namespace }}/{{ $labels.deduplicator }} has waited
      {{ $value | humanizeDuration }} for delivery. The pod's log says why. If dedup stats
      shows one delivery that can never succeed, remove it with dedup dismiss --delivery.

- alert: DedupOutboxHeld
  expr: max by (namespace, deduplicator) (dedup_outbox_held_records{job="METERS_JOB"}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Delivery is paused after a restore.
    description: >-
      {{ $labels.namespace }}/{{ $labels.deduplicator }} delivers nothing until
      spec.streaming.storage.restore.undelivered is set to Send or Drop.

# The time of the last success is 0 if there has been none.
- alert: DedupBackupStale
  expr: |
    max by (namespace, deduplicator) (
      time() - dedup_backup_last_success_timestamp_seconds{job="METERS_JOB"}
      > 2 * dedup_backup_interval_seconds{job="METERS_JOB"}
    )
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: A meter has no recent backup.
    description: >-
      {{ $labels.namespace }}/{{ $labels.deduplicator }} has uploaded no snapshot for two
      intervals, or never has. Its Ready message and the pod's log say why.

- alert: DedupDeliveryPaused
  expr: max by (namespace, deduplicator) (dedup_delivery_paused{job="METERS_JOB"}) == 1
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: Delivery is paused because the receiver refuses every record.
    description: >-
      The records of {{ $labels.namespace }}/{{ $labels.deduplicator }} are waiting in its
      outbox. Read the receiver's responses with dedup errors --code DELIVERY_REFUSED, and
      fix the cause. Delivery then resumes by itself.

# The range keeps the alert firing while the pod restarts.
- alert: DedupRecordsUndelivered
  expr: |-
    sum by (namespace, deduplicator, code) (
      max by (namespace, deduplicator, code, pod) (max_over_time(dedup_undelivered_records{job="METERS_JOB"}[5m]))
    ) > 0
  labels: {severity: warning}
  annotations:
    summary: Undelivered records are waiting to be replayed or dismissed.
    description: >-
      {{ $labels.namespace }}/{{ $labels.deduplicator }} has {{ $value | humanize }} accepted
      records that the receiver has not acknowledged. They never expire. List them with
      dedup errors --code {{ $labels.code }}, then use dedup replay or dedup dismiss.

# An HTTP meter stores this counter with its state. Unlike increase(), the subtraction detects
# a refusal across a pod restart, and does not mistake a restore for one. Each replica of a
# Kafka meter has its own count.
- alert: DedupRecordsRefused
  expr: |-
    sum by (namespace, deduplicator) (
      max by (namespace, deduplicator, pod) (dedup_refused_records_total{job="METERS_JOB"})
        - min by (namespace, deduplicator, pod) (min_over_time(dedup_refused_records_total{job="METERS_JOB"}[1h]))
        > 0
    )
  labels: {severity: critical}
  annotations:
    summary: The receiver refused accepted records.
    description: >-
      In the last hour the receiver of {{ $labels.namespace }}/{{ $labels.deduplicator }}
      refused {{ $value | humanize }} records. They are not billed until they are replayed.
      List them with dedup errors --code DELIVERY_REFUSED.

- alert: DedupKafkaLagging
  expr: max by (namespace, deduplicator) (dedup_kafka_lag_seconds{job="METERS_JOB"}) > 300
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: A meter is behind its input topic.
    description: >-
      A record of {{ $labels.namespace }}/{{ $labels.deduplicator }} has waited
      {{ $value | humanizeDuration }} to be deduplicated. If the meter is Ready and the
      lag grows, raise spec.streaming.replicas.

- alert: DedupKafkaDisconnected
  expr: max by (namespace, deduplicator) (dedup_kafka_connected{job="METERS_JOB"}) == 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: A meter is disconnected from Kafka.
    description: >-
      No replica of {{ $labels.namespace }}/{{ $labels.deduplicator }} has been in its
      consumer group for 5 minutes, so its lag is unknown. Its Ready condition says why.

- alert: DedupKafkaPartitionsFailing
  expr: sum by (namespace, deduplicator) (dedup_kafka_partitions{job="METERS_JOB", state="failing"}) > 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: A meter cannot process some of its partitions.
    description: >-
      {{ $value }} partitions of {{ $labels.namespace }}/{{ $labels.deduplicator }} keep
      failing. Its Ready condition and the pods' logs say why.

# A replica detects skipped messages at start, before its first scrape. So this rule also
# fires on a new series that starts above zero.
- alert: DedupKafkaInputSkipped
  expr: |-
    sum by (namespace, deduplicator) (
      increase(dedup_kafka_skipped_messages_total{job="METERS_JOB"}[1h]) > 0
        or (max_over_time(dedup_kafka_skipped_messages_total{job="METERS_JOB"}[1h]) > 0
          unless dedup_kafka_skipped_messages_total{job="METERS_JOB"} offset 1h)
    )
  labels: {severity: critical}
  annotations:
    summary: Kafka deleted records before the meter read them.
    description: >-
      In the last hour {{ $labels.namespace }}/{{ $labels.deduplicator }} found that unread
      records had been deleted, so they are not billed. Send them again, and increase the
      topic's retention.
