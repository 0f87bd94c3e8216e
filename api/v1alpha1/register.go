// Package v1alpha1 holds the Deduplicator resource, which declares how one
// meter's duplicate usage records are recognised and where the engine runs.
//
// The API server enforces the CEL rules written here. Package
// [metering.dev/dedup/engine/manifest] enforces the same rules without a cluster.
//
// +kubebuilder:object:generate=true
// +groupName=dedup.metering.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is the resource's kind.
const Kind = "Deduplicator"

// GroupVersion is the resource's API group and version.
var GroupVersion = schema.GroupVersion{Group: "dedup.metering.dev", Version: "v1alpha1"}

// AddToScheme registers the resource's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Deduplicator{}, &DeduplicatorList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
