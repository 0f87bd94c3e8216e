package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"metering.dev/dedup/api/v1alpha1"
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
	poll       time.Duration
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
	p := preflight{job: *want.Name, image: resources.ImageOf(template).Name, poll: pollInterval}
	job, err := read[batchv1.Job](ctx, m, p.job)
	switch {
	case err != nil:
		return p, err
	case job == nil:
		p.problem, err = m.createPreflight(ctx, want)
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
		}
	}
	return p, err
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

// preflightFailure returns what a preflight's containers have failed at, or "" if none has.
func preflightFailure(pods []corev1.Pod, end *batchv1.JobCondition) (problem string, refused bool) {
	for i := range pods {
		statuses := containerStatuses(&pods[i])
		// The kubelet alternates between two messages, and each would rewrite the status of every meter that waits.
		if isUnfinished(pods[i]) && slices.ContainsFunc(statuses, cannotPull) {
			return "it cannot be pulled, so check its name and the pull secrets", false
		}
		// The Job replaces a pod that was evicted.
		for _, c := range statuses {
			if exit := failedExit(c); exit != nil && end != nil {
				refusal := terminationError(exit)
				return cmp.Or(refusal, explainExit(c.Name, exit)), refusal != ""
			}
		}
	}
	if end != nil {
		return cmp.Or(end.Message, end.Reason, "the Job has failed"), false
	}
	return "", false
}

// metersBehindPreflight maps a preflight's Job or pod to the meters that may wait for it.
func (r *reconciler) metersBehindPreflight(ctx context.Context, o client.Object) (meters []reconcile.Request) {
	if o.GetLabels()[resources.LabelComponent] != resources.ComponentPreflight {
		return nil
	}
	var all metav1.PartialObjectMetadataList
	all.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind + "List"))
	if err := r.client.List(ctx, &all, client.InNamespace(o.GetNamespace())); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the meters that may wait for a preflight Job")
	}
	for i := range all.Items {
		meters = append(meters, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&all.Items[i])})
	}
	return meters
}
