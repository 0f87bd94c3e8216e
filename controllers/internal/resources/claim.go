package resources

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// Storage returns d's storage settings, with the default size filled in.
func Storage(d *v1alpha1.Deduplicator) v1alpha1.Storage {
	var storage v1alpha1.Storage
	if s := d.Spec.Streaming; s != nil && s.Storage != nil {
		storage = *s.Storage
	}
	if storage.Size == nil {
		storage.Size = new(resource.MustParse("10Gi"))
	}
	return storage
}

// Claim holds a streaming meter's state. It has no owner, since it may outlive d.
func Claim(d *v1alpha1.Deduplicator) *corev1ac.PersistentVolumeClaimApplyConfiguration {
	storage := Storage(d)
	spec := corev1ac.PersistentVolumeClaimSpec().
		WithAccessModes(corev1.ReadWriteOnce).
		WithResources(corev1ac.VolumeResourceRequirements().
			WithRequests(corev1.ResourceList{corev1.ResourceStorage: *storage.Size}))
	spec.StorageClassName = storage.StorageClassName

	return corev1ac.PersistentVolumeClaim(ClaimName(d), d.Namespace).WithLabels(Labels(d)).WithSpec(spec)
}
