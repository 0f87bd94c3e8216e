package resources

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// RestoreContainer is the name of the container that restores a snapshot.
const RestoreContainer = "dedup-restore"

const (
	stateVolume = "state"
	stateDir    = "/var/lib/dedup"

	// gracePeriodSeconds outlasts the 25 seconds for which the engine drains.
	gracePeriodSeconds = 30
)

// StatefulSet runs a streaming meter.
func StatefulSet(d *v1alpha1.Deduplicator, image Image) (*appsv1ac.StatefulSetApplyConfiguration, error) {
	template, err := podTemplate(d, streamingPod(d, image))
	if err != nil {
		return nil, err
	}
	replicas := int32(1)
	if d.Spec.Suspend {
		replicas = 0
	}
	spec := appsv1ac.StatefulSetSpec().
		WithReplicas(replicas).
		WithServiceName(d.Name).
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(PodLabels(d))).
		// Under OrderedReady, a pod that never gets ready also blocks its own fix.
		WithPodManagementPolicy(appsv1.ParallelPodManagement).
		WithTemplate(template.WithLabels(map[string]string{LabelScheme: scheme(d)}))
	// The claim template is left out of the digest, since it is never updated.
	annotations, err := digest(annotationSpec, spec)

	return appsv1ac.StatefulSet(d.Name, d.Namespace).
		WithLabels(Labels(d)).
		WithAnnotations(annotations).
		WithOwnerReferences(ownerReference(d)).
		WithSpec(spec.WithVolumeClaimTemplates(claimTemplate(d))), err
}

func streamingPod(d *v1alpha1.Deduplicator, image Image) corev1.PodSpec {
	pod := corev1.PodSpec{Volumes: []corev1.Volume{witnessIfAny(d)}, TerminationGracePeriodSeconds: new(int64(gracePeriodSeconds))}
	if restore := Storage(d).Restore; restore != nil {
		const volume, dir = "dedup-snapshot", "/snapshot"
		restorer := stateContainer(d, image, "restore")
		restorer.Name, restorer.WorkingDir = RestoreContainer, dir
		restorer.VolumeMounts = append(restorer.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir, ReadOnly: true})
		pod.InitContainers = append(pod.InitContainers, restorer)
		pod.Volumes = append(pod.Volumes, claimVolume(volume, restore.ClaimName))
	}

	engine := stateContainer(d, image, "serve")
	engine.Args = append(engine.Args, "--listen", fmt.Sprintf(":%d", Port))
	engine.Ports = []corev1.ContainerPort{{Name: Container, ContainerPort: Port, Protocol: corev1.ProtocolTCP}}
	// Opening a large state takes a while, and a restart would only begin it again.
	engine.StartupProbe = probe(d, "/healthz", 1, 600)
	engine.LivenessProbe = probe(d, "/healthz", 10, 6)
	engine.ReadinessProbe = probe(d, "/readyz", 5, 3)
	pod.Volumes = append(pod.Volumes, mountSecrets(d, &engine)...)

	if len(meterOf(d).Containers) > 0 {
		addMeter(d, &pod, engine)
	} else {
		pod.Containers = []corev1.Container{engine}
	}
	return pod
}

// stateContainer runs a command of the engine on the meter's state.
func stateContainer(d *v1alpha1.Deduplicator, image Image, command string) corev1.Container {
	c := engineContainer(d, image, "256Mi", command, "-f", manifestPath, "--state", stateDir, "--previous", witnessPath)
	c.VolumeMounts = append(c.VolumeMounts,
		corev1.VolumeMount{Name: stateVolume, MountPath: stateDir},
		corev1.VolumeMount{Name: witnessVolume, MountPath: witnessDir, ReadOnly: true})
	return c
}

// mountSecrets gives engine the mounts and flags of d's Secrets, and returns their
// volumes. Each is a whole folder, since the kubelet never refreshes a subPath.
func mountSecrets(d *v1alpha1.Deduplicator, engine *corev1.Container) (volumes []corev1.Volume) {
	add := func(name string, secrets ...*corev1.SecretProjection) (dir string) {
		// The default mode lets the engine read them even where the pod has no fsGroup.
		projected := &corev1.ProjectedVolumeSource{}
		for _, secret := range secrets {
			projected.Sources = append(projected.Sources, corev1.VolumeProjection{Secret: secret})
		}
		volume, dir := "dedup-"+name, "/etc/dedup/"+name
		volumes = append(volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Projected: projected}})
		engine.VolumeMounts = append(engine.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir, ReadOnly: true})
		return dir
	}

	adminToken := secretKeys(tokens(d), AdminTokenKey)
	adminToken.Optional = new(true)
	dir := add("auth", secretKeys(tokens(d), TokenKey), adminToken)
	engine.Args = append(engine.Args, "--token-file", dir+"/"+TokenKey, "--admin-token-file", dir+"/"+AdminTokenKey)

	if hasTLS(d) {
		dir := add("tls", secretKeys(string(HTTP(d).TLSSecretName), corev1.TLSCertKey, corev1.TLSPrivateKeyKey))
		engine.Args = append(engine.Args, "--tls-cert-file", dir+"/"+corev1.TLSCertKey, "--tls-key-file", dir+"/"+corev1.TLSPrivateKeyKey)
	}
	if name := HeadersSecretName(d); name != "" {
		dir := add("headers", secretKeys(string(name)))
		engine.Args = append(engine.Args, "--output-headers-dir", dir)
	}
	return volumes
}

// secretKeys projects these keys of a Secret, or with none given, all of them.
func secretKeys(name string, keys ...string) *corev1.SecretProjection {
	source := &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	for _, key := range keys {
		source.Items = append(source.Items, corev1.KeyToPath{Key: key, Path: key})
	}
	return source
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
