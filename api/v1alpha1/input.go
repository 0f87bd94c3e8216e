package v1alpha1

// Input says where the records and their fields are in what producers send. Changing it
// keeps a meter's state.
type Input struct {
	// CloudEvents reads a CloudEvent in binary mode, whose attributes are HTTP or Kafka
	// headers, as its structured JSON form. Both modes then give the same key, and the
	// event's body is the field "data". Other records are read as they are.
	// +optional
	CloudEvents bool `json:"cloudEvents,omitempty"`

	// RecordsIn is the member whose array holds the records, such as "events" for a
	// batch that is sent as one object. An object without that member is one record. It applies to files
	// and HTTP requests, so a Kafka meter can have it only if it accepts records over HTTP.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	RecordsIn string `json:"recordsIn,omitempty"`

	// Fallbacks say where to find a match field or a timestamp that is absent, null or
	// empty in a record. They are tried in order, and the first value that is found
	// compares as if it had been in the record.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Fallbacks []Fallback `json:"fallbacks,omitempty"`
}

// Fallback is another place to look for a field. Set exactly one of "from", "header" and
// messageKey.
//
// +kubebuilder:validation:XValidation:rule="(has(self.from) ? 1 : 0) + (has(self.header) ? 1 : 0) + (has(self.messageKey) && self.messageKey ? 1 : 0) == 1",message="needs one place to look: write exactly one of from, header and messageKey"
// +kubebuilder:validation:XValidation:rule="!has(self.from) || self.from != self.field",fieldPath=".from",message="is the field itself: write the other name that records use"
type Fallback struct {
	// Field is the field that may be missing. It must be in match.fields, or be
	// eventTime.field, ageLimit.field or batch.arrivalTimeField.
	// +required
	Field FieldName `json:"field,omitempty"`

	// From is another field or column of the record.
	// +optional
	From FieldName `json:"from,omitempty"`

	// Header is the name of an HTTP or Kafka header, in any letter case. Its value is text.
	// An HTTP header serves only a request that holds one record.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^[-_.a-zA-Z0-9]+$')",message="write a header's name, using letters, digits, dots, hyphens and underscores"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^(?i)(authorization|proxy-authorization|cookie)$')",message="holds credentials, which would be stored with the record: write another header"
	Header string `json:"header,omitempty"`

	// MessageKey uses the key of the Kafka message.
	// +optional
	MessageKey bool `json:"messageKey,omitempty"`
}
