package controllers

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// podsByName are a streaming meter's pods. Those from the cache have no spec.
type podsByName map[string]*corev1.Pod

func (pods podsByName) names() []string { return slices.Sorted(maps.Keys(pods)) }

func (m *meter) streamingPods(ctx context.Context, from client.Reader) (podsByName, error) {
	var list corev1.PodList
	if err := from.List(ctx, &list, client.InNamespace(m.d.Namespace), client.MatchingLabels(resources.PodLabels(m.d))); err != nil {
		return nil, fmt.Errorf("listing the pods: %w", err)
	}
	pods := podsByName{}
	for i := range list.Items {
		pods[list.Items[i].Name] = &list.Items[i]
	}
	return pods, nil
}

// countReplicas fills in the lag and the status fields that an autoscaler reads. It runs
// early, so that they stay current even when a later step is blocked.
func (m *meter) countReplicas(ctx context.Context) (podsByName, error) {
	if m.d.Spec.Mode == v1alpha1.ModeBatch {
		return podsByName{}, nil
	}
	pods, err := m.streamingPods(ctx, m.operator.client)
	if err != nil {
		return nil, err
	}
	status := &m.d.Status
	status.Replicas = int32(len(pods)) //nolint:gosec // No cluster holds that many.
	status.Selector = labels.FormatLabels(resources.PodLabels(m.d))
	status.Kafka = nil
	for name := range pods {
		if s := m.sampleOf(name); s.kafka != nil {
			status.Kafka = addLag(status.Kafka, s.kafka)
		}
	}
	return pods, nil
}

func addLag(sum, more *v1alpha1.KafkaStatus) *v1alpha1.KafkaStatus {
	if sum == nil {
		return more.DeepCopy()
	}
	return &v1alpha1.KafkaStatus{
		Partitions:      sum.Partitions + more.Partitions,
		LagMessages:     sum.LagMessages + more.LagMessages,
		LagSeconds:      max(sum.LagSeconds, more.LagSeconds),
		CatchUpMessages: sum.CatchUpMessages + more.CatchUpMessages,
	}
}

// mustStayStopped reports whether a Kafka meter's StatefulSet must stay at zero replicas,
// because pods with another rule, epoch or consumer group may still run. A single write
// sets both the new template and zero replicas, and every later step is derived from the
// cluster's state, so an operator crash cannot skip the stop.
func (m *meter) mustStayStopped(ctx context.Context, set *appsv1.StatefulSet) (bool, error) {
	keys, err := resources.Keys(m.d)
	switch {
	case err != nil:
		return false, err
	case set == nil:
	case set.Spec.Template.Annotations[resources.AnnotationKeys] != keys:
		return true, nil
	case *set.Spec.Replicas > 0:
		// Replicas above zero mean that the stop is over only if the operator set them.
		owned, err := ownedSpec(set)
		if err != nil || !wasScaledDirectly(owned) {
			return false, err
		}
	case set.Status.ObservedGeneration != set.Generation:
		return true, nil // Its controller may still create a pod from the old template.
	case resources.IsReplicatedAPI(m.d) && set.Status.CurrentRevision != set.Status.UpdateRevision:
		return true, nil // It would make the pods below a later partition from the old template.
	}
	// The cache may not have the last old pod yet.
	pods, err := m.streamingPods(ctx, m.operator.live)
	for _, pod := range pods {
		if pod.Annotations[resources.AnnotationKeys] != keys {
			return true, nil
		}
	}
	return false, err
}

func stopping(pods podsByName) state {
	waiting := "waiting for the StatefulSet"
	if len(pods) > 0 {
		waiting = "waiting for pod " + pods.names()[0] + " to stop"
	}
	return reconciling(v1alpha1.ReasonPodNotReady, "%s: no replica starts while one with a different stateEpoch or consumer group may still be running", waiting)
}
