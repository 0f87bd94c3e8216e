package controllers

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// serveKafka converges a streaming meter that reads from Kafka.
func (m *meter) serveKafka(ctx context.Context, w workload) (state, error) {
	stopped, err := m.mustStayStopped(ctx, w.set)
	if err != nil {
		return state{}, err
	}
	replicas := resources.Replicas(m.d)
	if stopped {
		replicas = 0
	}
	if err := m.deploy(ctx, &w, replicas); err != nil {
		return state{}, err
	}
	switch err := m.updateStorage(ctx, w); {
	case err != nil:
		return state{}, err
	case stopped:
		return stopping(w.pods), nil
	case isRolledOut(w.set):
		return m.cleanUpClaims(ctx, m.withWarnings(ready(v1alpha1.ReasonServing, "%[1]d of %[1]d replicas read the topic %[2]s as the group %[3]s",
			replicas, resources.Kafka(m.d).InputTopic, manifest.ConsumerGroup(m.d)), w.pods))
	default:
		s, err := m.replicasState(ctx, w)
		return m.withWarnings(s, w.pods), err
	}
}

// replicasState is the state of the replica that has most to tell.
func (m *meter) replicasState(ctx context.Context, w workload) (state, error) {
	set, pods, replicas := w.set, w.pods, len(w.claims)
	ordinal, worst := 0, upToDate
	for i := range replicas {
		if s := m.standingOf(set, pods[resources.PodName(m.d, i)]); s > worst {
			ordinal, worst = i, s
		}
	}
	name := resources.PodName(m.d, ordinal)

	var s state
	var err error
	switch why := m.ownWords(pods[name]); {
	case worst == upToDate && len(pods) > replicas:
		s = reconciling(v1alpha1.ReasonPodNotReady, "waiting for the others to stop")
	case worst == catchingUp:
		s = reconciling(v1alpha1.ReasonCatchingUp, "pod %s is not ready: %s", name, why)
	case worst == notReady && why != "":
		s = reconciling(v1alpha1.ReasonPodNotReady, "pod %s is not ready: %s", name, why)
	default:
		s, err = m.podState(ctx, w, ordinal)
	}
	if s.condition == v1alpha1.ConditionReconciling {
		s.message = fmt.Sprintf("%d of %d replicas are ready; %s", min(int(set.Status.ReadyReplicas), replicas), replicas, s.message)
	}
	return s, err
}

// A standing is how much a replica has to tell of why its meter is not ready.
type standing int

const (
	upToDate standing = iota
	outdated
	outdatedAndNotReady
	catchingUp
	absent
	notReady
	refusing
)

func (m *meter) standingOf(set *appsv1.StatefulSet, pod *corev1.Pod) standing {
	if pod == nil {
		return absent
	}
	_, refuses := m.refusalToStart(pod)
	switch current, isReady, speaks := isCurrent(set, pod), engineStatus(pod).Ready, m.ownWords(pod) != ""; {
	case current && isReady:
		return upToDate
	case isReady:
		return outdated
	case !current:
		return outdatedAndNotReady
	case speaks && m.lookout.readingOf(m.key(pod.Name)).catchingUp:
		return catchingUp
	case refuses && !speaks:
		return refusing
	default:
		return notReady
	}
}

// ownWords is why a running engine says that it is not ready. One that has only just
// started again may be about to fail as it did before, so that failure stands for now.
func (m *meter) ownWords(pod *corev1.Pod) string {
	engine := engineStatus(cmp.Or(pod, &corev1.Pod{}))
	running := engine.State.Running
	if running == nil || failedExit(engine) != nil && time.Since(running.StartedAt.Time) < pollInterval {
		return ""
	}
	return m.lookout.readingOf(m.key(pod.Name)).whyNotReady
}
