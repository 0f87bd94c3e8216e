package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	"k8s.io/utils/ptr"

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
		owned, err := batchv1ac.ExtractCronJob(b.cronJob, resources.Manager)
		if err != nil {
			return fmt.Errorf("reading the managed fields of the CronJob: %w", err)
		}
		owned.Spec.WithSuspend(true)
		if b.cronJob, err = apply(ctx, b.meter, b.cronJob, owned, batchv1ac.ExtractCronJob); err != nil {
			return err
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

// recordScheduledRuns lists the Jobs that the CronJob has made since the last look, and
// the times before each for which it made none.
func (b *batch) recordScheduledRuns(ctx context.Context) error {
	status := b.d.Status.Schedule
	if b.cronJob == nil {
		return nil
	}
	if status == nil {
		status = &v1alpha1.ScheduleStatus{Cron: b.cronJob.Spec.Schedule, TimeZone: ptr.Deref(b.cronJob.Spec.TimeZone, "UTC"), Since: metav1.Now()}
		b.d.Status.Schedule = status
	}
	// These Jobs followed the schedule that was in place, whatever the spec has now.
	schedule, err := manifest.ScheduleOf(v1alpha1.DeduplicatorSpec{
		Batch: &v1alpha1.Batch{Schedule: status.Cron, ScheduleTimeZone: v1alpha1.TimeZone(status.TimeZone)},
	})
	if schedule == nil || err != nil {
		return nil //nolint:nilerr // It was edited by hand, and is about to be put right.
	}
	// A Job that the cache has yet to see would be lost if the schedule were now removed.
	jobs, err := b.jobs(ctx, b.live)
	if err != nil {
		return err
	}
	jobs = slices.DeleteFunc(jobs, func(job batchv1.Job) bool { return !b.isOfCronJob(&job) || b.wasRecorded(&job) })
	slices.SortFunc(jobs, func(x, y batchv1.Job) int { return scheduledTime(&x).Compare(scheduledTime(&y)) })
	for i := range jobs {
		job, at := &jobs[i], scheduledTime(&jobs[i])
		b.recordMissed(schedule, at)
		b.enter(resources.ScheduledRun(b.d, b.rule, job.Name, schedule.At(at).String()), job.CreationTimestamp)
		status.LastTime = &metav1.Time{Time: at}
		if run := findRun(b.d.Status.Runs, job.Name); run.Phase == v1alpha1.RunRunning {
			if err := b.follow(ctx, run, job); err != nil {
				return err
			}
		}
	}
	return nil
}

// recordMissed lists, as one entry, the times that went by with no run before this one.
func (b *batch) recordMissed(schedule *manifest.Schedule, before time.Time) {
	since := b.d.Status.Schedule.Since
	if last := b.d.Status.Schedule.LastTime; last != nil && last.After(since.Time) {
		since = *last
	}
	var first, last string
	count := 0
	for slot := range schedule.Between(since.Time, before) {
		wasRerun := slices.ContainsFunc(b.d.Status.Runs, func(r v1alpha1.Run) bool { return r.ScheduledTime == slot.String() })
		if !wasRerun {
			first, last, count = cmp.Or(first, slot.String()), slot.String(), count+1
		}
	}
	if count == 0 {
		return
	}
	missed := v1alpha1.Run{Name: "missed-" + first, ScheduledTime: first, Phase: v1alpha1.RunMissed, CompletionTime: new(metav1.Now())}
	if missed.Message = fmt.Sprintf("the run for %s never started", first); count > 1 {
		missed.Message = fmt.Sprintf("the %d runs for %s to %s never started", count, first, last)
	}
	b.list(missed)
	b.ended = append(b.ended, missed)
}

// resume returns the run that stands in for a Job of the CronJob's that was deleted before
// its end, which the CronJob never makes again. If the spec no longer wants it, it fails.
func (b *batch) resume(run *v1alpha1.Run) *resources.Run {
	if b.schedule != nil && !b.d.Spec.Suspend {
		if _, err := b.schedule.Parse(run.ScheduledTime); err == nil {
			return new(resources.ScheduledRun(b.d, b.rule, run.Name, run.ScheduledTime))
		}
	}
	run.Phase, run.CompletionTime, run.Message = v1alpha1.RunFailed, new(metav1.Now()), "its Job was deleted before its end"
	b.ended = append(b.ended, *run)
	return nil
}

// scheduled is the state of a meter whose schedule is in place. A run that has failed
// does not stall it, since the next may well succeed.
func (b *batch) scheduled() state {
	s := ready(v1alpha1.ReasonScheduled, "runs at %q in %s", b.schedule.Cron, b.schedule.Zone)
	if i := slices.IndexFunc(b.d.Status.Runs, func(r v1alpha1.Run) bool { return r.Phase != v1alpha1.RunRunning }); i >= 0 {
		s.message += "; " + runState(b.d.Status.Runs[i]).message
	}
	return s
}

// isOfCronJob is false for a Job that was made from the CronJob by hand.
func (b *batch) isOfCronJob(job *batchv1.Job) bool {
	return b.cronJob != nil && metav1.IsControlledBy(job, b.cronJob) && !scheduledTime(job).IsZero()
}

func (b *batch) wasRecorded(job *batchv1.Job) bool {
	status := b.d.Status.Schedule
	return b.isOfCronJob(job) && status != nil && status.LastTime != nil && !scheduledTime(job).After(status.LastTime.Time)
}

// isScheduled reports whether run began as a Job of the CronJob's.
func isScheduled(run v1alpha1.Run) bool { return run.ScheduledTime != "" && !run.Rerun }

// scheduledTime is zero for a Job that no schedule started.
func scheduledTime(job *batchv1.Job) time.Time {
	at, _ := time.Parse(time.RFC3339, job.Annotations[batchv1.CronJobScheduledTimestampAnnotation])
	return at
}
