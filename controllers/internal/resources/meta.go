// Package resources builds the objects that run a Deduplicator. The builders are
// pure: they read neither the cluster nor a clock.
package resources

import (
	"strconv"
	"strings"

	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

// The labels by which the operator knows its objects. The meter's name is not in
// app.kubernetes.io/instance, because Argo CD prunes what carries that label.
const (
	LabelManagedBy = "app.kubernetes.io/managed-by"
	LabelMeter     = "dedup.metering.dev/deduplicator"
	// LabelComponent is a pod's mode, and LabelScheme says whether it speaks http or https.
	LabelComponent = "app.kubernetes.io/component"
	LabelScheme    = "dedup.metering.dev/scheme"

	// Manager is the value of LabelManagedBy, and the operator's field manager.
	Manager = "dedup-operator"
)

// Labels returns the labels of every object of d. It copies none of d's own, or
// a GitOps tool would treat the objects as its own and prune them.
func Labels(d *v1alpha1.Deduplicator) map[string]string {
	return map[string]string{
		"app.kubernetes.io/name": "dedup",
		LabelManagedBy:           Manager,
		LabelMeter:               d.Name,
	}
}

// PodName is the name of one of a streaming meter's pods.
func PodName(d *v1alpha1.Deduplicator, ordinal int) string {
	return d.Name + "-" + strconv.Itoa(ordinal)
}

// ClaimName is the name of the claim that holds that pod's state.
func ClaimName(d *v1alpha1.Deduplicator, ordinal int) string {
	if ordinal == 0 {
		return manifest.StateClaim(d)
	}
	return TemplateClaimName(d.Name, ordinal)
}

// TemplateClaimName is the name that the claim template of a meter's StatefulSet gives to a pod's claim.
func TemplateClaimName(meter string, ordinal int) string {
	return stateVolume + "-" + meter + "-" + strconv.Itoa(ordinal)
}

// ClaimOrdinal is the inverse of TemplateClaimName. It reports false for any other name.
func ClaimOrdinal(d *v1alpha1.Deduplicator, name string) (int, bool) {
	ordinal, err := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
	return ordinal, err == nil && name == TemplateClaimName(d.Name, ordinal)
}

// TokenSecretName is the name of the Secret that the operator generates.
func TokenSecretName(d *v1alpha1.Deduplicator) string { return d.Name + "-token" }

// ServedEpochName is the name of the served-epoch ConfigMap.
func ServedEpochName(d *v1alpha1.Deduplicator) string { return d.Name + "-state-epoch" }

// DisruptionBudgetName is not the meter's own name, which a user's budget is likely to have.
func DisruptionBudgetName(d *v1alpha1.Deduplicator) string { return d.Name + "-replicas" }

func ownerReference(d *v1alpha1.Deduplicator) *metav1ac.OwnerReferenceApplyConfiguration {
	return metav1ac.OwnerReference().
		WithAPIVersion(v1alpha1.GroupVersion.String()).
		WithKind(v1alpha1.Kind).
		WithName(d.Name).
		WithUID(d.UID).
		WithController(true).
		WithBlockOwnerDeletion(true)
}
