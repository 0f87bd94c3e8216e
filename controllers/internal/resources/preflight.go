package resources

import (
	"maps"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
)

// ComponentPreflight is the LabelComponent of a preflight Job and its pod. They have no LabelMeter,
// because meters share them.
const ComponentPreflight = "preflight"

const (
	preflightPrefix = "dedup-preflight-"
	// preflightDeadline ends a Job whose pod never starts, even if no meter waits for it any more.
	preflightDeadline = 15 * time.Minute
	// preflightLifetime is how long a result is used. A Job has no owner, so nothing else deletes it.
	preflightLifetime = time.Hour
)

// Preflight shows that the engine of a meter's pod template starts where the meter's pods run, and takes
// their flags and manifest. It uses only what the first release has, and gets no state and no credentials.
//
// Its name covers all that decides the result except the settings' values, so that similar meters share it.
func Preflight(namespace string, meter *corev1.PodTemplateSpec) (*batchv1ac.JobApplyConfiguration, error) {
	features, err := NewFeatures(meter)
	if err != nil {
		return nil, err
	}
	engines := engineContainers(meter)
	pod, check := preflightPod(meter.Spec), preflightContainer(engines[len(engines)-1])
	name, err := digest("name", struct {
		Pod       corev1.PodSpec
		Container corev1.Container
		Features  []string
	}{pod, check, sets.List(features)})
	if err != nil {
		return nil, err
	}

	for _, engine := range engines {
		// The flags are parsed before the help is printed.
		check.Name, check.Args = engine.Name+"-flags", slices.Concat(engine.Args, []string{"--help"})
		pod.Containers = append(pod.Containers, check)
	}
	check.Name, check.Args = Container+"-manifest", []string{"validate", "-f", manifestPath}
	pod.Containers = append([]corev1.Container{check}, pod.Containers...)

	labels := map[string]string{"app.kubernetes.io/name": "dedup-preflight", LabelManagedBy: Manager, LabelComponent: ComponentPreflight}
	spec, err := Convert[batchv1ac.JobSpecApplyConfiguration](batchv1.JobSpec{
		BackoffLimit:            new(int32(0)),
		ActiveDeadlineSeconds:   new(int64(preflightDeadline.Seconds())),
		TTLSecondsAfterFinished: new(int32(preflightLifetime.Seconds())),
		Template:                corev1.PodTemplateSpec{ObjectMeta: preflightMetadata(meter.ObjectMeta, labels), Spec: pod},
	})
	if err != nil {
		return nil, err
	}
	return batchv1ac.Job(preflightPrefix+name["name"], namespace).
		WithLabels(spec.Template.Labels).
		WithSpec(spec.WithPodFailurePolicy(batchv1ac.PodFailurePolicy().WithRules(ignoreEviction()))), nil
}

// Unshare renames a preflight Job, so that it stands only for its own manifest.
func Unshare(preflight *batchv1ac.JobApplyConfiguration) error {
	name, err := digest("name", []string{*preflight.Name, preflight.Spec.Template.Annotations[AnnotationManifest]})
	preflight.WithName(preflightPrefix + name["name"])
	return err
}

// preflightMetadata keeps the user's labels and annotations, which an admission policy may require.
func preflightMetadata(meter metav1.ObjectMeta, own map[string]string) metav1.ObjectMeta {
	labels, annotations := maps.Clone(meter.Labels), maps.Clone(meter.Annotations)
	delete(labels, LabelMeter)
	delete(labels, LabelScheme)
	maps.Copy(labels, own)
	// The API server refuses this annotation for a container that the pod lacks.
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix)
	})
	// A service mesh's proxy would keep the pod running until the deadline.
	labels["sidecar.istio.io/inject"], annotations["linkerd.io/inject"] = "false", "disabled"
	return metav1.ObjectMeta{Labels: labels, Annotations: annotations}
}

// preflightPod keeps what decides whether an image can be pulled and run. Rules about other pods are
// left out, because the meter's own pods could make them impossible to meet.
func preflightPod(meter corev1.PodSpec) corev1.PodSpec {
	pod := corev1.PodSpec{
		RestartPolicy:                corev1.RestartPolicyNever,
		Volumes:                      []corev1.Volume{manifestFromAnnotation()},
		ImagePullSecrets:             meter.ImagePullSecrets,
		ServiceAccountName:           meter.ServiceAccountName,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		NodeSelector:                 meter.NodeSelector,
		Tolerations:                  meter.Tolerations,
		SecurityContext:              meter.SecurityContext,
		// Nothing sets this condition, so a Service that selects the user's labels sends the pod nothing.
		ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "dedup.metering.dev/serving"}},
	}
	if affinity := meter.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		pod.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	return pod
}

// preflightContainer has requests and limits, because a ResourceQuota may require both.
func preflightContainer(engine corev1.Container) corev1.Container {
	return corev1.Container{
		Image:                    engine.Image,
		ImagePullPolicy:          engine.ImagePullPolicy,
		Command:                  engine.Command,
		SecurityContext:          engine.SecurityContext,
		VolumeMounts:             []corev1.VolumeMount{{Name: manifestVolume, MountPath: manifestDir, ReadOnly: true}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
		},
	}
}
