package controllers

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// recordFinishedRuns updates the runs that the status lists as running.
func (m *meter) recordFinishedRuns(ctx context.Context) error {
	for i, run := range slices.Backward(m.d.Status.Runs) {
		if run.Phase != v1alpha1.RunRunning {
			continue
		}
		job, err := m.findJob(ctx, run.Name)
		switch {
		case err != nil:
			return err
		case job != nil:
			if err := m.recordOutcome(ctx, &m.d.Status.Runs[i], job); err != nil {
				return err
			}
		case !isScheduled(run):
			// The Job was never created, or was deleted before it finished, so the run
			// must start again.
			m.d.Status.Runs = slices.Delete(m.d.Status.Runs, i, i+1)
		}
	}
	return nil
}

// recordOutcome records run's outcome, if its Job has finished.
func (m *meter) recordOutcome(ctx context.Context, run *v1alpha1.Run, job *batchv1.Job) error {
	end := jobEnd(job)
	if end == nil {
		return nil
	}
	// The cache may not have the pod's termination message yet.
	pods, err := m.pods(ctx, m.operator.live, client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)})
	if err != nil {
		return err
	}
	finishRun(run, end, lastAttempt(pods))
	m.ended = append(m.ended, *run)
	return nil
}

// findJob is [find] for a Job, which may also belong to the meter's CronJob.
func (m *meter) findJob(ctx context.Context, name string) (*batchv1.Job, error) {
	job, err := read[batchv1.Job](ctx, m, name)
	if job == nil {
		return nil, err
	}
	if owner := metav1.GetControllerOf(job); owner != nil && owner.Kind == "CronJob" && owner.Name == m.d.Name && m.isLabelled(job) {
		return job, nil
	}
	return job, m.checkUsable("Job", job)
}

// jobProblem returns why a Job's pod cannot start, or "" if nothing prevents it.
func (m *meter) jobProblem(ctx context.Context, job *batchv1.Job) (string, error) {
	pods, err := m.pods(ctx, m.operator.client, client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)})
	if err != nil {
		return "", err
	}
	switch i := slices.IndexFunc(pods, isUnfinished); {
	case i >= 0 && pods[i].Status.Phase == corev1.PodPending:
		return m.podProblem(ctx, &pods[i])
	case len(pods) == 0:
		return m.podCreationProblem(ctx, job)
	default:
		return "", nil
	}
}

// replaceIfPodSettingsChanged deletes a Job that cannot start, once the spec has new pod
// settings. A Job's template is immutable, so the run starts again as a new Job.
func (b *batch) replaceIfPodSettingsChanged(ctx context.Context, job *batchv1.Job) error {
	if err := b.chooseBatchEngine(ctx, true); err != nil {
		return err
	}
	if changed, err := resources.HasOtherPodSettings(b.d, b.engine.image, job); !changed || err != nil {
		return err
	}
	return b.remove(ctx, job)
}

// checkIdle blocks a run while the CronJob has just created a Job, or while the pod of a
// deleted Job may still be writing. The cache could be too stale to show either.
func (m *meter) checkIdle(ctx context.Context) error {
	jobs, err := m.jobs(ctx, m.operator.live)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(jobs, func(job batchv1.Job) bool { return jobEnd(&job) == nil }); i >= 0 {
		return reconciling(v1alpha1.ReasonRunInProgress, "waiting for Job %s to finish", jobs[i].Name).polled().err()
	}
	pods, err := m.pods(ctx, m.operator.live, resources.PodLabels(m.d))
	if i := slices.IndexFunc(pods, isUnfinished); i >= 0 {
		return reconciling(v1alpha1.ReasonRunInProgress, "waiting for pod %s of an earlier run to stop", pods[i].Name).polled().err()
	}
	return err
}

// deleteUnlistedJobs deletes the finished Jobs that the status no longer lists.
func (b *batch) deleteUnlistedJobs(ctx context.Context) error {
	jobs, err := b.jobs(ctx, b.operator.client)
	if err != nil {
		return err
	}
	for i := range jobs {
		job := &jobs[i]
		if jobEnd(job) == nil || b.isRequested(job.Name) || findRun(b.d.Status.Runs, job.Name) != nil || !metav1.IsControlledBy(job, b.d) && !b.wasRecorded(job) {
			continue
		}
		if err := b.remove(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

func (m *meter) jobs(ctx context.Context, from client.Reader) ([]batchv1.Job, error) {
	var jobs batchv1.JobList
	if err := from.List(ctx, &jobs, client.InNamespace(m.d.Namespace), client.MatchingLabels(resources.Labels(m.d))); err != nil {
		return nil, fmt.Errorf("listing Jobs: %w", err)
	}
	return jobs.Items, nil
}

func (m *meter) pods(ctx context.Context, from client.Reader, labels client.MatchingLabels) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := from.List(ctx, &pods, client.InNamespace(m.d.Namespace), labels); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return pods.Items, nil
}

func isUnfinished(pod corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}
