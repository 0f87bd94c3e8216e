package v1alpha1

// Batch holds the settings of a run over files. A cluster needs claimName, input
// and output; "dedup run" can take its files from the command line instead.
//
// +kubebuilder:validation:XValidation:rule="!has(self.errors) || self.errors != self.output",fieldPath=".errors",message="is also the output: write another path"
// +kubebuilder:validation:XValidation:rule="!(self.output in self.input)",fieldPath=".output",message="is also an input: write another path"
// +kubebuilder:validation:XValidation:rule="!has(self.errors) || !(self.errors in self.input)",fieldPath=".errors",message="is also an input: write another path"
type Batch struct {
	// ClaimName names the PersistentVolumeClaim that relative paths refer to.
	// +required
	ClaimName ObjectName `json:"claimName,omitempty"`

	// Input lists paths or globs, read in this order, a glob in name order. One
	// that matches nothing fails the run.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	Input []Path `json:"input,omitempty"`

	// Output is the file for the accepted records, in the input's format.
	// +required
	Output Path `json:"output,omitempty"`

	// Errors is the file for the records that are not accepted, as JSON lines.
	// +optional
	Errors Path `json:"errors,omitempty"`

	// RunID is any text. Change it to run again.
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

// Path is a file's path. A name that ends in .gz is written with gzip.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=1024
// +kubebuilder:validation:XValidation:rule="!self.contains('://')",message="is a URL: write a path on the claim"
type Path string
