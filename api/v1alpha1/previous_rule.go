package v1alpha1

// PreviousRule is the rule that a meter had before its key changed, written as it was in
// the spec.
//
// +structType=atomic
// +kubebuilder:validation:XValidation:rule="(self.referenceTime == 'EventTime') == has(self.eventTime)",fieldPath=".eventTime",message="belongs with referenceTime: EventTime: copy both from the earlier spec"
// +kubebuilder:validation:XValidation:rule="(self.strategy == 'FixedCalendarWindow') == has(self.calendar)",fieldPath=".calendar",message="belongs with strategy: FixedCalendarWindow: copy both from the earlier spec"
type PreviousRule struct {
	// StateEpoch is the earlier spec.stateEpoch.
	// +optional
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	StateEpoch int32 `json:"stateEpoch,omitempty"`

	// Match is the earlier spec.match. Its conflictFields may be left out.
	// +optional
	Match *Match `json:"match,omitempty"`

	// ReferenceTime is the earlier spec.referenceTime.
	// +optional
	// +kubebuilder:default=ProcessingTime
	ReferenceTime ReferenceTime `json:"referenceTime,omitempty"`

	// EventTime is the earlier spec.eventTime. Its retention may be left out.
	// +optional
	EventTime *EventTime `json:"eventTime,omitempty"`

	// Strategy is the earlier spec.strategy.
	// +optional
	// +kubebuilder:default=RollingDuration
	Strategy Strategy `json:"strategy,omitempty"`

	// Rolling is the earlier spec.rolling. It may be left out, because each stored key has
	// its own expiry.
	// +optional
	Rolling *Rolling `json:"rolling,omitempty"`

	// Calendar is the earlier spec.calendar.
	// +optional
	Calendar *Calendar `json:"calendar,omitempty"`

	// Input is the earlier spec.input. Only its fallbacks are needed: a request is split
	// into records once, by the current settings.
	// +optional
	Input *Input `json:"input,omitempty"`
}
