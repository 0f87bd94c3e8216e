package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// Streaming holds the settings of a meter that runs as a service.
type Streaming struct {
	// Storage is the volume that holds the remembered keys.
	// +optional
	Storage *Storage `json:"storage,omitempty"`

	// HTTP holds the settings of the meter's API.
	// +optional
	HTTP *HTTP `json:"http,omitempty"`
}

// Storage is the volume that holds the remembered keys.
type Storage struct {
	// Size is the capacity to claim. The default is 10Gi. It can grow where the
	// storage class allows that, and cannot shrink.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self > 0 : isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))",message="write a size above zero, such as 10Gi"
	Size *resource.Quantity `json:"size,omitempty"`

	// StorageClassName is the claim's class. The default is the cluster's. It
	// cannot change once the claim exists.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$`
	StorageClassName *string `json:"storageClassName,omitempty"`

	// WhenDeleted says whether the claim and the generated token outlive the
	// Deduplicator (Retain, the default) or go with it (Delete).
	// +optional
	WhenDeleted WhenDeleted `json:"whenDeleted,omitempty"`
}

// HTTP holds the settings of a meter's API.
type HTTP struct {
	// TokenSecretName names a Secret whose key "token" is the bearer token. By
	// default the operator makes one, named after the Deduplicator with "-token".
	// +optional
	TokenSecretName ObjectName `json:"tokenSecretName,omitempty"`
}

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
