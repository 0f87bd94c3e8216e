package resources

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	policyv1ac "k8s.io/client-go/applyconfigurations/policy/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// DisruptionBudget makes node drains take one of a meter's replicas at a time.
func DisruptionBudget(d *v1alpha1.Deduplicator) *policyv1ac.PodDisruptionBudgetApplyConfiguration {
	return policyv1ac.PodDisruptionBudget(DisruptionBudgetName(d), d.Namespace).
		WithLabels(objectLabels(d)).
		WithAnnotations(objectAnnotations(d)).
		WithOwnerReferences(ownerReference(d)).
		WithSpec(policyv1ac.PodDisruptionBudgetSpec().
			WithSelector(metav1ac.LabelSelector().WithMatchLabels(PodLabels(d))).
			WithMaxUnavailable(intstr.FromInt32(1)).
			// Otherwise a meter that cannot start would block every drain.
			WithUnhealthyPodEvictionPolicy(policyv1.AlwaysAllow))
}
