package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DeduplicatorStatus is what the operator last saw.
type DeduplicatorStatus struct {
	// ObservedGeneration is the generation that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions always hold Ready, and Reconciling or Stalled only while true.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Window is the rule's window in short, such as "30d" or "Day Europe/Berlin".
	// +optional
	Window string `json:"window,omitempty"`
}
