package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DeduplicatorStatus is what the operator last saw.
type DeduplicatorStatus struct {
	// ObservedGeneration is the generation that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions always hold Ready, and Reconciling or Stalled only while true.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Window is the rule's window in short, such as "30d" or "Day Europe/Berlin".
	// +optional
	Window string `json:"window,omitempty"`

	// Replicas is the number of pods that a streaming meter has.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`

	// Selector selects those pods, for an autoscaler.
	// +optional
	Selector string `json:"selector,omitempty"`

	// Kafka is how far behind a meter that reads from Kafka is. It is absent while no
	// replica can be asked.
	// +optional
	Kafka *KafkaStatus `json:"kafka,omitempty"`

	// Runs are a batch meter's last ten runs, newest first, and any older one that
	// the spec still asks for. A run that is listed as finished does not start again.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Runs []Run `json:"runs,omitempty"`

	// Schedule is what the operator needs to notice a missed run.
	// +optional
	Schedule *ScheduleStatus `json:"schedule,omitempty"`
}

// KafkaStatus sums up the partitions of the replicas that could be asked, about once a minute.
type KafkaStatus struct {
	// Partitions counts those partitions.
	// +required
	Partitions int64 `json:"partitions"`

	// LagMessages counts the offsets that are not judged yet.
	// +required
	LagMessages int64 `json:"lagMessages"`

	// LagSeconds is how long the oldest of them has waited.
	// +required
	LagSeconds int64 `json:"lagSeconds"`

	// CatchUpMessages counts the offsets of the changelog that must be read before all
	// partitions are judged again.
	// +required
	CatchUpMessages int64 `json:"catchUpMessages"`
}

// ScheduleStatus is the schedule that is in place.
type ScheduleStatus struct {
	// Cron is its expression.
	// +required
	Cron string `json:"cron,omitempty"`

	// TimeZone is its zone.
	// +required
	TimeZone string `json:"timeZone,omitempty"`

	// Since is when it was put in place.
	// +required
	Since metav1.Time `json:"since,omitzero"`

	// LastTime is the latest time for which a run was started.
	// +optional
	LastTime *metav1.Time `json:"lastTime,omitempty"`
}

// Run is one pass over a batch meter's files.
type Run struct {
	// Name is the name of the run's Job. It follows from what the run does.
	// +required
	Name string `json:"name,omitempty"`

	// RunID is the spec.batch.runID that the run was started with.
	// +optional
	RunID string `json:"runID,omitempty"`

	// ScheduledTime is the time of the schedule that the run is for, as
	// spec.batch.rerun takes it.
	// +optional
	ScheduledTime string `json:"scheduledTime,omitempty"`

	// Rerun is set if spec.batch.rerun asked for the run.
	// +optional
	Rerun bool `json:"rerun,omitempty"`

	// Phase is Running, Succeeded, Failed or Missed.
	// +required
	Phase RunPhase `json:"phase,omitempty"`

	// StartTime is when the run was started.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// CompletionTime is when the run ended, or was found to be missed.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`

	RunCounts `json:",inline"`

	// Message says why the run failed, or had nothing to do.
	// +optional
	Message string `json:"message,omitempty"`
}

// RunCounts is a run's summary. The counts are absent, rather than zero, until
// the run has read all of its input.
type RunCounts struct {
	// Records is the sum of the other three counts.
	// +optional
	Records *int64 `json:"records,omitempty"`

	// Accepted counts the first arrivals.
	// +optional
	Accepted *int64 `json:"accepted,omitempty"`

	// Duplicates counts the repeats.
	// +optional
	Duplicates *int64 `json:"duplicates,omitempty"`

	// Invalid counts the records that could not be judged.
	// +optional
	Invalid *int64 `json:"invalid,omitempty"`
}

// RunPhase is how far a run has come.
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
	ReasonAwaitingDeletion = "AwaitingDeletion"
	ReasonRetrying         = "Retrying"
)

// The reasons of a meter that is Stalled.
const (
	ReasonInvalidSpec          = "InvalidSpec"
	ReasonStateLost            = "StateLost"
	ReasonStartRefused         = "StartRefused"
	ReasonNameTaken            = "NameTaken"
	ReasonSecretInvalid        = "SecretInvalid"
	ReasonOwnerChangeRefused   = "OwnerChangeRefused"
	ReasonStorageChangeRefused = "StorageChangeRefused"
	ReasonRunFailed            = "RunFailed"
)
