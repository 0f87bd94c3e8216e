package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// serveKafka converges a streaming meter that keeps its state in Kafka.
func (m *meter) serveKafka(ctx context.Context, w workload) (state, error) {
	stopped, err := m.mustStayStopped(ctx, w.set)
	if err != nil {
		return state{}, err
	}
	replicas := resources.Replicas(m.d)
	if stopped {
		replicas = 0
	}
	if err := m.announceScaleDown(ctx, w, replicas); err != nil {
		return state{}, err
	}
	if err := m.deploy(ctx, &w, replicas); err != nil {
		return state{}, err
	}
	switch err := m.updateStorage(ctx, w); {
	case err != nil:
		return state{}, err
	case stopped:
		return stopping(w.pods), nil
	case isRolledOut(w.set) && m.readyReplicas(w) == int(replicas):
		return m.cleanUpClaims(ctx, ready(v1alpha1.ReasonServing, "%[1]d of %[1]d replicas %[2]s as the group %[3]s",
			replicas, describeInputs(m.d), manifest.ConsumerGroup(m.d)))
	default:
		return m.replicasState(ctx, w)
	}
}

func describeInputs(d *v1alpha1.Deduplicator) string {
	var inputs []string
	if resources.HasAPI(d) {
		inputs = append(inputs, "serve on "+resources.URL(d))
	}
	if topic := resources.Kafka(d).InputTopic; topic != "" {
		inputs = append(inputs, "read the topic "+string(topic))
	}
	return strings.Join(inputs, " and ")
}

// replicasState returns the state of the least healthy replica.
func (m *meter) replicasState(ctx context.Context, w workload) (state, error) {
	set, pods, replicas := w.set, w.pods, len(w.claims)
	ordinal, worst := 0, upToDate
	for i := range replicas {
		if s := m.healthOf(set, pods[resources.PodName(m.d, i)]); s > worst {
			ordinal, worst = i, s
		}
	}
	name := resources.PodName(m.d, ordinal)

	var s state
	var err error
	switch why := m.notReadyReason(pods[name]); {
	case worst == upToDate && len(pods) > replicas:
		s = reconciling(v1alpha1.ReasonPodNotReady, "waiting for the surplus pods to stop")
	case worst == catchingUp:
		s = reconciling(v1alpha1.ReasonCatchingUp, "pod %s is not ready: %s", name, why)
	case worst == notReady && why != "":
		s = reconciling(v1alpha1.ReasonPodNotReady, "pod %s is not ready: %s", name, why)
	default:
		s, err = m.podState(ctx, w, ordinal)
	}
	if s.condition == v1alpha1.ConditionReconciling {
		s.message = fmt.Sprintf("%d of %d replicas are ready; %s", m.readyReplicas(w), replicas, s.message)
	}
	return s, err
}

// A replicaHealth ranks replicas. The meter's status describes the one with the highest
// value, which best explains why the meter is not ready.
type replicaHealth int

const (
	upToDate replicaHealth = iota
	outdated
	outdatedAndNotReady
	catchingUp
	absent
	notReady
	refusing
)

func (m *meter) healthOf(set *appsv1.StatefulSet, pod *corev1.Pod) replicaHealth {
	if pod == nil {
		return absent
	}
	_, refuses := m.refusalToStart(pod)
	isReady := m.hasCaughtUp(pod) && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready })
	switch current, hasReason := isCurrent(set, pod), m.notReadyReason(pod) != ""; {
	case current && isReady:
		return upToDate
	case isReady:
		return outdated
	case !current:
		return outdatedAndNotReady
	case hasReason && m.sampleOf(pod.Name).catchingUp:
		return catchingUp
	case refuses && !hasReason:
		return refusing
	default:
		return notReady
	}
}

// notReadyReason returns the reason that a running engine gives for not being ready. It
// returns "" for an engine that has only just restarted after a failure, so that the
// status keeps showing that failure until the restart has lasted.
func (m *meter) notReadyReason(pod *corev1.Pod) string {
	engine := engineStatus(cmp.Or(pod, &corev1.Pod{}))
	running := engine.State.Running
	if running == nil || failedExit(engine) != nil && time.Since(running.StartedAt.Time) < pollInterval {
		return ""
	}
	return m.sampleOf(pod.Name).whyNotReady
}
