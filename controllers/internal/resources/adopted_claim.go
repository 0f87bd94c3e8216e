package resources

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// adoptedVolume is the pod's volume for an adopted claim. It cannot be stateVolume: a
// StatefulSet from before the adoption keeps its claim template, which overrides that name.
const adoptedVolume = "dedup-state"

// HasAdoptedClaim reports whether d keeps its state on a claim that no claim template would name.
func HasAdoptedClaim(d *v1alpha1.Deduplicator) bool {
	return ClaimName(d, 0) != TemplateClaimName(d.Name, 0)
}

func stateVolumeName(d *v1alpha1.Deduplicator) string {
	if HasAdoptedClaim(d) {
		return adoptedVolume
	}
	return stateVolume
}

func withAdoptedClaim(d *v1alpha1.Deduplicator, pod corev1.PodSpec) corev1.PodSpec {
	if HasAdoptedClaim(d) {
		pod.Volumes = append(pod.Volumes, claimVolume(adoptedVolume, Storage(d).ClaimName))
	}
	return pod
}

// MountedClaim returns the claim on which set's first pod keeps its state.
func MountedClaim(set *appsv1.StatefulSet) string {
	for _, v := range set.Spec.Template.Spec.Volumes {
		if v.Name == adoptedVolume && v.PersistentVolumeClaim != nil {
			return v.PersistentVolumeClaim.ClaimName
		}
	}
	return TemplateClaimName(set.Name, 0)
}

// OnClaimOf returns a copy of d that keeps its state on the claim that set mounts.
func OnClaimOf(d *v1alpha1.Deduplicator, set *appsv1.StatefulSet) *v1alpha1.Deduplicator {
	if MountedClaim(set) == ClaimName(d, 0) {
		return d
	}
	d = d.DeepCopy()
	d.Spec.Streaming = cmp.Or(d.Spec.Streaming, &v1alpha1.Streaming{})
	d.Spec.Streaming.Storage = cmp.Or(d.Spec.Streaming.Storage, &v1alpha1.Storage{})
	d.Spec.Streaming.Storage.ClaimName = v1alpha1.ObjectName(MountedClaim(set))
	return d
}

// HasVolumeOf reports whether one of pod's volumes is that claim, mounted or not.
func HasVolumeOf(pod *corev1.PodSpec, claim string) bool {
	return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}
