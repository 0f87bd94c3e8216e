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

// findCronJob asks the API server, since it takes a suspended CronJob as leave to start a
// Job. It minds a CronJob of somebody else's only if the meter needs its name.
func (b *batch) findCronJob(ctx context.Context) (*batchv1.CronJob, error) {
	var cronJob batchv1.CronJob
	if err := b.live.Get(ctx, b.key(b.d.Name), &cronJob); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading CronJob %s: %w", b.d.Name, err)
	}
	switch obstacle := b.checkUsable("CronJob", &cronJob); {
	case obstacle == nil:
		return &cronJob, nil
	case b.schedule == nil:
		return nil, nil
	default:
		return nil, obstacle
	}
}

// settleCronJob brings the CronJob in line with the spec, given the Job that is going, if
// any, and whether the operator has a run to start.
func (b *batch) settleCronJob(ctx context.Context, going *batchv1.Job, hasNext bool) error {
	if b.schedule == nil {
		return b.retireCronJob(ctx, going)
	}
	suspend := b.d.Spec.Suspend || hasNext || going != nil && !b.isOfCronJob(going)
	want, err := resources.CronJob(b.d, b.image, b.rule, b.schedule.Zone.String(), suspend)
	if err != nil {
		return err
	}
	if b.cronJob, err = apply(ctx, b.meter, b.cronJob, want, batchv1ac.ExtractCronJob); err != nil {
		return err
	}
	now := v1alpha1.ScheduleStatus{Cron: b.schedule.Cron, TimeZone: b.schedule.Zone.String(), Since: metav1.Now()}
	if was := b.d.Status.Schedule; was != nil {
		if now.LastTime = was.LastTime; was.Cron == now.Cron && was.TimeZone == now.TimeZone {
			return nil
		}
	}
	b.d.Status.Schedule = &now
	return nil
}

// retireCronJob lets the CronJob's last Job finish, since that would be deleted with it.
func (b *batch) retireCronJob(ctx context.Context, going *batchv1.Job) error {
	if b.cronJob == nil {
		b.d.Status.Schedule = nil
		return nil
	}
	if !ptr.Deref(b.cronJob.Spec.Suspend, false) {
		patch := client.MergeFromWithOptions(b.cronJob.DeepCopy(), client.MergeFromWithOptimisticLock{})
		b.cronJob.Spec.Suspend = new(true)
		if err := b.client.Patch(ctx, b.cronJob, patch); err != nil {
			return fmt.Errorf("suspending CronJob %s: %w", b.cronJob.Name, err)
		}
	}
	if going != nil {
		return nil
	}
	if err := b.checkIdle(ctx); err != nil {
		return err
	}
	// Its Jobs go with it, so what they did is saved first.
	if err := b.report(ctx, reconciling(v1alpha1.ReasonAwaitingDeletion, "CronJob %s is being deleted", b.cronJob.Name)); err != nil {
		return err
	}
	if err := b.remove(ctx, b.cronJob); err != nil {
		return err
	}
	b.cronJob, b.d.Status.Schedule = nil, nil
	return nil
}

// lateness is how long after its time a run may take to appear.
const lateness = 5 * time.Minute

// scheduleState is the state of a meter whose schedule is in place, given its Job that is
// going, if any. A run that has failed does not stall it, since the next may well succeed.
func (b *batch) scheduleState(ctx context.Context, going *batchv1.Job) (state, error) {
	due := b.schedule.Next(b.accountedUntil())
	untilLate := time.Until(due.Add(lateness))
	if !due.IsZero() && untilLate <= 0 {
		return b.overdue(ctx, b.schedule.At(due), going)
	}
	s := ready(v1alpha1.ReasonScheduled, "runs at %q in %s", b.schedule.Cron, b.schedule.Zone)
	if i := slices.IndexFunc(b.d.Status.Runs, func(r v1alpha1.Run) bool { return r.Phase != v1alpha1.RunRunning }); i >= 0 {
		s.message += "; " + runState(b.d.Status.Runs[i]).message
	}
	s.poll = max(0, untilLate)
	return s, nil
}

// overdue warns only if it knows a cause, since a meter that resumes is overdue for a moment.
func (b *batch) overdue(ctx context.Context, due manifest.Slot, going *batchv1.Job) (state, error) {
	s := reconciling(v1alpha1.ReasonRunOverdue, "the run for %s has not started", due)
	s.poll = b.troublePollInterval()
	cause, err := b.lastWarning(ctx, b.cronJob, "FailedCreate")
	if going != nil {
		cause = fmt.Sprintf("Job %s is still going", going.Name)
	}
	if cause != "" {
		s.message += ": " + cause
		s.warnings = []warning{{s.reason, s.message}}
	}
	return s, err
}
