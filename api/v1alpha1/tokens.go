package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TokenStatus says whether a token can be used yet, and whether it is still in use.
type TokenStatus struct {
	// Name is the token's key in its Secret, such as "send.checkout" or "adminToken".
	// +required
	Name string `json:"name,omitempty"`

	// State is Active once every pod accepts a token of this name, and Pending until then
	// or while a pod cannot be asked. Revoking means that the token is no longer valid in
	// the Secret, but that a pod may still accept it.
	// +required
	State TokenState `json:"state,omitempty"`

	// LastUsedTime is when a request last presented the token, rounded down to the minute.
	// It is absent if the operator has seen no use.
	// +optional
	LastUsedTime *metav1.Time `json:"lastUsedTime,omitempty"`
}

// TokenState says how far a change to a token has reached the pods.
// +kubebuilder:validation:Enum=Pending;Active;Revoking
type TokenState string

// The states of a token.
const (
	TokenPending  TokenState = "Pending"
	TokenActive   TokenState = "Active"
	TokenRevoking TokenState = "Revoking"
)
