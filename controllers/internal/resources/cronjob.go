package resources

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// jobHistoryLimit is how many finished Jobs are kept while the operator is down. A running
// operator deletes them itself, once the status no longer lists them.
const jobHistoryLimit = 100

// CronJob starts a batch meter's runs on its schedule, in that zone, whether or not the
// operator is up. It has no starting deadline: a late run reads the same files.
func CronJob(d *v1alpha1.Deduplicator, image Image, rule, zone string, suspend bool) (*batchv1ac.CronJobApplyConfiguration, error) {
	const variable = "DEDUP_JOB_NAME"
	jobName := &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.labels['" + batchv1.JobNameLabel + "']"}
	engine := batchContainer(d, image, markerKey(identity(d, rule)))
	engine.Env = slices.Concat(engine.Env, []corev1.EnvVar{{Name: variable, ValueFrom: &corev1.EnvVarSource{FieldRef: jobName}}})
	engine.Args = append(engine.Args, "--cron-job", "$("+variable+")")

	job, err := jobSpec(d, engine)
	if err != nil {
		return nil, err
	}
	jobAnnotations, err := podSettingsDigest(d, image)
	if err != nil {
		return nil, err
	}
	spec := batchv1ac.CronJobSpec().
		WithSchedule(d.Spec.Batch.Schedule).
		WithTimeZone(zone).
		WithSuspend(suspend).
		WithConcurrencyPolicy(batchv1.ForbidConcurrent).
		WithSuccessfulJobsHistoryLimit(jobHistoryLimit).
		WithFailedJobsHistoryLimit(jobHistoryLimit).
		WithJobTemplate(batchv1ac.JobTemplateSpec().WithLabels(objectLabels(d)).WithAnnotations(objectAnnotations(d)).WithAnnotations(jobAnnotations).WithSpec(job))
	annotations, err := digest(annotationSpec, spec)

	return batchv1ac.CronJob(d.Name, d.Namespace).
		WithLabels(objectLabels(d)).
		WithAnnotations(objectAnnotations(d)).
		WithAnnotations(annotations).
		WithOwnerReferences(ownerReference(d)).
		WithSpec(spec), err
}
