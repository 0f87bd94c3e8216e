package resources

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// LabelUpgrading marks the StatefulSet of a meter that was ready when the operator changed its
// image, until it is ready again. The value is the time of the change, in Unix seconds, or UpgradeFailed.
const LabelUpgrading = "dedup.metering.dev/upgrading"

// UpgradeFailed is the value of that label once the meter has failed to come back.
const UpgradeFailed = "failed"

// AnnotationUpgradedTo replaces that label once the meter is ready again, and names the image.
const AnnotationUpgradedTo = "dedup.metering.dev/upgraded-to"

// PinnedImage returns the image that d's spec names, or "" if it follows the operator's.
func PinnedImage(d *v1alpha1.Deduplicator) string { return podSettings(d).Image }

// ImageOf returns the engine's image in a pod template, which may be nil.
func ImageOf(template *corev1.PodTemplateSpec) Image {
	for _, c := range engineContainers(template) {
		if c.Name == Container {
			return Image{c.Image, c.ImagePullPolicy}
		}
	}
	return Image{}
}

// EngineTemplate returns a pod template with every flag and manifest field that d gives its engine.
func EngineTemplate(d *v1alpha1.Deduplicator, image Image) (*corev1.PodTemplateSpec, error) {
	if d.Spec.Mode != v1alpha1.ModeBatch {
		template, err := streamingTemplate(d, image)
		if err != nil {
			return nil, err
		}
		return Convert[corev1.PodTemplateSpec](template)
	}
	// Runs differ only in flags that every release has.
	job, err := jobSpec(d, batchContainer(d, image, markerKey(nil)))
	if err != nil {
		return nil, err
	}
	return Convert[corev1.PodTemplateSpec](job.Template)
}

// engineContainers leaves out the user's containers. The template may be nil.
func engineContainers(template *corev1.PodTemplateSpec) []corev1.Container {
	if template == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Concat(template.Spec.InitContainers, template.Spec.Containers), func(c corev1.Container) bool {
		return c.Name != Container && c.Name != RestoreContainer
	})
}
