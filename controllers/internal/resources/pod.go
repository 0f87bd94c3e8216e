package resources

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// Container is the name of the engine's container.
const Container = "dedup"

// imageGroup is the group of the image's user.
const imageGroup = 65532

// Image is the image that holds the engine.
type Image struct {
	Name       string
	PullPolicy corev1.PullPolicy
}

// PodLabels returns the labels that select d's pods.
func PodLabels(d *v1alpha1.Deduplicator) map[string]string {
	labels := Labels(d)
	labels[LabelComponent] = strings.ToLower(string(d.Spec.Mode))
	return labels
}

func podSettings(d *v1alpha1.Deduplicator) *v1alpha1.Pod { return cmp.Or(d.Spec.Pod, &v1alpha1.Pod{}) }

// engineContainer returns what every container of the engine's image has. It names no
// user, since the image does, and OpenShift would refuse a fixed one.
func engineContainer(d *v1alpha1.Deduplicator, image Image, memory string, args ...string) corev1.Container {
	settings := podSettings(d)
	return corev1.Container{
		Name:                     Container,
		Image:                    cmp.Or(settings.Image, image.Name),
		ImagePullPolicy:          cmp.Or(settings.ImagePullPolicy, image.PullPolicy),
		Command:                  []string{"/dedup"},
		Args:                     args,
		Env:                      settings.Env,
		EnvFrom:                  settings.EnvFrom,
		VolumeMounts:             []corev1.VolumeMount{{Name: manifestVolume, MountPath: manifestDir, ReadOnly: true}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		Resources: *cmp.Or(settings.Resources, &corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("100m"),
			corev1.ResourceMemory: resource.MustParse(memory),
		}}),
		SecurityContext: cmp.Or(settings.ContainerSecurityContext, &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}),
	}
}

// podTemplate adds d's manifest and pod settings to spec. By default, the engine passes
// the restricted Pod Security level.
func podTemplate(d *v1alpha1.Deduplicator, spec corev1.PodSpec) (*corev1ac.PodTemplateSpecApplyConfiguration, error) {
	manifest, err := engineManifest(d)
	if err != nil {
		return nil, err
	}
	settings := podSettings(d)
	spec.Volumes = append([]corev1.Volume{manifestFromAnnotation()}, spec.Volumes...)
	spec.EnableServiceLinks = new(false)
	spec.ImagePullSecrets = settings.ImagePullSecrets
	spec.NodeSelector = settings.NodeSelector
	spec.Affinity = cmp.Or(settings.Affinity, spec.Affinity)
	spec.Tolerations = settings.Tolerations
	spec.TopologySpreadConstraints = settings.TopologySpreadConstraints
	spec.PriorityClassName = string(settings.PriorityClassName)
	spec.TerminationGracePeriodSeconds = cmp.Or(settings.TerminationGracePeriodSeconds, spec.TerminationGracePeriodSeconds)
	spec.SecurityContext = cmp.Or(settings.SecurityContext, &corev1.PodSecurityContext{
		FSGroup:             new(int64(imageGroup)),
		FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
		SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	})
	spec.ServiceAccountName = string(settings.ServiceAccountName)
	if spec.ServiceAccountName == "" {
		spec.AutomountServiceAccountToken = new(false)
	}
	// If the API server filled in this alias, it would restore a name that the user has
	// removed.
	spec.DeprecatedServiceAccount = spec.ServiceAccountName

	template, err := Convert[corev1ac.PodTemplateSpecApplyConfiguration](corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: merged(commonLabels(d), settings.Labels), Annotations: merged(objectAnnotations(d), settings.Annotations)},
		Spec:       spec,
	})
	if err != nil {
		return nil, fmt.Errorf("building the pod: %w", err)
	}
	return template.WithLabels(PodLabels(d)).WithAnnotations(map[string]string{AnnotationManifest: manifest}), nil
}
