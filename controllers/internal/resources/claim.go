package resources

import (
	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

// Storage returns d's storage settings, with the default size filled in.
func Storage(d *v1alpha1.Deduplicator) v1alpha1.Storage { return manifest.StorageOf(d.Spec) }

// OwnsState reports whether d's claims and generated token are deleted with it.
func OwnsState(d *v1alpha1.Deduplicator) bool {
	return Storage(d).WhenDeleted == v1alpha1.WhenDeletedDelete
}

// Claim holds the state of one of a streaming meter's pods.
func Claim(d *v1alpha1.Deduplicator, ordinal int) *corev1ac.PersistentVolumeClaimApplyConfiguration {
	claim := claimTemplate(d).WithName(ClaimName(d, ordinal)).WithNamespace(d.Namespace)
	claim.WithLabels(objectLabels(d)).WithAnnotations(trackedAnnotations(d))
	if OwnsState(d) {
		claim.WithOwnerReferences(ownerReference(d))
	}
	return claim
}

// claimTemplate has no owner, because a StatefulSet's templates cannot change.
func claimTemplate(d *v1alpha1.Deduplicator) *corev1ac.PersistentVolumeClaimApplyConfiguration {
	storage := Storage(d)
	spec := corev1ac.PersistentVolumeClaimSpec().
		WithAccessModes(corev1.ReadWriteOnce).
		WithResources(corev1ac.VolumeResourceRequirements().
			WithRequests(corev1.ResourceList{corev1.ResourceStorage: *storage.Size}))
	spec.StorageClassName = storage.StorageClassName

	claim := corev1ac.PersistentVolumeClaim(stateVolume, "").WithLabels(Labels(d)).WithSpec(spec)
	claim.Namespace = nil
	return claim
}

func claimVolume(name string, claim v1alpha1.ObjectName) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: string(claim)},
	}}
}
