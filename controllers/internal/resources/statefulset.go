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

const (
	stateVolume = "state"
	stateDir    = "/var/lib/dedup"

	// gracePeriodSeconds outlasts the 25 seconds for which the engine drains.
	gracePeriodSeconds = 30
)

// StatefulSet runs a streaming meter.
func StatefulSet(d *v1alpha1.Deduplicator, image Image) (*appsv1ac.StatefulSetApplyConfiguration, error) {
	engine := engineContainer(image, "256Mi").
		WithArgs("serve", "-f", manifestPath, "--state", stateDir, "--listen", fmt.Sprintf(":%d", port)).
		WithPorts(corev1ac.ContainerPort().WithName(portName).WithContainerPort(port).WithProtocol(corev1.ProtocolTCP)).
		WithVolumeMounts(mount(stateVolume, stateDir)).
		// Opening a large state takes a while, and a restart would only begin it again.
		WithStartupProbe(probe(d, "/healthz").WithPeriodSeconds(1).WithFailureThreshold(600)).
		WithLivenessProbe(probe(d, "/healthz").WithPeriodSeconds(10).WithFailureThreshold(6)).
		WithReadinessProbe(probe(d, "/readyz").WithPeriodSeconds(5))
	secrets := mountSecrets(d, engine)

	pod, err := podTemplate(d, engine, secrets...)
	if err != nil {
		return nil, err
	}
	pod.Spec.WithTerminationGracePeriodSeconds(gracePeriodSeconds)

	return appsv1ac.StatefulSet(d.Name, d.Namespace).
		WithLabels(Labels(d)).
		WithOwnerReferences(ownerReference(d)).
		WithSpec(appsv1ac.StatefulSetSpec().
			WithReplicas(1).
			WithServiceName(d.Name).
			WithSelector(metav1ac.LabelSelector().WithMatchLabels(PodLabels(d))).
			// Under OrderedReady, a pod that never gets ready also blocks its own fix.
			WithPodManagementPolicy(appsv1.ParallelPodManagement).
			WithTemplate(pod).
			WithVolumeClaimTemplates(claimTemplate(d))), nil
}

// mountSecrets gives engine the mounts and flags of d's Secrets, and returns their
// volumes. Each is a whole folder, since the kubelet never refreshes a subPath.
func mountSecrets(d *v1alpha1.Deduplicator, engine *corev1ac.ContainerApplyConfiguration) (volumes []*corev1ac.VolumeApplyConfiguration) {
	add := func(name string, sources ...*corev1ac.SecretProjectionApplyConfiguration) (dir string) {
		projected := corev1ac.ProjectedVolumeSource().WithDefaultMode(0o440)
		for _, source := range sources {
			projected.WithSources(corev1ac.VolumeProjection().WithSecret(source))
		}
		volumes = append(volumes, corev1ac.Volume().WithName(name).WithProjected(projected))
		dir = "/etc/dedup/" + name
		engine.WithVolumeMounts(mount(name, dir).WithReadOnly(true))
		return dir
	}

	tokens := cmp.Or(HTTP(d).TokenSecretName, v1alpha1.ObjectName(TokenSecretName(d)))
	dir := add("auth", secretKeys(tokens, TokenKey), secretKeys(tokens, AdminTokenKey).WithOptional(true))
	engine.WithArgs("--token-file", dir+"/"+TokenKey, "--admin-token-file", dir+"/"+AdminTokenKey)

	if name := HTTP(d).TLSSecretName; name != "" {
		dir := add("tls", secretKeys(name, corev1.TLSCertKey, corev1.TLSPrivateKeyKey))
		engine.WithArgs("--tls-cert-file", dir+"/"+corev1.TLSCertKey, "--tls-key-file", dir+"/"+corev1.TLSPrivateKeyKey)
	}
	if name := HeadersSecretName(d); name != "" {
		engine.WithArgs("--output-headers-dir", add("headers", secretKeys(name)))
	}
	return volumes
}

// secretKeys projects these keys of a Secret, or with none given, all of them.
func secretKeys(name v1alpha1.ObjectName, keys ...string) *corev1ac.SecretProjectionApplyConfiguration {
	source := corev1ac.SecretProjection().WithName(string(name))
	for _, key := range keys {
		source.WithItems(corev1ac.KeyToPath().WithKey(key).WithPath(key))
	}
	return source
}

func probe(d *v1alpha1.Deduplicator, path string) *corev1ac.ProbeApplyConfiguration {
	return corev1ac.Probe().
		WithHTTPGet(corev1ac.HTTPGetAction().
			WithScheme(corev1.URIScheme(strings.ToUpper(scheme(d)))).
			WithPath(path).
			WithPort(intstr.FromString(portName))).
		WithTimeoutSeconds(5)
}
