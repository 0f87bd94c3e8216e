package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// Streaming holds the settings of a meter that runs as a service.
//
// +kubebuilder:validation:XValidation:rule="has(self.kafka) || self.replicas <= 1",fieldPath=".replicas",message="an HTTP meter is one pod, since a second would not know its keys: write 1, or add kafka"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.http)",fieldPath=".http",message="has no effect beside kafka, which takes its place: remove one of the two"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.meter)",fieldPath=".meter",message="has no API to call beside kafka: remove it, and run those containers as a workload of their own"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.storage) || !has(self.storage.restore)",fieldPath=".storage.restore",message="has no effect beside kafka, whose changelog rebuilds the state: remove it"
type Streaming struct {
	// Storage is the volume that holds the remembered keys.
	// +optional
	Storage *Storage `json:"storage,omitempty"`

	// HTTP holds the settings of the meter's API.
	// +optional
	HTTP *HTTP `json:"http,omitempty"`

	// Meter runs the user's containers in the pod, with the engine as their sidecar.
	// +optional
	Meter *Meter `json:"meter,omitempty"`

	// Kafka takes the place of HTTP: records come from a topic and go to others.
	// +optional
	Kafka *Kafka `json:"kafka,omitempty"`

	// Replicas is the number of pods. More than 1 need Kafka, and 0 pauses the meter as
	// suspend does.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=256
	Replicas *int32 `json:"replicas,omitempty"`
}

// Storage is the volume that holds the remembered keys.
type Storage struct {
	// Size is the capacity to claim. The default is 10Gi. It can grow where the
	// storage class allows that, and cannot shrink.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self > 0 && self <= 1152921504606846976 : self.matches('^[+.0-9]{1,24}([KMGTPE]i|[numkMGTPE])?$') && isQuantity(self) && quantity(self).isGreaterThan(quantity('0')) && !quantity(self).isGreaterThan(quantity('1Ei'))",message="write a size above zero and up to 1Ei, with no exponent, such as 10Gi"
	Size *resource.Quantity `json:"size,omitempty"`

	// StorageClassName is the claim's class. The default is the cluster's. It
	// cannot change once the claim has one.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$`
	StorageClassName *string `json:"storageClassName,omitempty"`

	// WhenDeleted says whether the claim and the generated token outlive the
	// Deduplicator (Retain, the default) or go with it (Delete).
	// +optional
	WhenDeleted WhenDeleted `json:"whenDeleted,omitempty"`

	// Restore makes a snapshot the meter's state, once. Remove it when the meter is
	// Ready, since the pod holds the snapshot's claim for as long as it stands.
	// +optional
	Restore *Restore `json:"restore,omitempty"`
}

// Restore names a snapshot to start from. Its claimName, path and restoreID identify
// it, and a restore that has been made is not made again.
type Restore struct {
	// ClaimName names the PersistentVolumeClaim that holds the snapshot.
	// +required
	ClaimName ObjectName `json:"claimName,omitempty"`

	// Path is the snapshot's path on that claim. It may be compressed with gzip.
	// +required
	// +kubebuilder:validation:XValidation:rule="!self.contains('://')",message="is a URL: write a path on the claim"
	Path Path `json:"path,omitempty"`

	// Replace lets the snapshot replace state that is there, which is then kept on
	// the volume under another name.
	// +optional
	Replace bool `json:"replace,omitempty"`

	// Undelivered is the fate of the records that were waiting for delivery when the
	// snapshot was taken, and may have been delivered since: Hold (the default), which
	// holds up all delivery until this is changed, Send or Drop.
	// +optional
	Undelivered Undelivered `json:"undelivered,omitempty"`

	// RestoreID is any text. Change it to restore from the same path again.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	RestoreID string `json:"restoreID,omitempty"`
}

// Undelivered is the fate of a restored snapshot's undelivered records.
// +kubebuilder:validation:Enum=Hold;Send;Drop
type Undelivered string

// The fates of a restored snapshot's undelivered records.
const (
	UndeliveredHold Undelivered = "Hold"
	UndeliveredSend Undelivered = "Send"
	UndeliveredDrop Undelivered = "Drop"
)

// HTTP holds the settings of a meter's API.
type HTTP struct {
	// TokenSecretName names a Secret whose key "token" is the senders' bearer token,
	// and whose key "adminToken", if it has one, opens the admin routes. By default
	// the operator makes one, named after the Deduplicator with "-token".
	// +optional
	TokenSecretName ObjectName `json:"tokenSecretName,omitempty"`

	// TLSSecretName names a Secret with the keys "tls.crt" and "tls.key". The API
	// then speaks HTTPS only.
	// +optional
	TLSSecretName ObjectName `json:"tlsSecretName,omitempty"`

	// ErrorRetention is how long the error output is kept. The default is 7d.
	// +optional
	ErrorRetention Duration `json:"errorRetention,omitempty"`

	// Output is where accepted records are delivered. Without it, senders forward
	// them themselves.
	// +optional
	Output *Output `json:"output,omitempty"`
}

// Output is an HTTP receiver of accepted records.
//
// +kubebuilder:validation:XValidation:rule="!has(self.wrapIn) || self.?format.orValue('NDJSON') == 'Array'",fieldPath=".wrapIn",message="has no effect unless the format is Array: remove it, or write format: Array"
// +kubebuilder:validation:XValidation:rule="!has(self.maxRecords) || self.?format.orValue('NDJSON') != 'Object'",fieldPath=".maxRecords",message="has no effect under Object, which is one record a request: remove it, or write format: Array"
type Output struct {
	// URL is where records are posted. Credentials belong in the headers' Secret.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@ :][^/?#@ ]*([/?][^# ]*)?$') && isURL(self)",message="write an http:// or https:// address with no user, password, space or fragment; credentials go in headersSecretName"
	URL string `json:"url,omitempty"`

	// HeadersSecretName names a Secret, each of whose keys is sent as a header.
	// +optional
	HeadersSecretName ObjectName `json:"headersSecretName,omitempty"`

	// Format is the body's shape: NDJSON (the default), Array, or one Object.
	// +optional
	Format OutputFormat `json:"format,omitempty"`

	// WrapIn puts an Array into an object, as the member of this name.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	WrapIn string `json:"wrapIn,omitempty"`

	// MaxRecords is the most records in one request. The default is 1000.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	MaxRecords *int32 `json:"maxRecords,omitempty"`
}

// OutputFormat is the shape of a delivery's body.
// +kubebuilder:validation:Enum=NDJSON;Array;Object
type OutputFormat string

// The shapes of a delivery's body.
const (
	OutputNDJSON OutputFormat = "NDJSON"
	OutputArray  OutputFormat = "Array"
	OutputObject OutputFormat = "Object"
)

// WhenDeleted is the fate of a meter's state when its Deduplicator is deleted.
// +kubebuilder:validation:Enum=Retain;Delete
type WhenDeleted string

// The fates of a meter's state.
const (
	WhenDeletedRetain WhenDeleted = "Retain"
	WhenDeletedDelete WhenDeleted = "Delete"
)

// ObjectName names an object in the Deduplicator's namespace.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
type ObjectName string
