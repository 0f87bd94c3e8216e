package resources

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
)

const (
	// annotationTokenUID restarts the pod when its token's Secret is replaced.
	annotationTokenUID = "dedup.metering.dev/token-secret-uid" //nolint:gosec // A name, not a credential.

	stateVolume = "state"
	stateDir    = "/var/lib/dedup"
	tokenVolume = "token"
	tokenDir    = "/etc/dedup/auth" //nolint:gosec // A path, not a credential.

	// gracePeriodSeconds outlasts the 25 seconds for which the engine drains.
	gracePeriodSeconds = 30
)

// StatefulSet runs a streaming meter that admits the bearer of token.
func StatefulSet(d *v1alpha1.Deduplicator, image Image, token *corev1.Secret) (*appsv1ac.StatefulSetApplyConfiguration, error) {
	engine := engineContainer(image).
		WithArgs("serve", "-f", manifestPath, "--state", stateDir,
			"--listen", fmt.Sprintf(":%d", Port), "--token-file", tokenDir+"/"+TokenKey).
		WithPorts(corev1ac.ContainerPort().WithName(portName).WithContainerPort(Port).WithProtocol(corev1.ProtocolTCP)).
		WithVolumeMounts(mount(stateVolume, stateDir), mount(tokenVolume, tokenDir).WithReadOnly(true)).
		// Opening a large state takes a while, and a restart would only begin it again.
		WithStartupProbe(probe("/healthz").WithPeriodSeconds(1).WithFailureThreshold(600)).
		WithLivenessProbe(probe("/healthz").WithPeriodSeconds(10).WithFailureThreshold(6)).
		WithReadinessProbe(probe("/readyz").WithPeriodSeconds(5))

	pod, err := podTemplate(d, engine, corev1ac.Volume().
		WithName(tokenVolume).
		WithSecret(corev1ac.SecretVolumeSource().
			WithSecretName(token.Name).
			WithDefaultMode(0o440).
			WithItems(corev1ac.KeyToPath().WithKey(TokenKey).WithPath(TokenKey))))
	if err != nil {
		return nil, err
	}
	pod.WithAnnotations(map[string]string{annotationTokenUID: string(token.UID)})
	pod.Spec.WithTerminationGracePeriodSeconds(gracePeriodSeconds)

	claim := Claim(d).WithName(stateVolume)
	claim.Namespace = nil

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
			WithVolumeClaimTemplates(claim)), nil
}

func probe(path string) *corev1ac.ProbeApplyConfiguration {
	return corev1ac.Probe().
		WithHTTPGet(corev1ac.HTTPGetAction().WithPath(path).WithPort(intstr.FromString(portName))).
		WithTimeoutSeconds(5)
}
