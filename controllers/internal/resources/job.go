package resources

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// The exit statuses of "dedup run" that another attempt would only repeat.
const (
	exitBadManifest = 2
	// ExitInvalidRecords means that too many records were invalid.
	ExitInvalidRecords = 3
)

const (
	dataVolume    = "data"
	dataDir       = "/data"
	scratchVolume = "scratch"
	scratchDir    = "/tmp"
)

// Job makes one run of a batch meter. It has no time to live, which could run
// out before the operator has recorded the outcome.
func Job(d *v1alpha1.Deduplicator, image Image, name string) (*batchv1ac.JobApplyConfiguration, error) {
	engine := engineContainer(image, "128Mi").
		WithArgs("run", "-f", manifestPath, "--summary", corev1.TerminationMessagePathDefault).
		WithWorkingDir(dataDir).
		WithVolumeMounts(mount(dataVolume, dataDir), mount(scratchVolume, scratchDir))

	pod, err := podTemplate(d, engine,
		corev1ac.Volume().WithName(dataVolume).WithPersistentVolumeClaim(
			corev1ac.PersistentVolumeClaimVolumeSource().WithClaimName(string(d.Spec.Batch.ClaimName))),
		corev1ac.Volume().WithName(scratchVolume).WithEmptyDir(corev1ac.EmptyDirVolumeSource()))
	if err != nil {
		return nil, err
	}
	pod.Spec.WithRestartPolicy(corev1.RestartPolicyNever)

	hopeless := batchv1ac.PodFailurePolicyRule().
		WithAction(batchv1.PodFailurePolicyActionFailJob).
		WithOnExitCodes(batchv1ac.PodFailurePolicyOnExitCodesRequirement().
			WithContainerName(Container).
			WithOperator(batchv1.PodFailurePolicyOnExitCodesOpIn).
			WithValues(exitBadManifest, ExitInvalidRecords))
	evicted := batchv1ac.PodFailurePolicyRule().
		WithAction(batchv1.PodFailurePolicyActionIgnore).
		WithOnPodConditions(batchv1ac.PodFailurePolicyOnPodConditionsPattern().
			WithType(corev1.DisruptionTarget).
			WithStatus(corev1.ConditionTrue))

	return batchv1ac.Job(name, d.Namespace).
		WithLabels(Labels(d)).
		WithOwnerReferences(ownerReference(d)).
		WithSpec(batchv1ac.JobSpec().
			WithBackoffLimit(2).
			WithPodFailurePolicy(batchv1ac.PodFailurePolicy().WithRules(evicted, hopeless)).
			// An attempt starts only once the last has stopped writing.
			WithPodReplacementPolicy(batchv1.Failed).
			WithTemplate(pod)), nil
}
