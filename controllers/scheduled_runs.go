package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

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
		b.recordMissed(schedule, at, schedule.At(at).String())
		b.enter(resources.Run{Name: job.Name, ScheduledTime: schedule.At(at).String()}, job.CreationTimestamp)
		status.LastTime = &metav1.Time{Time: at}
		if run := findRun(b.d.Status.Runs, job.Name); run.Phase == v1alpha1.RunRunning {
			if err := b.follow(ctx, run, job); err != nil {
				return err
			}
		}
	}
	// A schedule that is being replaced or removed will have no later Job to show its gap.
	if b.schedule == nil || b.schedule.Cron != status.Cron || b.schedule.Zone.String() != status.TimeZone {
		if b.recordMissed(schedule, time.Now(), "") {
			status.Since = metav1.Now()
		}
	}
	return nil
}

// accountedUntil is the time up to which every run of the schedule has been listed.
func (b *batch) accountedUntil() time.Time {
	status := b.d.Status.Schedule
	if status.LastTime != nil && status.LastTime.After(status.Since.Time) {
		return status.LastTime.Time
	}
	return status.Since.Time
}

// recordMissed lists, as one entry, the times that went by with no run. The one that is
// starting is among them if the clocks show it twice, and its Job is for the second time.
func (b *batch) recordMissed(schedule *manifest.Schedule, before time.Time, starting string) (found bool) {
	var first, last string
	count := 0
	for slot := range schedule.Between(b.accountedUntil(), before) {
		wasRerun := slices.ContainsFunc(b.d.Status.Runs, func(r v1alpha1.Run) bool { return r.ScheduledTime == slot.String() })
		if !wasRerun && slot.String() != starting {
			first, last, count = cmp.Or(first, slot.String()), slot.String(), count+1
		}
	}
	if count == 0 {
		return false
	}
	missed := v1alpha1.Run{Name: "missed-" + first, ScheduledTime: first, Phase: v1alpha1.RunMissed, CompletionTime: new(metav1.Now())}
	if missed.Message = fmt.Sprintf("no Job was found for %s", first); count > 1 {
		missed.Message = fmt.Sprintf("no Job was found for the %d times from %s to %s", count, first, last)
	}
	b.list(missed)
	b.ended = append(b.ended, missed)
	return true
}

// resume returns the run that stands in for a Job of the CronJob's that was deleted before
// its end, which the CronJob never makes again. If the spec no longer wants it, it fails.
func (b *batch) resume(run *v1alpha1.Run) *resources.Run {
	if b.schedule != nil && !b.d.Spec.Suspend {
		if _, err := b.schedule.Parse(run.ScheduledTime); err == nil {
			standIn := resources.StandIn(b.d, b.rule, *run)
			run.Name = standIn.Name
			return &standIn
		}
	}
	run.Phase, run.CompletionTime, run.Message = v1alpha1.RunFailed, new(metav1.Now()), "its Job was deleted before its end"
	b.ended = append(b.ended, *run)
	return nil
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
