package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Deduplicator removes one meter's duplicate usage records before they are billed.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=dedup
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name=Strategy,type=string,JSONPath=`.spec.strategy`
// +kubebuilder:printcolumn:name=Window,type=string,JSONPath=`.status.window`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')",message="metadata.name also names a Service and pods: write at most 52 lower-case letters, digits and hyphens, starting with a letter"
type Deduplicator struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	// +kubebuilder:default={}
	Spec DeduplicatorSpec `json:"spec,omitzero"`
	// +optional
	// +kubebuilder:default={observedGeneration: -1}
	Status DeduplicatorStatus `json:"status,omitzero"`
}

// DeduplicatorList is a list of Deduplicators.
//
// +kubebuilder:object:root=true
type DeduplicatorList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Deduplicator `json:"items"`
}

// DeduplicatorSpec is a rule and the way to run it. Left empty, it is a
// streaming meter that compares all fields over a rolling 30 days.
//
// +kubebuilder:validation:XValidation:rule="self.referenceTime != 'EventTime' || self.strategy == 'FixedCalendarWindow'",fieldPath=".strategy",message="a rolling timer runs on the system clock, so it cannot follow EventTime: write strategy: FixedCalendarWindow, or referenceTime: ProcessingTime"
// +kubebuilder:validation:XValidation:rule="self.referenceTime != 'EventTime' || has(self.eventTime)",fieldPath=".eventTime",message="EventTime needs it: write eventTime: {field: time, format: ISO8601}"
// +kubebuilder:validation:XValidation:rule="self.referenceTime == 'EventTime' || !has(self.eventTime)",fieldPath=".eventTime",message="has no effect under ProcessingTime: remove it, or write referenceTime: EventTime"
// +kubebuilder:validation:XValidation:rule="self.strategy != 'FixedCalendarWindow' || has(self.calendar)",fieldPath=".calendar",message="FixedCalendarWindow needs it: write calendar: {unit: Day}"
// +kubebuilder:validation:XValidation:rule="self.strategy == 'FixedCalendarWindow' || !has(self.calendar)",fieldPath=".calendar",message="has no effect under RollingDuration: remove it, or write strategy: FixedCalendarWindow"
// +kubebuilder:validation:XValidation:rule="self.strategy == 'RollingDuration' || !has(self.rolling)",fieldPath=".rolling",message="has no effect under FixedCalendarWindow: remove it, or write strategy: RollingDuration"
// +kubebuilder:validation:XValidation:rule="self.mode == 'Streaming' || !has(self.streaming)",fieldPath=".streaming",message="has no effect in Batch mode: remove it, or write mode: Streaming"
// +kubebuilder:validation:XValidation:rule="self.mode == 'Batch' || !has(self.batch)",fieldPath=".batch",message="has no effect in Streaming mode: remove it, or write mode: Batch"
// +kubebuilder:validation:XValidation:rule="self.mode != 'Batch' || has(self.batch)",fieldPath=".batch",message="a cluster needs it in Batch mode: write batch with claimName, input and output"
// +kubebuilder:validation:XValidation:rule="self.mode == 'Streaming' || self.stateEpoch == 0",fieldPath=".stateEpoch",message="has no effect in Batch mode, whose state ends with the run: remove it, and change batch.runID to run again"
type DeduplicatorSpec struct {
	// Mode is Streaming, a service whose state lasts, or Batch, a Job over files.
	// +optional
	// +kubebuilder:default=Streaming
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change: create another Deduplicator for the other mode"
	Mode Mode `json:"mode,omitempty"`

	// Match says which records count as the same.
	// +optional
	Match *Match `json:"match,omitempty"`

	// ReferenceTime is the time that places a record in a window: when it
	// arrives (ProcessingTime) or the timestamp that it carries (EventTime).
	// +optional
	// +kubebuilder:default=ProcessingTime
	ReferenceTime ReferenceTime `json:"referenceTime,omitempty"`

	// EventTime says how to read a record's timestamp. EventTime requires it.
	// +optional
	EventTime *EventTime `json:"eventTime,omitempty"`

	// Strategy is the kind of window within which a repeat is a duplicate.
	// +optional
	// +kubebuilder:default=RollingDuration
	Strategy Strategy `json:"strategy,omitempty"`

	// Rolling sets the window of RollingDuration.
	// +optional
	Rolling *Rolling `json:"rolling,omitempty"`

	// Calendar sets the window of FixedCalendarWindow, which requires it.
	// +optional
	Calendar *Calendar `json:"calendar,omitempty"`

	// OnDuplicate is Discard (the default), or Pass to try a rule: duplicates
	// are then counted and reported, and passed on as well.
	// +optional
	OnDuplicate OnDuplicate `json:"onDuplicate,omitempty"`

	// StateEpoch must change along with match.type, match.fields,
	// match.ignoreFields, referenceTime, strategy or calendar. Keys remembered
	// under another epoch are not recognised, so their duplicates pass.
	// +optional
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	StateEpoch int32 `json:"stateEpoch,omitempty"`

	// Streaming holds the settings of Streaming mode.
	// +optional
	Streaming *Streaming `json:"streaming,omitempty"`

	// Batch holds the settings of Batch mode.
	// +optional
	Batch *Batch `json:"batch,omitempty"`
}

// Mode is the way in which a rule is run.
// +kubebuilder:validation:Enum=Streaming;Batch
type Mode string

// The modes.
const (
	ModeStreaming Mode = "Streaming"
	ModeBatch     Mode = "Batch"
)
