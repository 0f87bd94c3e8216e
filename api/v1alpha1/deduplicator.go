package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Deduplicator removes duplicate usage records before they are billed. One running
// Deduplicator is called a meter. Its name is also used for a Service and pods, so it
// must be at most 52 lower-case letters, digits and hyphens, and start with a letter.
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
// +kubebuilder:printcolumn:name=Accepted,type=integer,JSONPath=`.status.counts.accepted`
// +kubebuilder:printcolumn:name=Duplicates,type=integer,JSONPath=`.status.counts.duplicates`
// +kubebuilder:printcolumn:name=Invalid,type=integer,JSONPath=`.status.counts.invalid`
// +kubebuilder:printcolumn:name=Conflicts,type=integer,priority=1,JSONPath=`.status.counts.conflicts`
// +kubebuilder:printcolumn:name=Waiting,type=integer,priority=1,JSONPath=`.status.counts.waiting`
// +kubebuilder:printcolumn:name=Undelivered,type=integer,priority=1,JSONPath=`.status.counts.undelivered`
// +kubebuilder:printcolumn:name=Scope,type=string,priority=1,JSONPath=`.status.counts.scope`
// +kubebuilder:printcolumn:name=Engine,type=string,priority=1,JSONPath=`.status.engine.image`
// +kubebuilder:printcolumn:name=Upgrade,type=string,priority=1,JSONPath=`.status.engine.upgrade`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')",message="metadata.name is also used to name a Service and pods: write at most 52 lower-case letters, digits and hyphens, starting with a letter"
type Deduplicator struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is the deduplication rule and the way to run it. An empty spec is a streaming
	// meter that compares all fields over a rolling 30 days.
	// +optional
	// +kubebuilder:default={mode: Streaming, referenceTime: ProcessingTime, strategy: RollingDuration, stateEpoch: 0}
	Spec DeduplicatorSpec `json:"spec,omitzero"`
	// Status is what the operator last observed.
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

// DeduplicatorSpec is the deduplication rule and the way to run it. An empty spec is a
// streaming meter that compares all fields over a rolling 30 days.
//
// +kubebuilder:validation:XValidation:rule="self.referenceTime != 'EventTime' || self.strategy == 'FixedCalendarWindow'",fieldPath=".strategy",message="RollingDuration uses the system clock, so it cannot be combined with EventTime: write strategy: FixedCalendarWindow, or referenceTime: ProcessingTime"
// +kubebuilder:validation:XValidation:rule="self.referenceTime != 'EventTime' || has(self.eventTime)",fieldPath=".eventTime",message="is required with EventTime: write eventTime: {field: time, format: ISO8601}"
// +kubebuilder:validation:XValidation:rule="self.referenceTime == 'EventTime' || !has(self.eventTime)",fieldPath=".eventTime",message="has no effect with ProcessingTime: remove it, or write referenceTime: EventTime"
// +kubebuilder:validation:XValidation:rule="self.strategy != 'FixedCalendarWindow' || has(self.calendar)",fieldPath=".calendar",message="is required with FixedCalendarWindow: write calendar: {unit: Day}"
// +kubebuilder:validation:XValidation:rule="self.strategy == 'FixedCalendarWindow' || !has(self.calendar)",fieldPath=".calendar",message="has no effect with RollingDuration: remove it, or write strategy: FixedCalendarWindow"
// +kubebuilder:validation:XValidation:rule="self.strategy == 'RollingDuration' || !has(self.rolling)",fieldPath=".rolling",message="has no effect with FixedCalendarWindow: remove it, or write strategy: RollingDuration"
// +kubebuilder:validation:XValidation:rule="self.mode == 'Streaming' || !has(self.streaming)",fieldPath=".streaming",message="has no effect in Batch mode: remove it, or write mode: Streaming"
// +kubebuilder:validation:XValidation:rule="self.mode == 'Batch' || !has(self.batch)",fieldPath=".batch",message="has no effect in Streaming mode: remove it, or write mode: Batch"
// +kubebuilder:validation:XValidation:rule="self.mode != 'Batch' || has(self.batch)",fieldPath=".batch",message="is required in a cluster in Batch mode: write batch with claimName, input and output"
// +kubebuilder:validation:XValidation:rule="!has(self.input) || !has(self.input.recordsIn) || !has(self.streaming) || !has(self.streaming.kafka) || (has(self.streaming.http) && self.streaming.http.?acceptRecords.orValue(true))",fieldPath=".input.recordsIn",message="has no effect unless the meter accepts records over HTTP, because each Kafka message is one record: remove it"
// +kubebuilder:validation:XValidation:rule="!has(self.streaming) || !has(self.streaming.kafka) || !has(self.streaming.http) || !self.streaming.http.?acceptRecords.orValue(true) || !has(self.match) || !has(self.match.onMissingField) || self.match.onMissingField != 'Accept'",fieldPath=".match.onMissingField",message="Accept would let a retried HTTP request be billed twice on Kafka: remove it, or write streaming.http.acceptRecords: false"
// +kubebuilder:validation:XValidation:rule="!has(self.streaming) || !has(self.streaming.kafka) || !has(self.streaming.http) || !self.streaming.http.?acceptRecords.orValue(true) || !has(self.onDuplicate) || self.onDuplicate != 'Pass'",fieldPath=".onDuplicate",message="Pass would let a retried HTTP request be billed twice on Kafka: remove it, or write streaming.http.acceptRecords: false"
// +kubebuilder:validation:XValidation:rule="!has(self.streaming) || !has(self.streaming.kafka) || !has(self.streaming.http) || !self.streaming.http.?acceptRecords.orValue(true) || self.strategy != 'FixedCalendarWindow' || self.referenceTime == 'EventTime'",fieldPath=".strategy",message="a calendar window by processing time would let a retried HTTP request be billed twice on Kafka: use RollingDuration or EventTime, or write streaming.http.acceptRecords: false"
// +kubebuilder:validation:XValidation:rule="!has(self.input) || !has(self.input.fallbacks) || self.input.fallbacks.all(f, (has(self.match) && has(self.match.fields) && f.field in self.match.fields) || (has(self.eventTime) && f.field == self.eventTime.field) || (has(self.ageLimit) && has(self.ageLimit.field) && f.field == self.ageLimit.field) || (has(self.batch) && has(self.batch.arrivalTimeField) && f.field == self.batch.arrivalTimeField))",fieldPath=".input.fallbacks",message="names a field that the rule does not read: write one of match.fields (with type: SpecificFields), eventTime.field, ageLimit.field or batch.arrivalTimeField"
// +kubebuilder:validation:XValidation:rule="!has(self.streaming) || !has(self.streaming.kafka) || !has(self.streaming.kafka.schemaRegistry) || has(self.streaming.kafka.schemaRegistry.decodeKeys) || !has(self.input) || !has(self.input.fallbacks) || !self.input.fallbacks.exists(f, has(f.messageKey) && f.messageKey)",fieldPath=".streaming.kafka.schemaRegistry.decodeKeys",message="is required with a messageKey fallback: write true if producers serialize keys with the registry, or false to compare keys as they are, such as text or binary integers"
// +kubebuilder:validation:XValidation:rule="!has(self.ageLimit) || has(self.ageLimit.field) || has(self.eventTime)",fieldPath=".ageLimit.field",message="is required without eventTime: write the name of the field that holds the timestamp"
// +kubebuilder:validation:XValidation:rule="!has(self.ageLimit) || has(self.ageLimit.format) || has(self.eventTime)",fieldPath=".ageLimit.format",message="is required without eventTime: write ISO8601, epoch_s, epoch_ms, epoch_us, epoch_ns, or a pattern such as yyyy-MM-dd"
// +kubebuilder:validation:XValidation:rule="!has(self.ledger) || !has(self.streaming) || !has(self.streaming.kafka) || has(self.streaming.http)",fieldPath=".ledger",message="needs streaming.http beside kafka, because it is read over HTTP: write http: {}, or http: {acceptRecords: false} to take records only from the input topic"
// +kubebuilder:validation:XValidation:rule="has(self.ledger) || !has(self.batch) || !has(self.batch.ledger)",fieldPath=".batch.ledger",message="needs spec.ledger, which says what to count: write ledger: {groupBy: [subject], sum: [quantity]}, or remove it"
// +kubebuilder:validation:XValidation:rule="self.mode == 'Streaming' || self.stateEpoch == 0",fieldPath=".stateEpoch",message="has no effect in Batch mode, whose state ends with the run: remove it, and change batch.runID to run again"
// +kubebuilder:validation:XValidation:rule="!has(self.calendar) || !has(self.eventTime) || !has(self.eventTime.retention) || !self.eventTime.retention.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') || (self.eventTime.retention.contains('d') ? int(self.eventTime.retention.split('d')[0]) * 24 : 0) + duration('0s' + self.eventTime.retention.substring(self.eventTime.retention.indexOf('d') + 1)).getHours() >= {'Hour': 1, 'Day': 24, 'Week': 168, 'Month': 744}[self.calendar.unit]",fieldPath=".eventTime.retention",message="is shorter than the calendar unit, so a key would be forgotten within its window: write at least 1h for Hour, 1d for Day, 7d for Week or 31d for Month"
// +kubebuilder:validation:XValidation:rule=`!has(self.eventTime) || self.?calendar.?unit.orValue("") != "Hour" || self.eventTime.format == "ISO8601" || self.eventTime.format.startsWith("epoch_") || self.eventTime.format.matches("^([^']|'[^']*')*[Hh]")`,fieldPath=".eventTime.format",message="has no hour, which Hour windows need: add HH, or write calendar.unit: Day"
// +kubebuilder:validation:XValidation:rule="self.mode != 'Streaming' || self.stateEpoch != oldSelf.stateEpoch || ((has(self.match) && has(self.match.type) ? self.match.type : 'AllFields') == (has(oldSelf.match) && has(oldSelf.match.type) ? oldSelf.match.type : 'AllFields') && sets.equivalent(has(self.match) && has(self.match.fields) ? self.match.fields : [], has(oldSelf.match) && has(oldSelf.match.fields) ? oldSelf.match.fields : []) && sets.equivalent(has(self.match) && has(self.match.ignoreFields) ? self.match.ignoreFields : [], has(oldSelf.match) && has(oldSelf.match.ignoreFields) ? oldSelf.match.ignoreFields : []))",fieldPath=".stateEpoch",message="must change together with match.type, match.fields or match.ignoreFields, because the stored keys will no longer be recognised and duplicates of earlier records will pass: raise it by one, or undo the change. An HTTP meter keeps recognising them if you also set previousRule"
// +kubebuilder:validation:XValidation:rule="self.mode != 'Streaming' || self.stateEpoch != oldSelf.stateEpoch || sets.equivalent(has(self.match) && has(self.match.normalize) ? self.match.normalize : [], has(oldSelf.match) && has(oldSelf.match.normalize) ? oldSelf.match.normalize : [])",fieldPath=".stateEpoch",message="must change together with match.normalize, because the stored keys will no longer be recognised and duplicates of earlier records will pass: raise it by one, or undo the change. An HTTP meter keeps recognising them if you also set previousRule"
// +kubebuilder:validation:XValidation:rule="self.mode != 'Streaming' || self.stateEpoch != oldSelf.stateEpoch || (self.referenceTime == oldSelf.referenceTime && self.strategy == oldSelf.strategy)",fieldPath=".stateEpoch",message="must change together with referenceTime or strategy, because the stored keys will no longer be recognised and duplicates of earlier records will pass: raise it by one, or undo the change. An HTTP meter keeps recognising them if you also set previousRule"
// +kubebuilder:validation:XValidation:rule="self.mode != 'Streaming' || self.stateEpoch != oldSelf.stateEpoch || !has(self.calendar) || !has(oldSelf.calendar) || (self.calendar.unit == oldSelf.calendar.unit && (has(self.calendar.timeZone) ? self.calendar.timeZone : 'UTC') == (has(oldSelf.calendar.timeZone) ? oldSelf.calendar.timeZone : 'UTC') && (has(self.calendar.weekStart) ? self.calendar.weekStart : 'Monday') == (has(oldSelf.calendar.weekStart) ? oldSelf.calendar.weekStart : 'Monday'))",fieldPath=".stateEpoch",message="must change together with calendar, because the stored keys will no longer be recognised and duplicates of earlier records will pass: raise it by one, or undo the change. An HTTP meter keeps recognising them if you also set previousRule"
// +kubebuilder:validation:XValidation:rule="self.stateEpoch != oldSelf.stateEpoch || ((has(self.streaming) && has(self.streaming.kafka)) ? ((has(oldSelf.streaming) && has(oldSelf.streaming.kafka)) ? (has(self.streaming.kafka.consumerGroup) ? self.streaming.kafka.consumerGroup : '*') == (has(oldSelf.streaming.kafka.consumerGroup) ? oldSelf.streaming.kafka.consumerGroup : '*') || (self.streaming.kafka.?importKeys.orValue(false) && oldSelf.streaming.kafka.?importKeys.orValue(false)) : self.streaming.kafka.?importKeys.orValue(false)) : !(has(oldSelf.streaming) && has(oldSelf.streaming.kafka)) || oldSelf.streaming.kafka.?importKeys.orValue(false))",fieldPath=".stateEpoch",message="must change when streaming.kafka or its consumerGroup is added, removed or renamed, because the meter then starts with empty state and duplicates of earlier records will pass: raise it by one, or undo the change. To keep an HTTP meter's keys, add kafka with importKeys: true"
// +kubebuilder:validation:XValidation:rule="self.stateEpoch == oldSelf.stateEpoch || !has(self.streaming) || !has(self.streaming.kafka) || !self.streaming.kafka.?importKeys.orValue(false)",fieldPath=".streaming.kafka.importKeys",message="imports the keys of one stateEpoch only: remove it, or undo the change of stateEpoch"
// +kubebuilder:validation:XValidation:rule="!has(self.previousRule) || (self.mode == 'Streaming' && !(has(self.streaming) && has(self.streaming.kafka)))",fieldPath=".previousRule",message="is only for an HTTP meter, not for Batch mode or Kafka: remove it"
// +kubebuilder:validation:XValidation:rule="!has(self.previousRule) || self.previousRule.stateEpoch != self.stateEpoch",fieldPath=".previousRule.stateEpoch",message="equals spec.stateEpoch: write the earlier epoch here, and raise spec.stateEpoch by one"
// +kubebuilder:validation:XValidation:rule="!has(self.previousRule) || !(has(oldSelf.streaming) && has(oldSelf.streaming.kafka)) || oldSelf.streaming.kafka.?importKeys.orValue(false)",fieldPath=".previousRule",message="cannot look up the keys that a Kafka meter has stored: remove it"
// +kubebuilder:validation:XValidation:rule="!has(self.previousRule) || self.stateEpoch <= oldSelf.stateEpoch || self.previousRule.stateEpoch == oldSelf.stateEpoch || (has(oldSelf.previousRule) && oldSelf.previousRule.stateEpoch == self.stateEpoch)",fieldPath=".previousRule.stateEpoch",message="is not the epoch that the meter has now: copy stateEpoch and the rule from the spec before this edit, or remove previousRule"
// +kubebuilder:validation:XValidation:rule="!has(self.previousRule) || !has(oldSelf.previousRule) || self.stateEpoch != oldSelf.stateEpoch || self.previousRule.stateEpoch != oldSelf.previousRule.stateEpoch || self.previousRule == oldSelf.previousRule",fieldPath=".previousRule",message="describes keys that are already stored, so it cannot be edited: undo the change, or remove it and then add it again"
// +kubebuilder:validation:XValidation:rule="!has(self.previousRule) || self.previousRule.stateEpoch != oldSelf.stateEpoch || (sets.equivalent(has(self.previousRule.match) && has(self.previousRule.match.fields) ? self.previousRule.match.fields : [], has(oldSelf.match) && has(oldSelf.match.fields) ? oldSelf.match.fields : []) && sets.equivalent(has(self.previousRule.match) && has(self.previousRule.match.ignoreFields) ? self.previousRule.match.ignoreFields : [], has(oldSelf.match) && has(oldSelf.match.ignoreFields) ? oldSelf.match.ignoreFields : []) && sets.equivalent(has(self.previousRule.match) && has(self.previousRule.match.normalize) ? self.previousRule.match.normalize : [], has(oldSelf.match) && has(oldSelf.match.normalize) ? oldSelf.match.normalize : []) && (self.previousRule.?match.?onMissingField.orValue('Error') == 'Compare') == (oldSelf.?match.?onMissingField.orValue('Error') == 'Compare'))",fieldPath=".previousRule.match",message="differs from the rule that the meter has now: copy match from the spec before this edit"
// +kubebuilder:validation:XValidation:rule="!has(self.previousRule) || self.previousRule.stateEpoch != oldSelf.stateEpoch || (has(self.previousRule.calendar) ? has(oldSelf.calendar) && self.previousRule.calendar.unit == oldSelf.calendar.unit && (has(self.previousRule.calendar.timeZone) ? self.previousRule.calendar.timeZone : 'UTC') == (has(oldSelf.calendar.timeZone) ? oldSelf.calendar.timeZone : 'UTC') && (has(self.previousRule.calendar.weekStart) ? self.previousRule.calendar.weekStart : 'Monday') == (has(oldSelf.calendar.weekStart) ? oldSelf.calendar.weekStart : 'Monday') : !has(oldSelf.calendar))",fieldPath=".previousRule.calendar",message="differs from the rule that the meter has now: copy strategy and calendar from the spec before this edit"
// +kubebuilder:validation:XValidation:rule="!has(self.previousRule) || self.previousRule.stateEpoch != oldSelf.stateEpoch || (has(self.previousRule.eventTime) ? has(oldSelf.eventTime) && self.previousRule.eventTime.field == oldSelf.eventTime.field && self.previousRule.eventTime.format == oldSelf.eventTime.format && has(oldSelf.calendar) && (has(self.previousRule.eventTime.timeZone) ? self.previousRule.eventTime.timeZone : (has(oldSelf.calendar.timeZone) ? oldSelf.calendar.timeZone : 'UTC')) == (has(oldSelf.eventTime.timeZone) ? oldSelf.eventTime.timeZone : (has(oldSelf.calendar.timeZone) ? oldSelf.calendar.timeZone : 'UTC')) : !has(oldSelf.eventTime))",fieldPath=".previousRule.eventTime",message="differs from the rule that the meter has now: copy referenceTime and eventTime from the spec before this edit"
// +kubebuilder:validation:XValidation:rule="!has(self.previousRule) || self.previousRule.stateEpoch != oldSelf.stateEpoch || (self.previousRule.?input.?fallbacks.orValue([]).size() == oldSelf.?input.?fallbacks.orValue([]).size() && [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i, i >= oldSelf.?input.?fallbacks.orValue([]).size() || (self.previousRule.input.fallbacks[i].field == oldSelf.input.fallbacks[i].field && (has(self.previousRule.input.fallbacks[i].from) ? self.previousRule.input.fallbacks[i].from : '*') == (has(oldSelf.input.fallbacks[i].from) ? oldSelf.input.fallbacks[i].from : '*') && (has(self.previousRule.input.fallbacks[i].header) ? self.previousRule.input.fallbacks[i].header : '*') == (has(oldSelf.input.fallbacks[i].header) ? oldSelf.input.fallbacks[i].header : '*'))))",fieldPath=".previousRule.input",message="differs from the rule that the meter has now: copy input.fallbacks from the spec before this edit"
type DeduplicatorSpec struct {
	// Mode selects how the rule runs. Streaming runs a service that keeps its state on a
	// volume. Batch runs a Job over files, and its state ends with the run. The mode
	// cannot change.
	// +optional
	// +kubebuilder:default=Streaming
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change: create another Deduplicator for the other mode"
	Mode Mode `json:"mode,omitempty"`

	// Match selects the fields that make up a record's key. A record is a duplicate if an
	// earlier record in its window has the same key. If this is not set, all fields are
	// compared.
	// +optional
	Match *Match `json:"match,omitempty"`

	// ReferenceTime is the time that places a record in a window: when the record arrives
	// (ProcessingTime), or the timestamp that it carries (EventTime). EventTime requires
	// the strategy FixedCalendarWindow.
	// +optional
	// +kubebuilder:default=ProcessingTime
	ReferenceTime ReferenceTime `json:"referenceTime,omitempty"`

	// EventTime says how to read a record's timestamp. It is required if referenceTime is
	// EventTime, and not allowed otherwise.
	// +optional
	EventTime *EventTime `json:"eventTime,omitempty"`

	// Strategy is the kind of window within which a repeated key is a duplicate.
	// RollingDuration starts a timer when a key first arrives. FixedCalendarWindow uses
	// calendar hours, days, weeks or months.
	// +optional
	// +kubebuilder:default=RollingDuration
	Strategy Strategy `json:"strategy,omitempty"`

	// Rolling configures the window if the strategy is RollingDuration, and is not allowed
	// otherwise.
	// +optional
	Rolling *Rolling `json:"rolling,omitempty"`

	// Calendar configures the window if the strategy is FixedCalendarWindow. It is
	// required for that strategy, and not allowed otherwise.
	// +optional
	Calendar *Calendar `json:"calendar,omitempty"`

	// OnDuplicate says what happens to a duplicate. Discard keeps it out of the output.
	// Pass counts and reports it but also sends it to the output, so that you can try out
	// a rule without dropping anything. Defaults to Discard.
	// +optional
	OnDuplicate OnDuplicate `json:"onDuplicate,omitempty"`

	// AgeLimit rejects records whose timestamps are too old or too far ahead. They count
	// as invalid, and use up no key. If a rolling or event-time window keeps its keys for
	// at least maxAge plus maxAhead, no copy of an event is accepted, however late it
	// comes.
	// +optional
	AgeLimit *AgeLimit `json:"ageLimit,omitempty"`

	// Ledger counts records and sums their amounts, for each day, group and verdict. A
	// Kafka meter can have it only with streaming.http. A batch run writes it to
	// batch.ledger.
	// +optional
	Ledger *Ledger `json:"ledger,omitempty"`

	// Input says where the records and their fields are, for producers that send
	// CloudEvents, envelopes, or IDs outside the record. Plain records do not need it.
	// +optional
	Input *Input `json:"input,omitempty"`

	// CSV describes CSV input whose layout cannot be detected. Most inputs do not need it.
	// +optional
	CSV *CSV `json:"csv,omitempty"`

	// StateEpoch numbers the set of keys that a streaming meter remembers. Change it
	// whenever you change match.type, match.fields, match.ignoreFields, match.normalize,
	// referenceTime, "strategy", "calendar" or the Kafka consumer group, or add or remove
	// streaming.kafka without importKeys. Keys stored under another epoch are not
	// recognised, so duplicates of those records pass, unless you set previousRule. It must
	// be 0 in Batch mode.
	// +optional
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	StateEpoch int32 `json:"stateEpoch,omitempty"`

	// PreviousRule lets an HTTP meter change its key without passing duplicates. Set it in
	// the edit that raises stateEpoch, to the rule that the meter had until then. A record
	// is a duplicate if either rule remembers it. Remove it after the time in
	// status.previousKeysExpire.
	// +optional
	PreviousRule *PreviousRule `json:"previousRule,omitempty"`

	// Streaming holds the settings of Streaming mode.
	// +optional
	Streaming *Streaming `json:"streaming,omitempty"`

	// Batch holds the settings of Batch mode, and is required for that mode in a cluster.
	// "dedup run" can take its files from the command line instead.
	// +optional
	Batch *Batch `json:"batch,omitempty"`

	// Pod adjusts the pods that run the meter, in either mode. It has no effect outside a
	// cluster. "dedup validate" checks only the form of these fields. Errors that the API
	// server finds when the operator creates the workload appear in the status as
	// InvalidSpec.
	// +optional
	Pod *Pod `json:"pod,omitempty"`

	// CommonMetadata holds labels and annotations for every object that the operator creates
	// for this meter. That includes the pods, so a change restarts a streaming meter. A Job
	// keeps those that it was created with.
	// +optional
	CommonMetadata *CommonMetadata `json:"commonMetadata,omitempty"`

	// Suspend pauses the meter. A streaming meter stops its pods and keeps its state. A
	// batch meter finishes the run in progress and starts no other.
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
