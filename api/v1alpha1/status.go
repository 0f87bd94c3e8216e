package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DeduplicatorStatus is what the operator last observed.
type DeduplicatorStatus struct {
	// ObservedGeneration is the generation that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are the meter's conditions. Ready is always present. Reconciling and
	// Stalled are present only while they are true. See docs/reference/status.md for each
	// reason and its fix.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Window is a short description of the rule's window, such as "30d" or
	// "Day Europe/Berlin". It is "whole run" for a batch that ignores rolling.duration.
	// +optional
	Window string `json:"window,omitempty"`

	// Engine is the engine that the meter runs, and the progress of its upgrade.
	// +optional
	Engine *EngineStatus `json:"engine,omitempty"`

	// PreviousKeysExpire is the time by which all the keys of spec.previousRule have expired,
	// so that the field can be removed. It also covers the keys of a rule that was reverted.
	// It is absent if the meter looks up only the current rule's keys.
	// +optional
	PreviousKeysExpire *metav1.Time `json:"previousKeysExpire,omitempty"`

	// Replicas is the number of pods that a streaming meter has.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`

	// Selector is the label selector of those pods, for use by an autoscaler.
	// +optional
	Selector string `json:"selector,omitempty"`

	// Counts are a streaming meter's totals of records. They are updated about once a
	// minute. The last ones stay while the operator cannot read those of the whole meter,
	// as during a restart or a rebalance.
	// +optional
	Counts *Counts `json:"counts,omitempty"`

	// Kafka reports a Kafka meter's lag, summed over the replicas that the operator can
	// reach. It is updated about once a minute, and is absent while no replica can be
	// reached.
	// +optional
	Kafka *KafkaStatus `json:"kafka,omitempty"`

	// Backup is present once a meter with storage.backup has uploaded a snapshot. It is
	// updated about once a minute.
	// +optional
	Backup *BackupStatus `json:"backup,omitempty"`

	// Restore is present if the meter's state comes from a snapshot.
	// +optional
	Restore *RestoreStatus `json:"restore,omitempty"`

	// Tokens lists the tokens of a meter that has http.namedTokensSecretName. It is updated
	// about once a minute. A removed token is listed for as long as a pod still accepts it.
	// +optional
	// +listType=atomic
	Tokens []TokenStatus `json:"tokens,omitempty"`

	// Runs are a batch meter's last ten runs, newest first, plus any older run that the
	// spec still asks for. A run that is listed as finished does not start again.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Runs []Run `json:"runs,omitempty"`

	// Schedule records the schedule in effect, so that the operator can detect missed
	// runs.
	// +optional
	Schedule *ScheduleStatus `json:"schedule,omitempty"`
}

// KafkaStatus is a Kafka meter's lag, summed over the replicas that the operator can
// reach.
type KafkaStatus struct {
	// Partitions is the number of partitions that those replicas own.
	// +required
	Partitions int64 `json:"partitions"`

	// LagMessages is the number of offsets that have not been deduplicated yet.
	// +required
	LagMessages int64 `json:"lagMessages"`

	// LagSeconds is how long the oldest of those messages has been waiting.
	// +required
	LagSeconds int64 `json:"lagSeconds"`

	// CatchUpMessages is the number of changelog offsets that the replicas must read to
	// rebuild their state, before they can process all partitions again.
	// +required
	CatchUpMessages int64 `json:"catchUpMessages"`
}

// ScheduleStatus is the schedule in effect.
type ScheduleStatus struct {
	// Cron is the schedule's cron expression.
	// +required
	Cron string `json:"cron,omitempty"`

	// TimeZone is the schedule's time zone.
	// +required
	TimeZone string `json:"timeZone,omitempty"`

	// Since is when the schedule took effect.
	// +required
	Since metav1.Time `json:"since,omitzero"`

	// LastTime is the latest scheduled time for which a run was started.
	// +optional
	LastTime *metav1.Time `json:"lastTime,omitempty"`
}

// Run is one pass over a batch meter's files.
type Run struct {
	// Name is the name of the run's Job. It is derived from the run's settings.
	// +required
	Name string `json:"name,omitempty"`

	// RunID is the spec.batch.runID that the run was started with.
	// +optional
	RunID string `json:"runID,omitempty"`

	// ScheduledTime is the scheduled time that the run is for, in the form that
	// spec.batch.rerun accepts.
	// +optional
	ScheduledTime string `json:"scheduledTime,omitempty"`

	// Rerun is true if the run was requested in spec.batch.rerun.
	// +optional
	Rerun bool `json:"rerun,omitempty"`

	// Phase is the state of the run. Missed means that a scheduled time passed without a
	// run.
	// +required
	Phase RunPhase `json:"phase,omitempty"`

	// StartTime is when the run was started.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// CompletionTime is when the run ended, or was found to be missed.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`

	RunCounts `json:",inline"`

	// Message says why the run failed, or why it had nothing to do.
	// +optional
	Message string `json:"message,omitempty"`

	// A pointer to a slice keeps Run comparable, which released Go code may rely on.

	// Warnings are the run's first warnings about its input and settings. The pod's log
	// has up to 100 of each kind.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Warnings *[]string `json:"warnings,omitempty"`
}

// RunCounts is a run's summary. The counts are absent, rather than zero, until
// the run has read all of its input.
type RunCounts struct {
	// Records is the number of records read: the sum of "accepted", "duplicates" and
	// "invalid". All four counts are absent until the run has read all of its input.
	// +optional
	Records *int64 `json:"records,omitempty"`

	// Accepted is the number of first arrivals.
	// +optional
	Accepted *int64 `json:"accepted,omitempty"`

	// Duplicates is the number of duplicates.
	// +optional
	Duplicates *int64 `json:"duplicates,omitempty"`

	// Invalid is the number of records that could not be deduplicated, such as malformed
	// ones.
	// +optional
	Invalid *int64 `json:"invalid,omitempty"`

	// Conflicts is the number of those duplicates that differ from their first arrival in
	// match.conflictFields. It is absent without that setting.
	// +optional
	Conflicts *int64 `json:"conflicts,omitempty"`
}

// RunPhase is the state of a run.
// +kubebuilder:validation:Enum=Running;Succeeded;Failed;Missed
type RunPhase string

// The phases of a run.
const (
	RunRunning   RunPhase = "Running"
	RunSucceeded RunPhase = "Succeeded"
	RunFailed    RunPhase = "Failed"
	RunMissed    RunPhase = "Missed"
)

// The condition types, as kstatus reads them.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
)

// The reasons of a meter that is Ready.
const (
	ReasonServing      = "Serving"
	ReasonRunSucceeded = "RunSucceeded"
	ReasonScheduled    = "Scheduled"
	ReasonSuspended    = "Suspended"
)

// The reasons of a meter that is Reconciling.
const (
	ReasonPodNotReady      = "PodNotReady"
	ReasonCatchingUp       = "CatchingUp"
	ReasonRunInProgress    = "RunInProgress"
	ReasonRunOverdue       = "RunOverdue"
	ReasonSecretMissing    = "SecretMissing"
	ReasonClaimMissing     = "ClaimMissing"
	ReasonClaimNotBound    = "ClaimNotBound"
	ReasonClaimInUse       = "ClaimInUse"
	ReasonOutboxNotEmpty   = "OutboxNotEmpty"
	ReasonAwaitingDeletion = "AwaitingDeletion"
	ReasonAwaitingEngine   = "AwaitingEngine"
	ReasonRetrying         = "Retrying"
)

// The reasons of a meter that is Stalled.
const (
	ReasonInvalidSpec          = "InvalidSpec"
	ReasonStateLost            = "StateLost"
	ReasonSendersHeld          = "SendersHeld"
	ReasonStartRefused         = "StartRefused"
	ReasonPreflightFailed      = "PreflightFailed"
	ReasonNameTaken            = "NameTaken"
	ReasonSecretInvalid        = "SecretInvalid"
	ReasonOwnerChangeRefused   = "OwnerChangeRefused"
	ReasonServiceExposed       = "ServiceExposed"
	ReasonStorageChangeRefused = "StorageChangeRefused"
	ReasonRunFailed            = "RunFailed"
)
