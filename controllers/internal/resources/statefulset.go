package resources

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// RestoreContainer is the name of the container that restores a snapshot.
const RestoreContainer = "dedup-restore"

const (
	stateVolume = "state"
	stateDir    = "/var/lib/dedup"

	// gracePeriodSeconds outlasts the 28 seconds for which the engine waits for requests
	// and deliveries in flight.
	gracePeriodSeconds = 30
)

// Replicas is the number of pods that a streaming meter asks for.
func Replicas(d *v1alpha1.Deduplicator) int32 {
	if d.Spec.Suspend {
		return 0
	}
	return *cmp.Or(cmp.Or(d.Spec.Streaming, &v1alpha1.Streaming{}).Replicas, new(int32(1)))
}

// StatefulSet runs that many pods of a streaming meter. If [IsReplicatedAPI], an update
// leaves the pods whose ordinal is below partition as they are.
func StatefulSet(d *v1alpha1.Deduplicator, image Image, replicas, partition int32) (*appsv1ac.StatefulSetApplyConfiguration, error) {
	template, err := streamingTemplate(d, image)
	if err != nil {
		return nil, err
	}
	spec := appsv1ac.StatefulSetSpec().
		WithReplicas(replicas).
		WithServiceName(d.Name).
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(PodLabels(d))).
		// Under OrderedReady, a pod that never gets ready also blocks its own fix.
		WithPodManagementPolicy(appsv1.ParallelPodManagement).
		WithTemplate(template.WithLabels(map[string]string{LabelScheme: scheme(d)}).WithAnnotations(apiPortAnnotation(d)))
	if IsReplicatedAPI(d) {
		spec.WithUpdateStrategy(appsv1ac.StatefulSetUpdateStrategy().
			WithType(appsv1.RollingUpdateStatefulSetStrategyType).
			WithRollingUpdate(appsv1ac.RollingUpdateStatefulSetStrategy().WithPartition(partition)))
	}
	// The claim template is left out of the digest, since it is never updated.
	annotations, err := digest(annotationSpec, spec)
	if !HasAdoptedClaim(d) {
		spec.WithVolumeClaimTemplates(claimTemplate(d))
	}

	return appsv1ac.StatefulSet(d.Name, d.Namespace).
		WithLabels(objectLabels(d)).
		WithAnnotations(objectAnnotations(d)).
		WithAnnotations(annotations).
		WithOwnerReferences(ownerReference(d)).
		WithSpec(spec), err
}

func streamingTemplate(d *v1alpha1.Deduplicator, image Image) (*corev1ac.PodTemplateSpecApplyConfiguration, error) {
	if Kafka(d) == nil {
		return podTemplate(d, withAdoptedClaim(d, httpPod(d, image)))
	}
	keys, keysErr := Keys(d)
	template, err := podTemplate(d, withAdoptedClaim(d, kafkaPod(d, image)))
	if err := cmp.Or(keysErr, err); err != nil {
		return nil, err
	}
	if IsReplicatedAPI(d) {
		template.WithAnnotations(map[string]string{AnnotationReadyFor: "requests"})
	}
	return template.WithAnnotations(map[string]string{AnnotationKeys: keys}), nil
}

func httpPod(d *v1alpha1.Deduplicator, image Image) corev1.PodSpec {
	pod := corev1.PodSpec{Volumes: []corev1.Volume{servedEpochVolume(d)}, TerminationGracePeriodSeconds: new(int64(gracePeriodSeconds))}
	if restore := Storage(d).Restore; restore != nil {
		restorer := withServedEpoch(stateContainer(d, image, "restore"))
		restorer.Name = RestoreContainer
		if restore.ClaimName != "" {
			const volume, dir = "dedup-snapshot", "/snapshot"
			restorer.WorkingDir = dir
			restorer.VolumeMounts = append(restorer.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir, ReadOnly: true})
			pod.Volumes = append(pod.Volumes, claimVolume(volume, restore.ClaimName))
		}
		pod.InitContainers = append(pod.InitContainers, restorer)
	}

	engine := listening(d, withServedEpoch(stateContainer(d, image, "serve")))
	mountHTTPSecrets(d, &pod, &engine)
	addContainers(d, &pod, engine)
	return pod
}

// stateContainer runs a command of the engine on the meter's state.
func stateContainer(d *v1alpha1.Deduplicator, image Image, command string) corev1.Container {
	c := engineContainer(d, image, "256Mi", command, "-f", manifestPath, "--state", stateDir)
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: stateVolumeName(d), MountPath: stateDir})
	return c
}

// listening gives engine its port and its probes.
func listening(d *v1alpha1.Deduplicator, engine corev1.Container) corev1.Container {
	engine.Args = append(engine.Args, "--listen", fmt.Sprintf(":%d", Port))
	engine.Ports = []corev1.ContainerPort{{Name: Container, ContainerPort: Port, Protocol: corev1.ProtocolTCP}}
	openAPIPort(d, &engine)
	// Opening a large state takes a while, and a restart would only begin it again.
	engine.StartupProbe = probe(d, "/healthz", 1, 600)
	engine.LivenessProbe = probe(d, "/healthz", 10, 6)
	engine.ReadinessProbe = probe(d, "/readyz", 5, 3)
	return engine
}

func probe(d *v1alpha1.Deduplicator, path string, periodSeconds, failures int32) *corev1.Probe {
	get := &corev1.HTTPGetAction{Scheme: corev1.URIScheme(strings.ToUpper(scheme(d))), Path: path, Port: intstr.FromInt32(Port)}
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{HTTPGet: get},
		TimeoutSeconds:   5,
		PeriodSeconds:    periodSeconds,
		FailureThreshold: failures,
	}
}
