package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Deduplicator removes one meter's duplicate usage records before they are billed.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=dedup
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.streaming.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name=Strategy,type=string,JSONPath=`.spec.strategy`
// +kubebuilder:printcolumn:name=Window,type=string,JSONPath=`.status.window`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')",message="metadata.name also names a Service and pods: write at most 52 lower-case letters, digits and hyphens, starting with a letter"
type Deduplicator struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	// +kubebuilder:default={mode: Streaming, referenceTime: ProcessingTime, strategy: RollingDuration, stateEpoch: 0}
	Spec DeduplicatorSpec `json:"spec,omitzero"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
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
// +kubebuilder:validation:XValidation:rule="!has(self.calendar) || !has(self.eventTime) || !has(self.eventTime.retention) || !self.eventTime.retention.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') || (self.eventTime.retention.contains('d') ? int(self.eventTime.retention.split('d')[0]) * 24 : 0) + duration('0s' + self.eventTime.retention.substring(self.eventTime.retention.indexOf('d') + 1)).getHours() >= {'Hour': 1, 'Day': 24, 'Week': 168, 'Month': 744}[self.calendar.unit]",fieldPath=".eventTime.retention",message="is shorter than the calendar unit, so a key would be forgotten within its window: write at least 1h for Hour, 1d for Day, 7d for Week or 31d for Month"
// +kubebuilder:validation:XValidation:rule=`!has(self.eventTime) || self.?calendar.?unit.orValue("") != "Hour" || self.eventTime.format == "ISO8601" || self.eventTime.format.startsWith("epoch_") || self.eventTime.format.matches("^([^']|'[^']*')*[Hh]")`,fieldPath=".eventTime.format",message="has no hour, which Hour windows need: add HH, or write calendar.unit: Day"
// +kubebuilder:validation:XValidation:rule="self.mode != 'Streaming' || self.stateEpoch != oldSelf.stateEpoch || ((has(self.match) && has(self.match.type) ? self.match.type : 'AllFields') == (has(oldSelf.match) && has(oldSelf.match.type) ? oldSelf.match.type : 'AllFields') && sets.equivalent(has(self.match) && has(self.match.fields) ? self.match.fields : [], has(oldSelf.match) && has(oldSelf.match.fields) ? oldSelf.match.fields : []) && sets.equivalent(has(self.match) && has(self.match.ignoreFields) ? self.match.ignoreFields : [], has(oldSelf.match) && has(oldSelf.match.ignoreFields) ? oldSelf.match.ignoreFields : []))",fieldPath=".stateEpoch",message="must change along with match.type, match.fields or match.ignoreFields, since the keys remembered so far will not be recognised and their duplicates will pass: raise it by one, or undo the change"
// +kubebuilder:validation:XValidation:rule="self.mode != 'Streaming' || self.stateEpoch != oldSelf.stateEpoch || (self.referenceTime == oldSelf.referenceTime && self.strategy == oldSelf.strategy)",fieldPath=".stateEpoch",message="must change along with referenceTime or strategy, since the keys remembered so far will not be recognised and their duplicates will pass: raise it by one, or undo the change"
// +kubebuilder:validation:XValidation:rule="self.mode != 'Streaming' || self.stateEpoch != oldSelf.stateEpoch || !has(self.calendar) || !has(oldSelf.calendar) || (self.calendar.unit == oldSelf.calendar.unit && (has(self.calendar.timeZone) ? self.calendar.timeZone : 'UTC') == (has(oldSelf.calendar.timeZone) ? oldSelf.calendar.timeZone : 'UTC') && (has(self.calendar.weekStart) ? self.calendar.weekStart : 'Monday') == (has(oldSelf.calendar.weekStart) ? oldSelf.calendar.weekStart : 'Monday'))",fieldPath=".stateEpoch",message="must change along with calendar, since the keys remembered so far will not be recognised and their duplicates will pass: raise it by one, or undo the change"
// +kubebuilder:validation:XValidation:rule="self.stateEpoch != oldSelf.stateEpoch || ((has(self.streaming) && has(self.streaming.kafka)) ? (has(oldSelf.streaming) && has(oldSelf.streaming.kafka)) && (has(self.streaming.kafka.consumerGroup) ? self.streaming.kafka.consumerGroup : '*') == (has(oldSelf.streaming.kafka.consumerGroup) ? oldSelf.streaming.kafka.consumerGroup : '*') : !(has(oldSelf.streaming) && has(oldSelf.streaming.kafka)))",fieldPath=".stateEpoch",message="must change when streaming.kafka or its consumerGroup is added, removed or renamed, since the meter then starts empty and duplicates of earlier records will pass: raise it by one, or undo the change"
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

	// CSV settles what a CSV input leaves open. Most inputs need none of it.
	// +optional
	CSV *CSV `json:"csv,omitempty"`

	// StateEpoch must change along with match.type, match.fields,
	// match.ignoreFields, referenceTime, strategy, calendar or the Kafka consumer
	// group. Keys remembered under another epoch are not recognised, so their
	// duplicates pass.
	// +optional
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	StateEpoch int32 `json:"stateEpoch,omitempty"`

	// Streaming holds the settings of Streaming mode.
	// +optional
	Streaming *Streaming `json:"streaming,omitempty"`

	// Batch holds the settings of Batch mode.
	// +optional
	Batch *Batch `json:"batch,omitempty"`

	// Pod adjusts the pods that run the meter.
	// +optional
	Pod *Pod `json:"pod,omitempty"`

	// Suspend pauses the meter. A streaming meter's pods stop and its state stays.
	// A batch meter finishes the run in progress, and starts no other.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Mode is the way in which a rule is run.
// +kubebuilder:validation:Enum=Streaming;Batch
type Mode string

// The modes.
const (
	ModeStreaming Mode = "Streaming"
	ModeBatch     Mode = "Batch"
)
