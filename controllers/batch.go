package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// maxRuns is how many runs the status lists. Runs that are active, or that the spec still
// requests, are listed even beyond it.
const maxRuns = 10

// A batch is a batch meter and the values derived from its spec.
//
// The operator adds a run to status.runs before it creates the Job, so the status alone
// decides whether a run may start. Only one Job runs at a time: the CronJob forbids
// overlap among its own Jobs, and is suspended while the operator has a Job to create or
// wait for.
type batch struct {
	*meter
	rule      string
	schedule  *manifest.Schedule // nil if there is none
	cronJob   *batchv1.CronJob   // nil if there is none
	requested []resources.Run    // the runs that the spec requests, other than scheduled ones
}

// runBatch converges a batch meter, given its rule's canonical text.
func (m *meter) runBatch(ctx context.Context, rule string) (state, error) {
	b, err := m.newBatch(ctx, rule)
	if err != nil {
		return state{}, err
	}
	if err := b.recordScheduledRuns(ctx); err != nil {
		return state{}, err
	}
	active, next, err := b.findActiveAndNext(ctx)
	if err != nil {
		return state{}, err
	}
	if err := b.chooseBatchEngine(ctx, active == nil && next != nil); err != nil {
		return state{}, err
	}
	if err := b.syncCronJob(ctx, active, next != nil); err != nil {
		return state{}, err
	}
	b.recordEngine()
	if active == nil && next != nil && !b.d.Spec.Suspend {
		active, err = b.start(ctx, *next)
		if err != nil {
			return state{}, err
		}
	}
	s, err := b.state(ctx, active, next)
	if err != nil {
		return state{}, err
	}
	// Save the status first, so that no Job is deleted while the saved status needs it.
	if err := b.saveStatus(ctx, s); err != nil {
		return state{}, err
	}
	return s, b.deleteUnlistedJobs(ctx)
}

func (m *meter) newBatch(ctx context.Context, rule string) (b *batch, err error) {
	b = &batch{meter: m, rule: rule}
	b.schedule, err = manifest.ScheduleOf(m.d.Spec)
	if err != nil {
		return nil, err
	}
	if b.schedule == nil {
		b.requested = []resources.Run{resources.SingleRun(m.d, rule)}
	} else {
		for _, slot := range b.schedule.Rerun {
			rerun := resources.Rerun(m.d, rule, b.schedule, slot)
			if slot.String() > b.schedule.At(time.Now()).String() && findRun(m.d.Status.Runs, rerun.Name) == nil {
				return nil, stalled(v1alpha1.ReasonInvalidSpec, "spec.batch.rerun: %s is in the future: remove it", slot).polled().err()
			}
			b.requested = append(b.requested, rerun)
		}
	}
	b.cronJob, err = b.findCronJob(ctx)
	return b, err
}

// findActiveAndNext returns the active Job and the run to start next. Either may be nil.
func (b *batch) findActiveAndNext(ctx context.Context) (active *batchv1.Job, next *resources.Run, err error) {
	for i := range b.d.Status.Runs {
		run := &b.d.Status.Runs[i]
		if run.Phase != v1alpha1.RunRunning {
			continue
		}
		job, err := b.findJob(ctx, run.Name)
		switch {
		case err != nil:
			return nil, nil, err
		case job != nil:
			active = job
		case isScheduled(*run):
			next = b.resume(run)
		}
	}
	for _, run := range b.requested {
		if next == nil && findRun(b.d.Status.Runs, run.Name) == nil {
			next = &run
		}
	}
	return active, next, nil
}

// start creates the run's Job and returns it. It returns nil if the Job has already
// finished.
func (b *batch) start(ctx context.Context, run resources.Run) (*batchv1.Job, error) {
	// The Job may already exist if the status was lost, as after a cluster restore.
	job, err := b.findJob(ctx, run.Name)
	if err != nil {
		return nil, err
	}
	if job != nil {
		b.recordStart(run, job.CreationTimestamp)
		if jobEnd(job) == nil {
			return job, nil
		}
		return nil, b.recordFinishedRuns(ctx)
	}

	if err := b.checkClaim(ctx, b.d.Spec.Batch.ClaimName, "spec.batch.claimName"); err != nil {
		return nil, err
	}
	if err := b.checkIdle(ctx); err != nil {
		return nil, err
	}
	want, err := resources.Job(b.d, b.engine.image, run)
	if err != nil {
		return nil, err
	}
	// Try a dry run first, so that a Job which cannot be created does not push an older
	// run out of the status.
	if _, err := create[batchv1.Job](ctx, b.meter, want, client.DryRunAll); err != nil {
		return nil, err
	}
	if err := b.saveStatus(ctx, runState(b.recordStart(run, metav1.Now()))); err != nil {
		return nil, err
	}
	job, err = create[batchv1.Job](ctx, b.meter, want)
	if err != nil {
		return nil, err
	}
	b.event(corev1.EventTypeNormal, "RunStarted", "started Job "+run.Name)
	return job, nil
}

// recordStart adds a run to the status as running, unless it is already there.
func (b *batch) recordStart(run resources.Run, start metav1.Time) v1alpha1.Run {
	if listed := findRun(b.d.Status.Runs, run.Name); listed != nil {
		return *listed
	}
	entry := v1alpha1.Run{
		Name: run.Name, RunID: b.d.Spec.Batch.RunID, ScheduledTime: run.ScheduledTime, Rerun: run.IsRerun,
		Phase: v1alpha1.RunRunning, StartTime: &start,
	}
	b.prependRun(entry)
	return entry
}

// prependRun puts a run first in the status, and drops the oldest runs that are neither
// active nor requested.
func (b *batch) prependRun(run v1alpha1.Run) {
	runs := []v1alpha1.Run{run}
	for _, earlier := range b.d.Status.Runs {
		if len(runs) < maxRuns || b.isRequested(earlier.Name) || earlier.Phase == v1alpha1.RunRunning {
			runs = append(runs, earlier)
		}
	}
	b.d.Status.Runs = runs
}

func (b *batch) isRequested(name string) bool {
	return slices.ContainsFunc(b.requested, func(r resources.Run) bool { return r.Name == name })
}

// state returns the meter's state, given the active Job and the next run.
func (b *batch) state(ctx context.Context, active *batchv1.Job, next *resources.Run) (state, error) {
	if active != nil {
		return b.stateWhileActive(ctx, active, next)
	}
	if b.d.Spec.Suspend {
		return ready(v1alpha1.ReasonSuspended, "no run starts until spec.suspend is removed"), nil
	}
	for _, requested := range b.requested {
		switch run := findRun(b.d.Status.Runs, requested.Name); {
		case run == nil || run.Phase == v1alpha1.RunRunning:
			return reconciling(v1alpha1.ReasonRunInProgress, "run %s is next", requested.Name).polled(), nil
		case run.Phase == v1alpha1.RunFailed || b.schedule == nil:
			return runState(*run), nil
		}
	}
	if err := b.checkClaim(ctx, b.d.Spec.Batch.ClaimName, "spec.batch.claimName"); err != nil {
		return state{}, err
	}
	return b.scheduleState(ctx, nil)
}

func (b *batch) stateWhileActive(ctx context.Context, job *batchv1.Job, next *resources.Run) (state, error) {
	problem, err := b.jobProblem(ctx, job)
	if err != nil {
		return state{}, err
	}
	s := reconciling(v1alpha1.ReasonRunInProgress, "waiting for Job %s to finish", job.Name)
	switch {
	case problem != "":
		s = reconciling(v1alpha1.ReasonPodNotReady, "run %s has not started: %s", job.Name, problem)
		err = b.replaceIfPodSettingsChanged(ctx, job)
	case b.d.Spec.Suspend:
		s.message += ", after which the meter is suspended"
	case next != nil && next.Name != job.Name:
		s.message = fmt.Sprintf("run %s starts when the earlier Job %s has finished", next.Name, job.Name)
	case b.schedule != nil && b.isFromCronJob(job):
		s, err = b.scheduleState(ctx, job)
	}
	s.poll = b.eventPollInterval()
	return s, err
}
