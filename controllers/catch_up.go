package controllers

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// A replica that takes requests is ready, for Kubernetes, while it is still catching up. So
// the operator asks its engine, and holds back the rollout and the meter's Ready condition.

func isReadyEarly(pod *corev1.Pod) bool { return pod.Annotations[resources.AnnotationReadyFor] != "" }

// catchUp reports whether a pod's engine has caught up, and whether that is known at all.
func (m *meter) catchUp(pod *corev1.Pod) (isDone, isKnown bool) {
	if isReady := engineStatus(pod).Ready; !isReady || !isReadyEarly(pod) {
		return isReady, true
	}
	latest := m.sampleOf(pod.Name)
	isKnown = latest.pod == pod.UID
	return isKnown && latest.whyNotReady == "", isKnown
}

func (m *meter) hasCaughtUp(pod *corev1.Pod) bool {
	if pod == nil {
		return false
	}
	isDone, _ := m.catchUp(pod)
	return isDone
}

// readyReplicas counts the wanted replicas that are ready and have caught up.
func (m *meter) readyReplicas(w workload) int {
	ready := min(int(w.set.Status.ReadyReplicas), len(w.claims))
	if !resources.IsReplicatedAPI(m.d) {
		return ready
	}
	was := meta.FindStatusCondition(m.saved.Conditions, v1alpha1.ConditionReady)
	wasReady := was != nil && was.Status == metav1.ConditionTrue && was.ObservedGeneration == m.d.Generation
	caughtUp := 0
	for ordinal := range w.claims {
		name := resources.PodName(m.d, ordinal)
		// An operator that has just started must not withdraw Ready only to set it again.
		if _, seen := m.lookUp(name); m.hasCaughtUp(w.pods[name]) || wasReady && !seen && w.pods[name] != nil {
			caughtUp++
		}
	}
	return min(ready, caughtUp)
}

// rolloutPartition returns the lowest ordinal that the StatefulSet may update. It moves down
// as each updated pod catches up. Between rollouts it is the highest ordinal, so that one
// that the operator did not start, such as kubectl rollout restart, is held too.
func (m *meter) rolloutPartition(w workload, replicas int32) int32 {
	if w.set == nil || replicas == 0 {
		return 0
	}
	set, last := w.set, replicas-1
	pods := make([]*corev1.Pod, replicas)
	for ordinal := range pods {
		pods[ordinal] = w.pods[resources.PodName(m.d, ordinal)]
	}
	outdated := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod == nil || isCurrent(set, pod) })
	isBeingReplaced := func(pod *corev1.Pod) bool { return pod == nil || pod.DeletionTimestamp != nil }

	switch held := min(partitionOf(set), last); {
	case set.Status.ObservedGeneration != set.Generation:
		return held // Its revisions are not known yet.
	case slices.ContainsFunc(pods[held:], isBeingReplaced):
		return held // Below the partition, that pod would come back with the old template.
	case len(outdated) == 0 && set.Status.CurrentRevision == set.Status.UpdateRevision:
		return last
	case len(outdated) == 0 || m.areBroken(outdated):
		return 0
	}
	partition := last
	for partition > 0 && isCurrent(set, pods[partition]) && m.hasCaughtUp(pods[partition]) {
		partition--
	}
	return partition
}

// areBroken reports whether none of the pods has caught up, and one is not even ready or may be
// stuck in an import of keys. Holding them back protects nothing, and the updated pods may be
// waiting for them.
func (m *meter) areBroken(pods []*corev1.Pod) bool {
	kafka := resources.Kafka(m.d)
	broken := kafka != nil && kafka.ImportKeys
	for _, pod := range pods {
		if isDone, isKnown := m.catchUp(pod); isDone || !isKnown {
			return false
		}
		broken = broken || !engineStatus(pod).Ready
	}
	return broken
}

func partitionOf(set *appsv1.StatefulSet) int32 {
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil && update.Partition != nil {
		return *update.Partition
	}
	return 0
}
