package controllers

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// The annotations of a meter's first claim. The first four say what the claim holds, since
// it may outlive its Deduplicator.
const (
	annotationRule          = "dedup.metering.dev/rule"
	annotationStateEpoch    = "dedup.metering.dev/state-epoch"
	annotationConsumerGroup = "dedup.metering.dev/consumer-group"
	annotationEngineImage   = "dedup.metering.dev/engine-image"
	// annotationAcquiredBy is the UID and generation of the Deduplicator that last began to use the claim.
	annotationAcquiredBy = "dedup.metering.dev/acquired-by"
	// annotationIgnore is the user's. "true" ends the warnings about a claim that no meter uses.
	annotationIgnore = "dedup.metering.dev/ignore"
)

func (m *meter) ruleAnnotations() map[string]string {
	annotations := map[string]string{annotationRule: m.rule.Identity(), annotationStateEpoch: strconv.Itoa(m.rule.Epoch)}
	if resources.Kafka(m.d) != nil {
		annotations[annotationConsumerGroup] = manifest.ConsumerGroup(m.d)
	}
	return annotations
}

func (m *meter) acquirer() string { return fmt.Sprintf("%s/%d", m.d.UID, m.d.Generation) }

// recordRule updates the annotations of the first claim, once the engine has served with the spec.
func (m *meter) recordRule(ctx context.Context, w workload) error {
	if !hasServed(w.set, w.pods[resources.PodName(m.d, 0)]) {
		return nil
	}
	claim := w.claims[0]
	before := claim.DeepCopy()
	delete(claim.Annotations, annotationConsumerGroup)
	for key, value := range m.ruleAnnotations() {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, key, value)
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, annotationEngineImage, m.chosenImage())
	if maps.Equal(before.Annotations, claim.Annotations) {
		return nil
	}
	if err := m.operator.client.Patch(ctx, claim, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("recording the rule on claim %s: %w", claim.Name, err)
	}
	return nil
}

// otherEpoch returns the stateEpoch of the keys on claim, if it is known and neither the meter's nor its previous rule's.
func (m *meter) otherEpoch(claim *corev1.PersistentVolumeClaim) (int, bool) {
	epoch, err := strconv.Atoi(claim.Annotations[annotationStateEpoch])
	return epoch, err == nil && epoch != m.rule.Epoch && (m.rule.Previous == nil || epoch != m.rule.Previous.Epoch)
}
