package controllers

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// podState is the state of a streaming meter whose objects are as they should be.
func (m *meter) podState(ctx context.Context, set *appsv1.StatefulSet, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) (state, error) {
	if isRolledOut(set) {
		return m.serving(), nil
	}
	if isCurrent(set, pod) {
		if s, isStalled := m.refusalToStart(pod); isStalled {
			return s, nil
		}
	}
	var trouble string
	var err error
	switch {
	case isCurrent(set, pod):
		trouble, err = m.podTrouble(ctx, pod)
	case pod != nil && pod.DeletionTimestamp == nil && set.Status.ReadyReplicas == 0:
		// Kubernetes never replaces it where MaxUnavailableStatefulSet is on, as in early 1.35.
		trouble = fmt.Sprintf("waiting for pod %[1]s to be up to date: if this lasts, run kubectl delete -n %[2]s pod/%[1]s", pod.Name, pod.Namespace)
	case pod == nil && set.Status.ObservedGeneration > 0:
		trouble, err = m.creationTrouble(ctx, set)
	}

	s := reconciling(v1alpha1.ReasonPodNotReady, "%s",
		cmp.Or(trouble, "waiting for pod "+resources.PodName(m.d)+" to be up to date and ready"))
	// A claim may wait for its pod to be scheduled, so either can be what holds up the other.
	if claim.Status.Phase != corev1.ClaimBound && (trouble == "" || strings.Contains(strings.ToLower(trouble), "persistent")) {
		if s = m.awaitBinding(claim); trouble != "" {
			s.message = trouble + "; " + s.message
		}
	}
	if pod != nil || set.Status.ObservedGeneration > 0 {
		s.poll = m.troublePollInterval()
	}
	return s, err
}

func (m *meter) serving() state {
	s := ready(v1alpha1.ReasonServing, "serving on %s", resources.URL(m.d))
	s.warnings = m.lookout.warningsOf(m.key(resources.PodName(m.d)))
	for _, w := range s.warnings {
		s.message += "; " + w.message
	}
	return s
}

// streamingPod returns the meter's pod, without its spec, or nil if there is none.
func (m *meter) streamingPod(ctx context.Context) (*corev1.Pod, error) {
	var pod corev1.Pod
	if err := m.client.Get(ctx, m.key(resources.PodName(m.d)), &pod); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &pod, nil
}

// isRolledOut reports whether the one pod runs the current template and is ready.
func isRolledOut(set *appsv1.StatefulSet) bool {
	s := set.Status
	return s.ObservedGeneration == set.Generation && s.Replicas == 1 && s.UpdatedReplicas == 1 && s.ReadyReplicas == 1
}

// isCurrent reports whether there is a pod, and it was made from the current template.
func isCurrent(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	return pod != nil && set.Status.ObservedGeneration == set.Generation &&
		pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
}

// hasServed reports whether the engine has state under the current spec. As a sidecar it
// does even while the user's containers keep the pod from being ready.
func hasServed(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	return isRolledOut(set) || isCurrent(set, pod) && engineStatus(pod).Ready
}
