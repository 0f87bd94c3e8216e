package resources

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/yaml"

	"metering.dev/dedup/api/v1alpha1"
)

const (
	// AnnotationManifest carries the engine's manifest on its pod. Unlike a
	// ConfigMap, it changes together with the pod, and unlike an argument, it is
	// not searched for $(VARIABLES).
	AnnotationManifest = "dedup.metering.dev/manifest"

	// Container is the name of the engine's container.
	Container = "dedup"

	manifestVolume = "manifest"
	manifestDir    = "/etc/dedup/manifest"
	manifestFile   = "deduplicator.yaml"
	manifestPath   = manifestDir + "/" + manifestFile

	// nonRoot is the image's user and group.
	nonRoot = 65532
)

// Image is the image that holds the engine.
type Image struct {
	Name       string
	PullPolicy corev1.PullPolicy
}

// PodLabels returns the labels that select d's pods.
func PodLabels(d *v1alpha1.Deduplicator) map[string]string {
	labels := Labels(d)
	labels["app.kubernetes.io/component"] = strings.ToLower(string(d.Spec.Mode))
	return labels
}

// engineContainer returns what the engine's container has in both modes.
func engineContainer(image Image, memory string) *corev1ac.ContainerApplyConfiguration {
	return corev1ac.Container().
		WithName(Container).
		WithImage(image.Name).
		WithImagePullPolicy(image.PullPolicy).
		WithCommand("/dedup").
		WithVolumeMounts(mount(manifestVolume, manifestDir).WithReadOnly(true)).
		WithTerminationMessagePolicy(corev1.TerminationMessageFallbackToLogsOnError).
		WithResources(corev1ac.ResourceRequirements().WithRequests(corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("100m"),
			corev1.ResourceMemory: resource.MustParse(memory),
		})).
		WithSecurityContext(corev1ac.SecurityContext().
			WithAllowPrivilegeEscalation(false).
			WithReadOnlyRootFilesystem(true).
			WithCapabilities(corev1ac.Capabilities().WithDrop("ALL")))
}

// podTemplate returns a pod that runs engine on d's manifest, and passes the
// restricted Pod Security level.
func podTemplate(
	d *v1alpha1.Deduplicator, engine *corev1ac.ContainerApplyConfiguration, volumes ...*corev1ac.VolumeApplyConfiguration,
) (*corev1ac.PodTemplateSpecApplyConfiguration, error) {
	manifest, err := engineManifest(d)
	if err != nil {
		return nil, err
	}
	annotation := corev1ac.ObjectFieldSelector().
		WithAPIVersion("v1").
		WithFieldPath("metadata.annotations['" + AnnotationManifest + "']")

	return corev1ac.PodTemplateSpec().
		WithLabels(PodLabels(d)).
		WithAnnotations(map[string]string{AnnotationManifest: manifest}).
		WithSpec(corev1ac.PodSpec().
			WithContainers(engine).
			WithVolumes(corev1ac.Volume().
				WithName(manifestVolume).
				WithDownwardAPI(corev1ac.DownwardAPIVolumeSource().
					WithItems(corev1ac.DownwardAPIVolumeFile().WithPath(manifestFile).WithFieldRef(annotation)))).
			WithVolumes(volumes...).
			WithAutomountServiceAccountToken(false).
			WithEnableServiceLinks(false).
			WithSecurityContext(corev1ac.PodSecurityContext().
				WithRunAsNonRoot(true).
				WithRunAsUser(nonRoot).
				WithRunAsGroup(nonRoot).
				WithFSGroup(nonRoot).
				WithFSGroupChangePolicy(corev1.FSGroupChangeOnRootMismatch).
				WithSeccompProfile(corev1ac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault)))), nil
}

// engineManifest returns d without what the engine does not read, so that an
// edit to the rest restarts no pod.
func engineManifest(d *v1alpha1.Deduplicator) (string, error) {
	spec := d.Spec
	spec.Streaming = nil
	if http := HTTP(d); http.ErrorRetention != "" || http.Output != nil {
		spec.Streaming = &v1alpha1.Streaming{HTTP: &v1alpha1.HTTP{ErrorRetention: http.ErrorRetention, Output: http.Output}}
	}
	text, err := yaml.Marshal(v1alpha1.Deduplicator{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: d.Name},
		Spec:       spec,
	})
	if err != nil {
		return "", fmt.Errorf("encoding the engine's manifest: %w", err)
	}
	return string(text), nil
}

func mount(volume, path string) *corev1ac.VolumeMountApplyConfiguration {
	return corev1ac.VolumeMount().WithName(volume).WithMountPath(path)
}
