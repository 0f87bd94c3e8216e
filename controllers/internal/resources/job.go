package resources

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"

	"metering.dev/dedup/api/exitcode"
	"metering.dev/dedup/api/v1alpha1"
)

const (
	dataVolume    = "data"
	dataDir       = "/data"
	scratchVolume = "scratch"
	// scratchDir is not /tmp, where an output would be written without complaint, and lost.
	scratchDir = "/var/lib/dedup"

	annotationPodSettings = "dedup.metering.dev/pod-settings"
)

// Job performs one run of a batch meter. It has no time to live, which could run
// out before the operator has recorded the outcome.
func Job(d *v1alpha1.Deduplicator, image Image, run Run) (*batchv1ac.JobApplyConfiguration, error) {
	engine := batchContainer(d, image, run.key)
	if run.alsoMarks != "" {
		engine.Args = append(engine.Args, "--also-mark", run.alsoMarks)
	}
	if run.ScheduledTime != "" {
		engine.Args = append(engine.Args, "--scheduled-time", run.ScheduledTime)
	}
	spec, err := jobSpec(d, engine)
	if err != nil {
		return nil, err
	}
	annotations, err := podSettingsDigest(d, image)

	return batchv1ac.Job(run.Name, d.Namespace).
		WithLabels(objectLabels(d)).
		WithAnnotations(objectAnnotations(d)).
		WithAnnotations(annotations).
		WithOwnerReferences(ownerReference(d)).
		WithSpec(spec), err
}

// HasOtherPodSettings reports whether anything that can keep a pod from starting has
// changed since job was made.
func HasOtherPodSettings(d *v1alpha1.Deduplicator, image Image, job *batchv1.Job) (bool, error) {
	want, err := podSettingsDigest(d, image)
	return job.Annotations[annotationPodSettings] != want[annotationPodSettings], err
}

func podSettingsDigest(d *v1alpha1.Deduplicator, image Image) (map[string]string, error) {
	return digest(annotationPodSettings, struct {
		Pod   *v1alpha1.Pod
		Image Image
		Claim v1alpha1.ObjectName
		// An admission policy may refuse a pod that lacks a label.
		Metadata *v1alpha1.CommonMetadata `json:",omitempty"`
	}{d.Spec.Pod, image, d.Spec.Batch.ClaimName, d.Spec.CommonMetadata})
}

func batchContainer(d *v1alpha1.Deduplicator, image Image, key string) corev1.Container {
	engine := engineContainer(d, image, "128Mi", "run", "-f", manifestPath, "--summary", corev1.TerminationMessagePathDefault, "--once", key)
	if !slices.ContainsFunc(engine.Env, func(v corev1.EnvVar) bool { return v.Name == "TMPDIR" }) {
		engine.Env = slices.Concat(engine.Env, []corev1.EnvVar{{Name: "TMPDIR", Value: scratchDir}})
	}
	if d.Spec.Batch.ClaimName != "" {
		engine.WorkingDir = dataDir
		engine.VolumeMounts = append(engine.VolumeMounts, corev1.VolumeMount{Name: dataVolume, MountPath: dataDir})
	}
	engine.VolumeMounts = append(engine.VolumeMounts, corev1.VolumeMount{Name: scratchVolume, MountPath: scratchDir})
	return engine
}

func jobSpec(d *v1alpha1.Deduplicator, engine corev1.Container) (*batchv1ac.JobSpecApplyConfiguration, error) {
	pod := corev1.PodSpec{Containers: []corev1.Container{engine}, RestartPolicy: corev1.RestartPolicyNever}
	if claim := d.Spec.Batch.ClaimName; claim != "" {
		pod.Volumes = append(pod.Volumes, claimVolume(dataVolume, claim))
	}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: scratchVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	template, err := podTemplate(d, pod)
	if err != nil {
		return nil, err
	}

	notRetryable := batchv1ac.PodFailurePolicyRule().
		WithAction(batchv1.PodFailurePolicyActionFailJob).
		WithOnExitCodes(batchv1ac.PodFailurePolicyOnExitCodesRequirement().
			WithContainerName(Container).
			WithOperator(batchv1.PodFailurePolicyOnExitCodesOpIn).
			WithValues(exitcode.Refused, exitcode.InvalidRecords))

	return batchv1ac.JobSpec().
		WithBackoffLimit(2).
		WithPodFailurePolicy(batchv1ac.PodFailurePolicy().WithRules(ignoreEviction(), notRetryable)).
		// An attempt starts only once the previous one has stopped writing.
		WithPodReplacementPolicy(batchv1.Failed).
		WithTemplate(template), nil
}

func ignoreEviction() *batchv1ac.PodFailurePolicyRuleApplyConfiguration {
	return batchv1ac.PodFailurePolicyRule().
		WithAction(batchv1.PodFailurePolicyActionIgnore).
		WithOnPodConditions(batchv1ac.PodFailurePolicyOnPodConditionsPattern().
			WithType(corev1.DisruptionTarget).
			WithStatus(corev1.ConditionTrue))
}
