package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Backup says where and how often an HTTP meter uploads a snapshot of its state.
type Backup struct {
	// URL is the folder for the snapshots, such as s3://backups/api-calls. Give each meter
	// its own. The credentials come from pod.envFrom or pod.serviceAccountName.
	// +required
	URL SnapshotURL `json:"url,omitempty"`

	// Interval is the time from one snapshot to the next. Defaults to 1h.
	// +optional
	Interval Duration `json:"interval,omitempty"`

	// Retention is the age at which a snapshot is deleted. The latest one is never deleted.
	// Defaults to 14d.
	// +optional
	Retention Duration `json:"retention,omitempty"`
}

// SnapshotURL names a folder or a snapshot in a bucket: s3://, gs:// or azblob://, and then
// BUCKET/PATH. Options may follow, such as ?region=eu-central-1.
// +kubebuilder:validation:MaxLength=900
// +kubebuilder:validation:XValidation:rule="self.matches('^(s3|gs|azblob)://[-_.a-zA-Z0-9]+(/[^?/*[]+)+/?([?][a-zA-Z0-9_]+=.*)?$')",message="write s3://, gs:// or azblob:// and then BUCKET/PATH with no wildcard, such as s3://backups/api-calls; a ? may only start options, such as ?region=eu-central-1"
type SnapshotURL string

// BackupStatus describes an HTTP meter's backups.
type BackupStatus struct {
	// LastSuccessTime is when the latest snapshot that the meter has uploaded was taken.
	// +required
	LastSuccessTime metav1.Time `json:"lastSuccessTime,omitzero"`
}

// RestoreStatus describes the restore that an HTTP meter's state comes from.
type RestoreStatus struct {
	// CompletionTime is when the snapshot was restored.
	// +required
	CompletionTime metav1.Time `json:"completionTime,omitzero"`

	// SnapshotTime is when the snapshot was taken. The restore brought back the keys that
	// were accepted up to then. It is absent if the snapshot does not record its time.
	// +optional
	SnapshotTime *metav1.Time `json:"snapshotTime,omitempty"`
}
