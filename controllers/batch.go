package controllers

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// runOnce converges a batch meter on having made the run of that name.
//
// A run enters status.runs before its Job is created, and only the newest entry
// can be Running. The status alone therefore says whether a run may start.
func (m *meter) runOnce(ctx context.Context, name string) (state, error) {
	if going := m.runInProgress(); going != nil && going.Name != name {
		return reconciling(v1alpha1.ReasonRunInProgress,
			"run %s starts when Job %s, of an earlier spec, has finished", name, going.Name), nil
	}
	if findRun(m.d.Status.Runs, name) == nil {
		if err := m.startRun(ctx, name); err != nil {
			return state{}, err
		}
	}
	return runState(*findRun(m.d.Status.Runs, name)), nil
}

// followRun records what has become of the run in progress.
func (m *meter) followRun(ctx context.Context) error {
	run := m.runInProgress()
	if run == nil {
		return nil
	}
	job, err := find[batchv1.Job](ctx, m, run.Name)
	if err != nil {
		return err
	}
	if job == nil {
		// It was never created, or deleted before its end: the run has not happened.
		m.d.Status.Runs = m.d.Status.Runs[1:]
		return nil
	}
	end := jobEnd(job)
	if end == nil {
		return nil
	}
	pods, err := m.pods(ctx, client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)})
	if err != nil {
		return err
	}
	finishRun(run, end, lastExit(pods))
	return nil
}

func (m *meter) startRun(ctx context.Context, name string) error {
	// The Job can be there already if the status was lost, as in a restore.
	job, err := find[batchv1.Job](ctx, m, name)
	if err != nil {
		return err
	}
	if job == nil {
		if err := m.checkClaim(ctx); err != nil {
			return err
		}
		if err := m.checkIdle(ctx); err != nil {
			return err
		}
	}

	run := v1alpha1.Run{Name: name, RunID: m.d.Spec.Batch.RunID, Phase: v1alpha1.RunRunning, StartTime: new(metav1.Now())}
	earlier := m.d.Status.Runs
	m.d.Status.Runs = slices.Concat([]v1alpha1.Run{run}, earlier[:min(len(earlier), v1alpha1.MaxRuns-1)])
	if job != nil {
		m.d.Status.Runs[0].StartTime = &job.CreationTimestamp
		return m.followRun(ctx)
	}
	if err := m.report(ctx, runState(run)); err != nil {
		return err
	}

	if err := m.deleteForgottenJobs(ctx); err != nil {
		return err
	}
	want, err := resources.Job(m.d, m.image, name)
	if err != nil {
		return err
	}
	if _, err := create[batchv1.Job](ctx, m, want); err != nil {
		return err
	}
	m.event(corev1.EventTypeNormal, "RunStarted", "started Job "+name)
	return nil
}

// checkClaim holds a run back while its claim is missing. Its pod would never
// start, and the run that mends a misspelt name would wait behind it.
func (m *meter) checkClaim(ctx context.Context) error {
	name := string(m.d.Spec.Batch.ClaimName)
	err := m.live.Get(ctx, m.key(name), &corev1.PersistentVolumeClaim{})
	if apierrors.IsNotFound(err) {
		return reconciling(v1alpha1.ReasonClaimMissing,
			"waiting for claim %s: create it, or correct spec.batch.claimName", name).polled().err()
	}
	if err != nil {
		return fmt.Errorf("reading claim %s: %w", name, err)
	}
	return nil
}

// checkIdle holds a run back while the pod of a deleted Job may still be writing.
func (m *meter) checkIdle(ctx context.Context) error {
	pods, err := m.pods(ctx, resources.PodLabels(m.d))
	if err != nil {
		return err
	}
	for i := range pods {
		if phase := pods[i].Status.Phase; phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			return reconciling(v1alpha1.ReasonRunInProgress,
				"waiting for pod %s, of an earlier run, to stop", pods[i].Name).polled().err()
		}
	}
	return nil
}

// deleteForgottenJobs deletes the finished Jobs that the status no longer lists.
func (m *meter) deleteForgottenJobs(ctx context.Context) error {
	var jobs batchv1.JobList
	if err := m.client.List(ctx, &jobs, client.InNamespace(m.d.Namespace), client.MatchingLabels(resources.Labels(m.d))); err != nil {
		return fmt.Errorf("listing Jobs: %w", err)
	}
	for i := range jobs.Items {
		job := &jobs.Items[i]
		if !metav1.IsControlledBy(job, m.d) || jobEnd(job) == nil || findRun(m.d.Status.Runs, job.Name) != nil {
			continue
		}
		// By default a Job's pods would stay behind.
		err := m.client.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground), client.Preconditions{UID: &job.UID})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting Job %s: %w", job.Name, err)
		}
	}
	return nil
}

// pods asks the API server: they are needed twice a run, too seldom to cache.
func (m *meter) pods(ctx context.Context, labels client.MatchingLabels) ([]corev1.Pod, error) {
	var pods corev1.PodList
	if err := m.live.List(ctx, &pods, client.InNamespace(m.d.Namespace), labels); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return pods.Items, nil
}

func (m *meter) runInProgress() *v1alpha1.Run {
	if runs := m.d.Status.Runs; len(runs) > 0 && runs[0].Phase == v1alpha1.RunRunning {
		return &runs[0]
	}
	return nil
}
