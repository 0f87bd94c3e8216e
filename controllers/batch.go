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

// maxRuns is how many runs a status lists, beside those that the spec still asks for.
const maxRuns = 10

// A batch is a batch meter, with what follows from its spec.
//
// The operator enters a run in status.runs before it creates the Job, so the status alone
// says whether a run may start. One Job goes at a time: the CronJob forbids overlap among
// its own, and is suspended while the operator has one to make or going.
type batch struct {
	*meter
	rule     string
	schedule *manifest.Schedule // nil if there is none
	cronJob  *batchv1.CronJob   // nil if there is none
	asked    []resources.Run    // the runs that the spec asks for, beside those of its schedule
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
	going, next, err := b.survey(ctx)
	if err != nil {
		return state{}, err
	}
	if err := b.settleCronJob(ctx, going, next != nil); err != nil {
		return state{}, err
	}
	if going == nil && next != nil && !b.d.Spec.Suspend {
		if going, err = b.start(ctx, *next); err != nil {
			return state{}, err
		}
	}
	s, err := b.state(ctx, going, next)
	if err != nil {
		return state{}, err
	}
	// A Job goes only once the status that no longer needs it is saved.
	if err := b.report(ctx, s); err != nil {
		return state{}, err
	}
	return s, b.deleteForgottenJobs(ctx)
}

func (m *meter) newBatch(ctx context.Context, rule string) (b *batch, err error) {
	b = &batch{meter: m, rule: rule}
	if b.schedule, err = manifest.ScheduleOf(m.d.Spec); err != nil {
		return nil, err
	}
	if b.schedule == nil {
		b.asked = []resources.Run{resources.SingleRun(m.d, rule)}
	} else {
		for _, slot := range b.schedule.Rerun {
			rerun := resources.Rerun(m.d, rule, b.schedule, slot)
			if slot.String() > b.schedule.At(time.Now()).String() && findRun(m.d.Status.Runs, rerun.Name) == nil {
				return nil, stalled(v1alpha1.ReasonInvalidSpec, "spec.batch.rerun: %s has not come yet: remove it", slot).polled().err()
			}
			b.asked = append(b.asked, rerun)
		}
	}
	b.cronJob, err = b.findCronJob(ctx)
	return b, err
}

// survey returns the Job that is going and the run to start next. Either may be nil.
func (b *batch) survey(ctx context.Context) (going *batchv1.Job, next *resources.Run, err error) {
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
			going = job
		case isScheduled(*run):
			next = b.resume(run)
		}
	}
	for _, run := range b.asked {
		if next == nil && findRun(b.d.Status.Runs, run.Name) == nil {
			next = &run
		}
	}
	return going, next, nil
}

// start returns the run's Job, or nil if that has ended already.
func (b *batch) start(ctx context.Context, run resources.Run) (*batchv1.Job, error) {
	// The Job can be there already if the status was lost, as in a restore.
	job, err := b.findJob(ctx, run.Name)
	if err != nil {
		return nil, err
	}
	if job != nil {
		b.enter(run, job.CreationTimestamp)
		if jobEnd(job) == nil {
			return job, nil
		}
		return nil, b.followRuns(ctx)
	}

	if err := b.checkClaim(ctx, b.d.Spec.Batch.ClaimName, "spec.batch.claimName"); err != nil {
		return nil, err
	}
	if err := b.checkIdle(ctx); err != nil {
		return nil, err
	}
	want, err := resources.Job(b.d, b.image, run)
	if err != nil {
		return nil, err
	}
	// A Job that would be refused is not entered, lest it push an older run off the list.
	if _, err := create[batchv1.Job](ctx, b.meter, want, client.DryRunAll); err != nil {
		return nil, err
	}
	if err := b.report(ctx, runState(b.enter(run, metav1.Now()))); err != nil {
		return nil, err
	}
	if job, err = create[batchv1.Job](ctx, b.meter, want); err != nil {
		return nil, err
	}
	b.event(corev1.EventTypeNormal, "RunStarted", "started Job "+run.Name)
	return job, nil
}

// enter lists a run as going, unless it is listed.
func (b *batch) enter(run resources.Run, start metav1.Time) v1alpha1.Run {
	if listed := findRun(b.d.Status.Runs, run.Name); listed != nil {
		return *listed
	}
	entry := v1alpha1.Run{
		Name: run.Name, RunID: b.d.Spec.Batch.RunID, ScheduledTime: run.ScheduledTime, Rerun: run.IsRerun,
		Phase: v1alpha1.RunRunning, StartTime: &start,
	}
	b.list(entry)
	return entry
}

// list puts a run first in the status, and drops the oldest that nothing depends on.
func (b *batch) list(run v1alpha1.Run) {
	runs := []v1alpha1.Run{run}
	for _, earlier := range b.d.Status.Runs {
		if len(runs) < maxRuns || b.isAsked(earlier.Name) || earlier.Phase == v1alpha1.RunRunning {
			runs = append(runs, earlier)
		}
	}
	b.d.Status.Runs = runs
}

func (b *batch) isAsked(name string) bool {
	return slices.ContainsFunc(b.asked, func(r resources.Run) bool { return r.Name == name })
}

// state is where the meter stands, given the Job that is going and the run that was next.
func (b *batch) state(ctx context.Context, going *batchv1.Job, next *resources.Run) (state, error) {
	if going != nil {
		return b.stateWhileGoing(ctx, going, next)
	}
	if b.d.Spec.Suspend {
		return ready(v1alpha1.ReasonSuspended, "no run starts until spec.suspend is removed"), nil
	}
	for _, asked := range b.asked {
		switch run := findRun(b.d.Status.Runs, asked.Name); {
		case run == nil || run.Phase == v1alpha1.RunRunning:
			return reconciling(v1alpha1.ReasonRunInProgress, "run %s is next", asked.Name).polled(), nil
		case run.Phase == v1alpha1.RunFailed || b.schedule == nil:
			return runState(*run), nil
		}
	}
	if err := b.checkClaim(ctx, b.d.Spec.Batch.ClaimName, "spec.batch.claimName"); err != nil {
		return state{}, err
	}
	return b.scheduleState(ctx, nil)
}

func (b *batch) stateWhileGoing(ctx context.Context, job *batchv1.Job, next *resources.Run) (state, error) {
	trouble, err := b.jobTrouble(ctx, job)
	if err != nil {
		return state{}, err
	}
	s := reconciling(v1alpha1.ReasonRunInProgress, "waiting for Job %s to finish", job.Name)
	switch {
	case trouble != "":
		s = reconciling(v1alpha1.ReasonPodNotReady, "run %s has not begun: %s", job.Name, trouble)
		err = b.replaceIfMended(ctx, job)
	case b.d.Spec.Suspend:
		s.message += ", after which the meter is suspended"
	case next != nil && next.Name != job.Name:
		s.message = fmt.Sprintf("run %s starts when Job %s, which came first, has finished", next.Name, job.Name)
	case b.schedule != nil && b.isOfCronJob(job):
		s, err = b.scheduleState(ctx, job)
	}
	s.poll = b.troublePollInterval()
	return s, err
}
