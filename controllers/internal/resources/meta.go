// Package resources builds the objects that run a Deduplicator. The builders are
// pure: they read neither the cluster nor a clock.
package resources

import (
	"crypto/sha256"
	"fmt"

	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// The labels by which the operator knows its objects. The meter's name is not in
// app.kubernetes.io/instance, because Argo CD prunes what carries that label.
const (
	LabelManagedBy = "app.kubernetes.io/managed-by"
	LabelMeter     = "dedup.metering.dev/deduplicator"

	// Manager is the value of LabelManagedBy, and the operator's field manager.
	Manager = "dedup-operator"
)

// Labels returns the labels of every object of d. It copies none of d's own, or
// a GitOps tool would take the objects for its own and prune them.
func Labels(d *v1alpha1.Deduplicator) map[string]string {
	return map[string]string{
		"app.kubernetes.io/name": "dedup",
		LabelManagedBy:           Manager,
		LabelMeter:               d.Name,
	}
}

// PodName is the name of a streaming meter's pod.
func PodName(d *v1alpha1.Deduplicator) string { return d.Name + "-0" }

// ClaimName is the name under which the StatefulSet looks for its pod's claim.
func ClaimName(d *v1alpha1.Deduplicator) string { return stateVolume + "-" + PodName(d) }

// TokenSecretName is the name of the Secret that the operator generates.
func TokenSecretName(d *v1alpha1.Deduplicator) string { return d.Name + "-token" }

// JobName identifies the run that d asks for, given its rule's canonical text.
// Whatever changes these names makes finished runs start again on an upgrade.
func JobName(d *v1alpha1.Deduplicator, rule string) string {
	b := d.Spec.Batch
	// What a plain %q escapes changes with the Unicode version.
	identity := fmt.Appendf(nil, "%+q %+q %+q %+q %+q %+q %+q",
		rule, b.ClaimName, b.Input, b.Output, b.Errors, b.RunID, b.ArrivalTimeField)
	if b.MaxInvalidPercent != nil {
		identity = fmt.Appendf(identity, " maxInvalidPercent=%d", *b.MaxInvalidPercent)
	}
	// Ten digits fill the 63 characters that a Job's name may have.
	return fmt.Sprintf("%s-%.5x", d.Name, sha256.Sum256(identity))
}

func ownerReference(d *v1alpha1.Deduplicator) *metav1ac.OwnerReferenceApplyConfiguration {
	return metav1ac.OwnerReference().
		WithAPIVersion(v1alpha1.GroupVersion.String()).
		WithKind(v1alpha1.Kind).
		WithName(d.Name).
		WithUID(d.UID).
		WithController(true).
		WithBlockOwnerDeletion(true)
}
