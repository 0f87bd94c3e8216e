package v1alpha1

// Match says which records count as the same.
//
// +kubebuilder:validation:XValidation:rule="self.?type.orValue('AllFields') == 'AllFields' || (has(self.fields) && size(self.fields) > 0)",fieldPath=".fields",message="SpecificFields needs at least one: write fields: [id]"
// +kubebuilder:validation:XValidation:rule="self.?type.orValue('AllFields') == 'SpecificFields' || !has(self.fields) || size(self.fields) == 0",fieldPath=".fields",message="has no effect under AllFields: remove it, or write type: SpecificFields"
// +kubebuilder:validation:XValidation:rule="self.?type.orValue('AllFields') == 'SpecificFields' || !has(self.onMissingField)",fieldPath=".onMissingField",message="has no effect under AllFields: remove it, or write type: SpecificFields"
// +kubebuilder:validation:XValidation:rule="self.?type.orValue('AllFields') == 'AllFields' || !has(self.ignoreFields) || size(self.ignoreFields) == 0",fieldPath=".ignoreFields",message="has no effect under SpecificFields: remove it, or write type: AllFields"
type Match struct {
	// Type is AllFields (the default) or SpecificFields.
	// +optional
	Type MatchType `json:"type,omitempty"`

	// Fields are the fields that SpecificFields compares, in any order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a == b))",message="a field stands twice: write it once"
	Fields []FieldName `json:"fields,omitempty"`

	// OnMissingField says what SpecificFields does with a record in which a field
	// is absent, null or empty: Error (the default) sends it to the error output,
	// Accept passes it on and remembers nothing, Compare treats those as values.
	// +optional
	OnMissingField OnMissingField `json:"onMissingField,omitempty"`

	// IgnoreFields are the fields that AllFields leaves out.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a == b))",message="a field stands twice: write it once"
	IgnoreFields []FieldName `json:"ignoreFields,omitempty"`
}

// EventTime says how to read a record's timestamp.
type EventTime struct {
	// Field holds the timestamp.
	// +required
	Field FieldName `json:"field,omitempty"`

	// Format is ISO8601, epoch_s, epoch_ms, epoch_us, epoch_ns, or a Java-style
	// pattern such as yyyy-MM-dd HH:mm:ss.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule=`self.matches("^(ISO8601|epoch_(s|ms|us|ns)|([^A-Za-z']|[yYuMdDHhmsSaEXxZz]|'[^']*')*)$")`,message="write ISO8601, epoch_s, epoch_ms, epoch_us, epoch_ns, or a pattern of the letters y u M d D H h m s S a E X x Z z with any other letter in single quotes, such as yyyy-MM-dd'T'HH:mm:ss"
	// +kubebuilder:validation:XValidation:rule=`!self.matches("^([^']|'[^']*')*Y")`,message="YYYY is the year of the week, which is wrong around New Year: write yyyy"
	// +kubebuilder:validation:XValidation:rule=`!self.matches("^([^']|'[^']*')*D") || !self.matches("^([^']|'[^']*')*M")`,message="DD is the day of the year: write dd beside a month"
	// +kubebuilder:validation:XValidation:rule=`self == "ISO8601" || self.startsWith("epoch_") || self.matches("^([^']|'[^']*')*h") == self.matches("^([^']|'[^']*')*a")`,message="hh is the hour from 1 to 12 and a is AM or PM, so each needs the other: write HH, or hh with a"
	// +kubebuilder:validation:XValidation:rule=`self == "ISO8601" || self.startsWith("epoch_") || self.matches("^([^']|'[^']*')*[yYu]")`,message="has no year: add yyyy"
	Format string `json:"format,omitempty"`

	// TimeZone is the zone of timestamps that have no offset. The default is
	// calendar.timeZone.
	// +optional
	TimeZone TimeZone `json:"timeZone,omitempty"`

	// Retention is how long a key is remembered after its first arrival: 60d by
	// default, and never less than the calendar unit.
	// +optional
	Retention Duration `json:"retention,omitempty"`
}

// Rolling is a window that opens when a key first arrives.
type Rolling struct {
	// Duration is how long a key is remembered. The default is 30d.
	// +optional
	Duration Duration `json:"duration,omitempty"`

	// ResetOnDuplicate makes each duplicate restart the timer.
	// +optional
	ResetOnDuplicate bool `json:"resetOnDuplicate,omitempty"`
}

// Calendar is a window that follows a local calendar.
//
// +structType=atomic
// +kubebuilder:validation:XValidation:rule="!has(self.weekStart) || self.unit == 'Week'",fieldPath=".weekStart",message="has no effect unless the unit is Week: remove it, or write unit: Week"
type Calendar struct {
	// Unit is Hour, Day, Week or Month.
	// +required
	Unit CalendarUnit `json:"unit,omitempty"`

	// TimeZone is the zone whose clocks set the boundaries. The default is UTC.
	// +optional
	TimeZone TimeZone `json:"timeZone,omitempty"`

	// WeekStart is the first day of a Week. The default is Monday.
	// +optional
	WeekStart Weekday `json:"weekStart,omitempty"`
}

// FieldName is a CSV column, a dotted path such as data.id, or a JSON Pointer
// such as /items/0/id.
// +kubebuilder:validation:MaxLength=256
// +kubebuilder:validation:XValidation:rule="self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')",message="write a name such as id, a path such as data.id, or a JSON Pointer such as /items/0/id, in which ~ is ~0 and / is ~1"
type FieldName string

// Duration is a span such as 90s, 12h, 30d or 1d12h. A day is 24 hours.
// +kubebuilder:validation:MaxLength=28
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') && self.matches('[1-9]')",message="write a duration above zero in whole days, hours, minutes and seconds, such as 90s, 12h, 30d or 1d12h"
type Duration string

// TimeZone is an IANA name such as Europe/Berlin, or UTC.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Z][-+/_A-Za-z0-9]*$') && self != 'Local' && timestamp(0).getHours(self) >= 0",message="write an IANA time zone such as Europe/Berlin, or UTC"
type TimeZone string

// MatchType says whether whole records or some of their fields are compared.
// +kubebuilder:validation:Enum=AllFields;SpecificFields
type MatchType string

// The match types.
const (
	MatchAllFields      MatchType = "AllFields"
	MatchSpecificFields MatchType = "SpecificFields"
)

// OnMissingField is the fate of a record that lacks a match field.
// +kubebuilder:validation:Enum=Error;Accept;Compare
type OnMissingField string

// The fates of a record that lacks a match field.
const (
	OnMissingFieldError   OnMissingField = "Error"
	OnMissingFieldAccept  OnMissingField = "Accept"
	OnMissingFieldCompare OnMissingField = "Compare"
)

// ReferenceTime is the time that places a record in a window.
// +kubebuilder:validation:Enum=ProcessingTime;EventTime
type ReferenceTime string

// The reference times.
const (
	ReferenceProcessingTime ReferenceTime = "ProcessingTime"
	ReferenceEventTime      ReferenceTime = "EventTime"
)

// Strategy is a kind of window.
// +kubebuilder:validation:Enum=RollingDuration;FixedCalendarWindow
type Strategy string

// The strategies.
const (
	StrategyRollingDuration     Strategy = "RollingDuration"
	StrategyFixedCalendarWindow Strategy = "FixedCalendarWindow"
)

// CalendarUnit is the length of a calendar window.
// +kubebuilder:validation:Enum=Hour;Day;Week;Month
type CalendarUnit string

// The calendar units.
const (
	UnitHour  CalendarUnit = "Hour"
	UnitDay   CalendarUnit = "Day"
	UnitWeek  CalendarUnit = "Week"
	UnitMonth CalendarUnit = "Month"
)

// Weekday is a day's English name.
// +kubebuilder:validation:Enum=Monday;Tuesday;Wednesday;Thursday;Friday;Saturday;Sunday
type Weekday string

// OnDuplicate is the fate of a duplicate.
// +kubebuilder:validation:Enum=Discard;Pass
type OnDuplicate string

// The fates of a duplicate.
const (
	OnDuplicateDiscard OnDuplicate = "Discard"
	OnDuplicatePass    OnDuplicate = "Pass"
)
