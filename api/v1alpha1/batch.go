package v1alpha1

// Batch holds the settings of a run over files. A cluster needs input and
// output; "dedup run" can take its files from the command line instead.
//
// +kubebuilder:validation:XValidation:rule="has(self.claimName) || (self.output.contains('://') && (!has(self.errors) || self.errors.contains('://')) && self.input.all(p, p.contains('://')) && (!has(self.history) || self.history.all(p, p.contains('://'))))",fieldPath=".claimName",message="a cluster needs it unless every path is a bucket URL: write the name of the PersistentVolumeClaim that holds the files"
// +kubebuilder:validation:XValidation:rule="!has(self.errors) || self.errors != self.output",fieldPath=".errors",message="is also the output: write another path"
// +kubebuilder:validation:XValidation:rule="!(self.output in self.input)",fieldPath=".output",message="is also an input: write another path"
// +kubebuilder:validation:XValidation:rule="!has(self.errors) || !(self.errors in self.input)",fieldPath=".errors",message="is also an input: write another path"
// +kubebuilder:validation:XValidation:rule="!has(self.schedule) || self.output.contains('{date') || self.output.contains('{time}')",fieldPath=".output",message="would be overwritten by every run of the schedule: put {date}, {date-1} or {time} in it"
// +kubebuilder:validation:XValidation:rule="has(self.schedule) || !(self.output.contains('{date') || self.output.contains('{time}'))",fieldPath=".output",message="has a placeholder for the scheduled time: write batch.schedule, or the date itself"
// +kubebuilder:validation:XValidation:rule="has(self.schedule) || !has(self.scheduleTimeZone)",fieldPath=".scheduleTimeZone",message="has no effect without a schedule: remove it, or write batch.schedule"
// +kubebuilder:validation:XValidation:rule="has(self.schedule) || !has(self.rerun) || size(self.rerun) == 0",fieldPath=".rerun",message="has no effect without a schedule: remove it, and change batch.runID to run again"
type Batch struct {
	// ClaimName names the PersistentVolumeClaim that relative paths refer to. It
	// is required unless every path is a bucket URL.
	// +optional
	ClaimName ObjectName `json:"claimName,omitempty"`

	// Input lists paths, globs or bucket URLs, read in this order, a glob in name order. One
	// that matches nothing fails the run.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	Input []Path `json:"input,omitempty"`

	// History lists files that have been billed. They are read first and only remembered.
	// One that matches nothing is no fault, and the run's own output is left out.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	History []Path `json:"history,omitempty"`

	// Output is the file for the accepted records, in the input's format.
	// +required
	Output Path `json:"output,omitempty"`

	// Errors is the file for the records that are not accepted, as JSON lines.
	// +optional
	Errors Path `json:"errors,omitempty"`

	// Schedule is a cron expression such as "0 4 * * *". In paths, {date}, {date-N}
	// and {time} then stand for the scheduled time, as 2026-05-18 and 2026-05-18T0400.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|[-*?,/0-9A-Za-z]+( +[-*?,/0-9A-Za-z]+){4})$')",message="write five fields, from the minute to the day of the week, such as 0 4 * * *, or @daily; a zone goes in scheduleTimeZone"
	Schedule string `json:"schedule,omitempty"`

	// ScheduleTimeZone is the zone of the schedule and its placeholders. The default
	// is calendar.timeZone, or else UTC.
	// +optional
	ScheduleTimeZone TimeZone `json:"scheduleTimeZone,omitempty"`

	// Rerun lists past times of the schedule to run now, once each and oldest first,
	// whether they were missed, failed or succeeded.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=31
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a == b))",message="a time stands twice: write it once"
	Rerun []ScheduledTime `json:"rerun,omitempty"`

	// RunID is any text. Change it to run again or, beside a schedule, to repeat
	// the times in rerun.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	RunID string `json:"runID,omitempty"`

	// ArrivalTimeField holds the time at which each record was received, in ISO
	// 8601. The run then replays that timeline, expiry included.
	// +optional
	ArrivalTimeField FieldName `json:"arrivalTimeField,omitempty"`

	// MaxInvalidPercent fails the run when a larger share of its records is
	// invalid. By default it fails only when all are.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	MaxInvalidPercent *int32 `json:"maxInvalidPercent,omitempty"`
}

// Path is a file's path, or a URL such as s3://BUCKET/KEY. A name that ends in .gz or .zst
// is written compressed.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=1024
// +kubebuilder:validation:XValidation:rule="!self.contains('://') || self.matches('^(s3|gs|azblob)://[-_.a-zA-Z0-9]+/[^?]*[^?/]([?][a-zA-Z0-9_]+=.*)?$')",message="is not the URL of an object: write s3://, gs:// or azblob://, then BUCKET/KEY, and after a ? only options such as region=eu-central-1"
type Path string

// ScheduledTime is a time of a schedule on the clocks of its zone: 2026-05-18T04:00,
// or 2026-05-18 for the only one of that day.
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$')",message="write a date or a time of the schedule, in quotes, such as '2026-05-18' or '2026-05-18T04:00'"
type ScheduledTime string
