package controllers

import (
	"encoding/json"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

func findRun(runs []v1alpha1.Run, name string) *v1alpha1.Run {
	for i := range runs {
		if runs[i].Name == name {
			return &runs[i]
		}
	}
	return nil
}

// runState is the state of a meter whose spec asks for run.
func runState(run v1alpha1.Run) state {
	switch {
	case run.Phase == v1alpha1.RunRunning:
		return reconciling(v1alpha1.ReasonRunInProgress, "waiting for Job %s to finish", run.Name)
	case run.Phase == v1alpha1.RunFailed:
		return stalled(v1alpha1.ReasonRunFailed, "run %s failed: %s; change spec.batch.runID to run again", run.Name, run.Message)
	case !isCounted(run.RunCounts):
		return ready(v1alpha1.ReasonRunSucceeded, "run %s succeeded; its pod was gone before the counts were read", run.Name)
	default:
		return ready(v1alpha1.ReasonRunSucceeded, "run %s succeeded: records %d, accepted %d, duplicates %d, invalid %d",
			run.Name, *run.Records, *run.Accepted, *run.Duplicates, *run.Invalid)
	}
}

// finishRun records the outcome that a Job's last condition and the engine's
// exit tell. The exit is nil if the pod is gone.
func finishRun(run *v1alpha1.Run, end *batchv1.JobCondition, exit *corev1.ContainerStateTerminated) {
	run.CompletionTime = &end.LastTransitionTime
	// The termination message is the summary, or else the end of the log.
	var counts v1alpha1.RunCounts
	if exit != nil && json.Unmarshal([]byte(exit.Message), &counts) == nil && isCounted(counts) {
		run.RunCounts = counts
	}
	if end.Type == batchv1.JobComplete {
		run.Phase = v1alpha1.RunSucceeded
		return
	}

	run.Phase = v1alpha1.RunFailed
	switch {
	case exit == nil:
		run.Message = end.Message
	case exit.ExitCode == resources.ExitInvalidRecords && isCounted(counts):
		run.Message = fmt.Sprintf("%d of %d records were invalid, so no output was written", *counts.Invalid, *counts.Records)
	case strings.TrimSpace(exit.Message) != "":
		run.Message = truncate(strings.TrimSpace(exit.Message), maxNote)
	default:
		run.Message = fmt.Sprintf("the engine ended with status %d (%s)", exit.ExitCode, exit.Reason)
	}
}

func isCounted(c v1alpha1.RunCounts) bool {
	return c.Records != nil && c.Accepted != nil && c.Duplicates != nil && c.Invalid != nil
}

// jobEnd returns the condition that ended job, or nil while it is going.
func jobEnd(job *batchv1.Job) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

// lastExit returns how the engine ended in the latest of a Job's attempts.
func lastExit(pods []corev1.Pod) *corev1.ContainerStateTerminated {
	var last *corev1.ContainerStateTerminated
	for i := range pods {
		for _, container := range pods[i].Status.ContainerStatuses {
			exit := container.State.Terminated
			if container.Name == resources.Container && exit != nil && (last == nil || last.FinishedAt.Before(&exit.FinishedAt)) {
				last = exit
			}
		}
	}
	return last
}
