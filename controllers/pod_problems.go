package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/exitcode"
	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// podProblem returns why a pod is not ready, or "" if it is merely slow to start.
func (m *meter) podProblem(ctx context.Context, pod *corev1.Pod) (string, error) {
	if pod.DeletionTimestamp != nil {
		return "", nil
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return fmt.Sprintf("pod %s cannot be scheduled: %s", pod.Name, cmp.Or(c.Message, c.Reason)), nil
		}
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Message != "" {
		return fmt.Sprintf("pod %s has failed: %s", pod.Name, pod.Status.Message), nil
	}
	// The kubelet reports volume, network and probe failures only as events.
	what, reasons := "cannot be set up", []string{"FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady"}
	for _, container := range containerStatuses(pod) {
		if problem := containerProblem(container); problem != "" {
			return fmt.Sprintf("pod %s %s", pod.Name, problem), nil
		}
		if container.State.Running != nil {
			what, reasons = "is not ready", []string{"Unhealthy"}
		}
	}
	warning, err := m.lastWarning(ctx, pod, reasons...)
	if warning == "" {
		return "", err
	}
	return fmt.Sprintf("pod %s %s: %s", pod.Name, what, warning), nil
}

// podCreationProblem returns why a StatefulSet or Job has no pod, if admission rejected
// one.
func (m *meter) podCreationProblem(ctx context.Context, workload client.Object) (string, error) {
	warning, err := m.lastWarning(ctx, workload, "FailedCreate")
	if warning == "" {
		return "", err
	}
	return "the pod cannot be created: " + warning, nil
}

func containerProblem(c corev1.ContainerStatus) string {
	waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
	switch reason := waiting.Reason; {
	case cannotPull(c):
		return fmt.Sprintf("cannot pull the image %s: %s", c.Image, cmp.Or(waiting.Message, reason))
	case failedExit(c) != nil:
		return fmt.Sprintf("keeps restarting its container %s: %s", c.Name, explainExit(c.Name, failedExit(c)))
	case reason != "" && reason != "ContainerCreating" && reason != "PodInitializing":
		return fmt.Sprintf("cannot start its container %s: %s", c.Name, cmp.Or(waiting.Message, reason))
	default:
		return ""
	}
}

func cannotPull(c corev1.ContainerStatus) bool {
	waiting := c.State.Waiting
	return waiting != nil && (strings.Contains(waiting.Reason, "Image") || waiting.Reason == "RegistryUnavailable")
}

// refusalToStart returns the state of a meter whose engine has exited with an error that a
// restart will not fix.
func (m *meter) refusalToStart(pod *corev1.Pod) (s state, isStalled bool) {
	storage := resources.Storage(m.d)
	for _, c := range containerStatuses(pod) {
		switch exit := failedExit(c); {
		case exit == nil || !isEngine(c.Name):
		// Only the engine knows what Kafka or the backup folder holds.
		case exit.ExitCode == exitcode.StateLost && (resources.Kafka(m.d) != nil || storage.Backup != nil && storage.Restore == nil):
			return stalled(v1alpha1.ReasonStateLost, "the engine refuses to start: %s", explainExit(c.Name, exit)), true
		case exit.ExitCode == exitcode.StateLost:
			fix := "set spec.streaming.storage.restore"
			if storage.Restore != nil {
				fix = "the restore in the spec has already been applied once, so change its restoreID"
			}
			return stalled(v1alpha1.ReasonStateLost, "the meter has served before but its volume holds no state, so it refuses to start: "+
				"%s, or raise spec.stateEpoch, with no previousRule, to start empty and let duplicates of earlier records pass", fix), true
		case exit.ExitCode == exitcode.Refused && terminationError(exit) != "":
			return stalled(v1alpha1.ReasonStartRefused, "the engine refuses to start: %s", terminationError(exit)), true
		}
	}
	return state{}, false
}

// failedExit returns the last failure of a container that is not ready, or nil. It ignores
// the failure once the container has been running again for a minute.
func failedExit(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	running := c.State.Running
	if c.Ready || running != nil && time.Since(running.StartedAt.Time) > time.Minute || exit == nil || exit.ExitCode == 0 {
		return nil
	}
	return exit
}

// explainExit puts a container's failure in plain words.
func explainExit(container string, exit *corev1.ContainerStateTerminated) string {
	switch message := strings.TrimSpace(exit.Message); {
	case exit.Reason == "OOMKilled" && isEngine(container):
		return "it ran out of memory, so raise spec.pod.resources.limits.memory"
	case isEngine(container) && terminationError(exit) != "":
		return terminationError(exit)
	case message != "":
		return fmt.Sprintf("it exited with code %d (%s): %s", exit.ExitCode, exit.Reason, message)
	default:
		return fmt.Sprintf("it exited with code %d (%s)", exit.ExitCode, exit.Reason)
	}
}

// terminationError extracts the engine's error from its termination message, which is the
// end of its log. It returns "" after a panic, which has the same exit code as a refusal.
func terminationError(exit *corev1.ContainerStateTerminated) string {
	const prefix = "\ndedup: "
	log := "\n" + exit.Message
	start := strings.LastIndex(log, prefix)
	if start < 0 {
		return ""
	}
	return strings.Join(strings.Fields(log[start+len(prefix):]), " ")
}

func isEngine(container string) bool {
	return container == resources.Container || container == resources.RestoreContainer
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// engineStatus is empty until the kubelet has reported.
func engineStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, c := range containerStatuses(pod) {
		if c.Name == resources.Container {
			return c
		}
	}
	return corev1.ContainerStatus{}
}

// lastWarning returns the message of o's latest event with one of those reasons.
func (m *meter) lastWarning(ctx context.Context, o client.Object, reasons ...string) (string, error) {
	var events corev1.EventList
	err := m.operator.live.List(ctx, &events, client.InNamespace(o.GetNamespace()),
		client.MatchingFields{"involvedObject.uid": string(o.GetUID()), "type": corev1.EventTypeWarning})
	if err != nil {
		return "", fmt.Errorf("listing the events of %s: %w", o.GetName(), err)
	}
	var last corev1.Event
	for _, event := range events.Items {
		if slices.Contains(reasons, event.Reason) && !event.LastTimestamp.Before(&last.LastTimestamp) {
			last = event
		}
	}
	return last.Message, nil
}

// eventPollInterval is the wait until events are read again. Events are not watched and
// are costly to list, so the wait grows the longer the meter has been not ready.
func (m *meter) eventPollInterval() time.Duration {
	ready := meta.FindStatusCondition(m.saved.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != m.d.Generation || ready.Status == "True" {
		return pollInterval
	}
	return min(max(pollInterval, time.Since(ready.LastTransitionTime.Time)/10), idlePollInterval)
}
