package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// findCronJob bypasses the cache, because the operator starts a Job only if the CronJob is
// really suspended. Another owner's CronJob is an error only if the meter has a schedule,
// and so needs the name.
func (b *batch) findCronJob(ctx context.Context) (*batchv1.CronJob, error) {
	var cronJob batchv1.CronJob
	if err := b.operator.live.Get(ctx, b.key(b.d.Name), &cronJob); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading CronJob %s: %w", b.d.Name, err)
	}
	switch err := b.checkUsable("CronJob", &cronJob); {
	case err == nil:
		return &cronJob, nil
	case b.schedule == nil:
		return nil, nil
	default:
		return nil, err
	}
}

// syncCronJob makes the CronJob match the spec, given the active Job, if any, and whether
// the operator has a run to start.
func (b *batch) syncCronJob(ctx context.Context, active *batchv1.Job, hasNext bool) error {
	if b.schedule == nil {
		return b.removeCronJob(ctx, active)
	}
	if b.engine.keepsTemplate {
		return b.suspendCronJob(ctx)
	}
	suspend := b.d.Spec.Suspend || hasNext || active != nil && !b.isFromCronJob(active)
	want, err := resources.CronJob(b.d, b.engine.image, b.rule, b.schedule.Zone.String(), suspend)
	if err != nil {
		return err
	}
	b.cronJob, err = apply(ctx, b.meter, b.cronJob, want, batchv1ac.ExtractCronJob)
	if err != nil {
		return err
	}
	now := v1alpha1.ScheduleStatus{Cron: b.schedule.Cron, TimeZone: b.schedule.Zone.String(), Since: metav1.Now()}
	if was := b.d.Status.Schedule; was != nil {
		now.LastTime = was.LastTime
		if was.Cron == now.Cron && was.TimeZone == now.TimeZone {
			return nil
		}
	}
	b.d.Status.Schedule = &now
	return nil
}

// removeCronJob deletes the CronJob once its last Job has finished, because deleting a
// CronJob also deletes its Jobs.
func (b *batch) removeCronJob(ctx context.Context, active *batchv1.Job) error {
	if b.cronJob == nil {
		b.d.Status.Schedule = nil
		return nil
	}
	if err := b.suspendCronJob(ctx); err != nil {
		return err
	}
	if active != nil {
		return nil
	}
	if err := b.checkIdle(ctx); err != nil {
		return err
	}
	// Save the Jobs' outcomes before they are deleted with the CronJob.
	if err := b.saveStatus(ctx, reconciling(v1alpha1.ReasonAwaitingDeletion, "CronJob %s is being deleted", b.cronJob.Name)); err != nil {
		return err
	}
	if err := b.remove(ctx, b.cronJob); err != nil {
		return err
	}
	b.cronJob, b.d.Status.Schedule = nil, nil
	return nil
}

// suspendCronJob changes nothing else in the CronJob, if there is one.
func (b *batch) suspendCronJob(ctx context.Context) error {
	if b.cronJob == nil || ptr.Deref(b.cronJob.Spec.Suspend, false) {
		return nil
	}
	patch := client.MergeFromWithOptions(b.cronJob.DeepCopy(), client.MergeFromWithOptimisticLock{})
	b.cronJob.Spec.Suspend = new(true)
	if err := b.operator.client.Patch(ctx, b.cronJob, patch); err != nil {
		return fmt.Errorf("suspending CronJob %s: %w", b.cronJob.Name, err)
	}
	return nil
}

// overdueAfter is how long after its scheduled time a run's Job may take to appear.
const overdueAfter = 5 * time.Minute

// scheduleState returns the state of a scheduled meter, given its active Job, if any. A
// failed run does not stall the meter, because the next one may succeed.
func (b *batch) scheduleState(ctx context.Context, active *batchv1.Job) (state, error) {
	due := b.schedule.Next(b.accountedUntil())
	untilLate := time.Until(due.Add(overdueAfter))
	if !due.IsZero() && untilLate <= 0 {
		return b.overdue(ctx, b.schedule.At(due), active)
	}
	s := ready(v1alpha1.ReasonScheduled, "runs at %q in %s", b.schedule.Cron, b.schedule.Zone)
	if i := slices.IndexFunc(b.d.Status.Runs, func(r v1alpha1.Run) bool { return r.Phase != v1alpha1.RunRunning }); i >= 0 {
		s.message += "; " + runState(b.d.Status.Runs[i]).message
	}
	s.poll = max(0, untilLate)
	return s, nil
}

// overdue raises a warning only if it knows the cause, because a resumed meter is always
// briefly overdue.
func (b *batch) overdue(ctx context.Context, due manifest.Slot, active *batchv1.Job) (state, error) {
	s := reconciling(v1alpha1.ReasonRunOverdue, "the run for %s has not started", due)
	s.poll = b.eventPollInterval()
	cause, err := b.lastWarning(ctx, b.cronJob, "FailedCreate")
	if active != nil {
		cause = fmt.Sprintf("Job %s is still running", active.Name)
	}
	if cause != "" {
		s.message += ": " + cause
		s.warnings = []warning{{s.reason, s.message}}
	}
	return s, err
}
