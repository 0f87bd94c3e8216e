package resources

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// meterOf returns the user's containers and volumes, which may be none.
func meterOf(d *v1alpha1.Deduplicator) v1alpha1.Meter {
	if s := d.Spec.Streaming; s != nil && s.Meter != nil {
		return *s.Meter
	}
	return v1alpha1.Meter{}
}

// addContainers adds engine to pod. If the user has containers, it adds them too, with engine
// as their native sidecar: the kubelet starts them once its startup probe has passed, and
// stops it after them.
func addContainers(d *v1alpha1.Deduplicator, pod *corev1.PodSpec, engine corev1.Container) {
	if len(meterOf(d).Containers) == 0 {
		pod.Containers = []corev1.Container{engine}
		return
	}
	engine.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	pod.InitContainers = append(pod.InitContainers, engine)
	pod.Volumes = append(pod.Volumes, meterOf(d).Volumes...)
	// The user's containers and then the engine each need a grace period.
	*pod.TerminationGracePeriodSeconds += gracePeriodSeconds

	// Not the Service, which has no endpoint before the meter is ready or while it stops.
	url := fmt.Sprintf("http://127.0.0.1:%d", Port)
	if hasTLS(d) {
		// The certificate is for the Service's name, so that name resolves to loopback in the pod.
		url, pod.HostAliases = URL(d), []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: []string{host(d)}}}
	}
	token := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: TokenSecretInUse(d)}, Key: TokenKey}
	// These come first, so that the user's variables can refer to them.
	env := []corev1.EnvVar{{Name: "DEDUP_URL", Value: url}, {Name: "DEDUP_TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: token}}}
	for _, container := range meterOf(d).Containers {
		container.Env = slices.Concat(env, container.Env)
		pod.Containers = append(pod.Containers, container)
	}
}
