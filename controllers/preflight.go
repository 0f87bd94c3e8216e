package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"metering.dev/dedup/controllers/internal/resources"
)

// preflightRetry is how long a failed preflight stands before it runs again.
const preflightRetry = 5 * time.Minute

// A preflight is the result so far of a preflight Job.
type preflight struct {
	job, image string
	passed     bool
	problem    string // why it has failed or cannot start, if it has or cannot
	refused    bool   // the engine ran, and refused a flag or the manifest
	manifest   string // the one that the Job checks, which may be another meter's
	poll       time.Duration
}

// refusedAName reports whether the engine lacks a field or flag. Any other refusal may be of a value.
func (p preflight) refusedAName() bool {
	return strings.Contains(p.problem, ": is not a field") || strings.Contains(p.problem, "unknown flag")
}

func (p preflight) String() string {
	if p.problem == "" {
		return fmt.Sprintf("Job %s checks the image %s", p.job, p.image)
	}
	return fmt.Sprintf("the image %s has not passed the check by Job %s: %s", p.image, p.job, p.problem)
}

// runPreflight starts the preflight of a pod template, unless this or a similar meter has done so.
func (m *meter) runPreflight(ctx context.Context, template *corev1.PodTemplateSpec) (preflight, error) {
	want, err := resources.Preflight(m.d.Namespace, template)
	if err != nil {
		return preflight{}, err
	}
	image := resources.ImageOf(template).Name
	p, err := m.runPreflightJob(ctx, want, image)
	if err != nil || !p.refused || p.refusedAName() || p.manifest == template.Annotations[resources.AnnotationManifest] {
		return p, err
	}
	// The refused value may be another meter's, or may have been corrected since.
	if err := resources.Unshare(want); err != nil {
		return p, err
	}
	return m.runPreflightJob(ctx, want, image)
}

func (m *meter) runPreflightJob(ctx context.Context, want *batchv1ac.JobApplyConfiguration, image string) (preflight, error) {
	p := preflight{job: *want.Name, image: image, poll: pollInterval}
	job, err := read[batchv1.Job](ctx, m, p.job)
	switch {
	case err != nil:
		return p, err
	case job == nil:
		p.problem, err = m.createPreflight(ctx, want)
		if p.problem != "" {
			p.poll = idlePollInterval // Every meter in the namespace sends the same Job.
			err = m.makeRoomForPreflight(ctx, p.job)
		}
		return p, err
	}

	end := jobEnd(job)
	if end != nil && end.Type == batchv1.JobComplete {
		p.passed = true
		return p, nil
	}
	pods, err := m.pods(ctx, m.operator.client, client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)})
	if err != nil {
		return p, err
	}
	p.passed = slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return hasPassed(&pod, want) })
	if p.passed {
		return p, nil
	}
	p.manifest = job.Spec.Template.Annotations[resources.AnnotationManifest]
	p.problem, p.refused = preflightFailure(pods, end)
	// The same engine would only refuse again.
	if end != nil && !p.refused && (end.Reason == batchv1.JobReasonDeadlineExceeded || time.Since(end.LastTransitionTime.Time) > preflightRetry) {
		return p, m.remove(ctx, job)
	}
	// Events are costly to list, and many meters may wait for one Job.
	if time.Since(job.CreationTimestamp.Time) >= pollInterval {
		p.poll = idlePollInterval
		if p.problem == "" {
			p.problem, err = m.jobProblem(ctx, job)
			if p.problem != "" && err == nil {
				err = m.makeRoomForPreflight(ctx, p.job)
			}
		}
	}
	return p, err
}

// makeRoomForPreflight deletes the other preflights that cannot pull their image, because that of a mistyped
// tag may hold the quota that its correction needs. A meter that still waits for one creates it again, so
// each is left alone for a while first.
func (m *meter) makeRoomForPreflight(ctx context.Context, name string) error {
	pods, err := m.pods(ctx, m.operator.client, client.MatchingLabels{resources.LabelComponent: resources.ComponentPreflight})
	for i := range pods {
		pod := &pods[i]
		job, started := pod.Labels[batchv1.JobNameLabel], pod.Status.StartTime
		isStuck := started != nil && time.Since(started.Time) > idlePollInterval && slices.ContainsFunc(containerStatuses(pod), cannotPull)
		if isStuck && job != name && pod.DeletionTimestamp == nil {
			uid := types.UID(pod.Labels[batchv1.ControllerUidLabel])
			err = cmp.Or(err, m.remove(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: job, UID: uid}}))
		}
	}
	return err
}

// createPreflight returns a refusal of the Job as a problem, because the meter itself is unharmed.
func (m *meter) createPreflight(ctx context.Context, want *batchv1ac.JobApplyConfiguration) (problem string, err error) {
	_, err = create[batchv1.Job](ctx, m, want)
	_, isInvalid := errors.AsType[*blockedError](err)
	switch {
	case isInvalid || apierrors.IsForbidden(err):
		return err.Error(), nil
	case apierrors.IsAlreadyExists(err):
		return "", nil
	default:
		return "", err
	}
}

// hasPassed looks only at the Job's own containers, because a webhook may add one that never ends.
func hasPassed(pod *corev1.Pod, job *batchv1ac.JobApplyConfiguration) bool {
	for _, check := range job.Spec.Template.Spec.Containers {
		if !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.Name == *check.Name && c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
		}) {
			return false
		}
	}
	return true
}

// preflightFailure returns what a preflight's containers have failed at, or "" if none has.
func preflightFailure(pods []corev1.Pod, end *batchv1.JobCondition) (problem string, refused bool) {
	for i := range pods {
		statuses := containerStatuses(&pods[i])
		// The kubelet alternates between two messages, and each would rewrite the status of every meter that waits.
		if isUnfinished(pods[i]) && slices.ContainsFunc(statuses, cannotPull) {
			return "it cannot be pulled, so check its name and the pull secrets", false
		}
		for _, c := range statuses {
			switch exit := failedExit(c); {
			case exit == nil:
			case terminationError(exit) != "":
				return terminationError(exit), true
			case end != nil: // Until then, the Job may replace a pod that was evicted.
				return explainExit(c.Name, exit), false
			}
		}
	}
	if end != nil {
		return cmp.Or(end.Message, end.Reason, "the Job has failed"), false
	}
	return "", false
}

// isOfAPreflight matches a preflight's Job or pod, for which any meter in its namespace may wait.
var isOfAPreflight = predicate.NewPredicateFuncs(func(o client.Object) bool {
	return o.GetLabels()[resources.LabelComponent] == resources.ComponentPreflight
})
