package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

const reasonNotAdopted = "RetainedClaimNotAdopted"

// minRenameWarning keeps the warning of a meter with a short window up until someone has seen it.
const minRenameWarning = 24 * time.Hour

// findClaimWarnings looks for claims whose keys the meter should have, and does not. own is its
// first claim, or nil if that is about to be created.
func (m *meter) findClaimWarnings(ctx context.Context, own *corev1.PersistentVolumeClaim) error {
	left, err := m.leftClaims(ctx)
	if err != nil {
		return err
	}
	for _, claim := range left {
		if isWorthAWarning(claim) {
			m.warnings = append(m.warnings, m.leftClaimWarning(claim))
		}
	}

	now := time.Now()
	claimCreated, meterCreated := now, m.d.CreationTimestamp.Time
	if own != nil {
		claimCreated = own.CreationTimestamp.Time
	}
	startedEmpty := resources.Storage(m.d).ClaimName == "" && m.missesEarlierKeys(claimCreated, now)
	resumed := resources.Kafka(m.d) == nil && claimCreated.Before(meterCreated) && m.missesEarlierKeys(meterCreated, now)
	if !startedEmpty && !resumed {
		return nil
	}
	retained, err := m.retainedClaims(ctx)
	if err != nil {
		return err
	}
	var older, between []*corev1.PersistentVolumeClaim
	for _, claim := range retained {
		switch created := claim.CreationTimestamp; {
		case startedEmpty && !created.After(claimCreated):
			older = append(older, claim)
		case resumed && created.After(claimCreated) && !created.After(meterCreated):
			between = append(between, claim)
		}
	}
	if len(between) > 0 {
		m.warnings = append(m.warnings, revertedRenameWarning(between[0]))
	}
	if len(older) == 0 {
		return nil
	}
	restored, err := m.hasRestored(ctx)
	if err == nil && !restored {
		m.renameFix = m.howToAdopt(older[0])
		m.warnings = append(m.warnings, m.retainedClaimWarning(older))
	}
	return err
}

// missesEarlierKeys reports whether keys from before the meter started would still matter now.
func (m *meter) missesEarlierKeys(started, now time.Time) bool {
	return now.Sub(started) < minRenameWarning || now.Before(m.rule.Window.Expiry(started))
}

func isWorthAWarning(claim *corev1.PersistentVolumeClaim) bool {
	return !neverBound(claim) && claim.DeletionTimestamp == nil && claim.Annotations[annotationIgnore] != "true"
}

// retainedClaims returns the claims of deleted meters that this one may have replaced,
// the likeliest first. They share memory with the cache, and must not be changed.
func (m *meter) retainedClaims(ctx context.Context) ([]*corev1.PersistentVolumeClaim, error) {
	var claims corev1.PersistentVolumeClaimList
	var meters metav1.PartialObjectMetadataList
	meters.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind + "List"))
	// The claims come first, since a meter exists before its claim does.
	err := cmp.Or(
		m.operator.client.List(ctx, &claims, client.InNamespace(m.d.Namespace), client.UnsafeDisableDeepCopy),
		m.operator.client.List(ctx, &meters, client.InNamespace(m.d.Namespace), client.UnsafeDisableDeepCopy))
	if err != nil {
		return nil, fmt.Errorf("looking for retained claims: %w", err)
	}
	exists := make(map[string]bool, len(meters.Items))
	for i := range meters.Items {
		exists[meters.Items[i].Name] = true
	}
	var retained []*corev1.PersistentVolumeClaim
	for i := range claims.Items {
		claim := &claims.Items[i]
		isRetained := !exists[claim.Labels[resources.LabelMeter]] && m.isAnotherMeters(claim) && metav1.GetControllerOf(claim) == nil
		if isRetained && isWorthAWarning(claim) && m.mayHaveSameRule(claim) {
			retained = append(retained, claim)
		}
	}
	slices.SortFunc(retained, func(a, b *corev1.PersistentVolumeClaim) int {
		return cmp.Or(cmp.Compare(b.Annotations[annotationRule], a.Annotations[annotationRule]), // A known rule before an unknown one.
			b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	// A Kafka meter that has taken over one of these groups did not start empty.
	if resources.Kafka(m.d) != nil && slices.ContainsFunc(retained, func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.Annotations[annotationConsumerGroup] == manifest.ConsumerGroup(m.d)
	}) {
		return nil, nil
	}
	return retained, nil
}

// mayHaveSameRule reports whether claim is the first one of a meter with this meter's kind of state and rule.
func (m *meter) mayHaveSameRule(claim *corev1.PersistentVolumeClaim) bool {
	isKafka := resources.Kafka(m.d) != nil
	rule, isKnown := claim.Annotations[annotationRule]
	if !isKnown { // The first release wrote no annotation.
		return !isKafka && claim.Name == resources.TemplateClaimName(claim.Labels[resources.LabelMeter], 0)
	}
	isSame := rule == m.rule.Identity() || m.rule.Previous != nil && rule == m.rule.Previous.Identity()
	return isSame && isKafka == (claim.Annotations[annotationConsumerGroup] != "")
}

// hasRestored reports whether the meter's state comes, or came, from a snapshot.
func (m *meter) hasRestored(ctx context.Context) (bool, error) {
	if resources.Storage(m.d).Restore != nil {
		return true, nil
	}
	served, err := read[corev1.ConfigMap](ctx, m, resources.ServedEpochName(m.d))
	return served != nil && resources.RecordsARestore(served), err
}

// howToAdopt says how the meter gets the keys on a retained claim.
func (m *meter) howToAdopt(claim *corev1.PersistentVolumeClaim) string {
	fix := fmt.Sprintf("set %s: %s", claimNameField, claim.Name)
	if resources.Kafka(m.d) != nil {
		// Admission refuses another group under the same stateEpoch.
		fix = fmt.Sprintf("delete it and create it again with spec.streaming.kafka.consumerGroup: %.249q", claim.Annotations[annotationConsumerGroup])
	}
	if epoch, differs := m.otherEpoch(claim); differs {
		fix += fmt.Sprintf(" and spec.stateEpoch: %d", epoch)
	}
	return fix
}

// retainedClaimWarning names only the first claim, so that the message stays short.
func (m *meter) retainedClaimWarning(retained []*corev1.PersistentVolumeClaim) warning {
	claim, rule := retained[0], "had the same rule"
	if claim.Annotations[annotationRule] == "" {
		rule = "may have had the same rule"
	}
	message := fmt.Sprintf("this meter started empty beside claim %[1]s of the deleted Deduplicator %[2]s, which %[3]s, so duplicates of that meter's records pass: "+
		"if this is a rename, %[4]s; if not, delete that claim or run kubectl annotate -n %[5]s pvc/%[1]s %[6]s=true",
		claim.Name, claim.Labels[resources.LabelMeter], rule, m.renameFix, claim.Namespace, annotationIgnore)
	if len(retained) > 1 {
		message += " (there are more such claims)"
	}
	return warning{reasonNotAdopted, message}
}

// revertedRenameWarning is for a meter that has returned to its claim after another one started empty in its place.
func revertedRenameWarning(claim *corev1.PersistentVolumeClaim) warning {
	return warning{"ClaimLeftBehind", fmt.Sprintf("claim %[1]s of the deleted Deduplicator %[2]s is newer than this meter's, as after the revert of a rename, "+
		"so duplicates of the records accepted on it may pass: deliver what is left in its outbox, load the billed records with dedup send --remember, "+
		"and then delete that claim or run kubectl annotate -n %[3]s pvc/%[1]s %[4]s=true",
		claim.Name, claim.Labels[resources.LabelMeter], claim.Namespace, annotationIgnore)}
}

// changesRetainedClaims matches the events of a Deduplicator or a claim that can start or end
// another meter's warning.
var changesRetainedClaims = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld, e.ObjectNew
		return before.GetAnnotations()[annotationIgnore] != after.GetAnnotations()[annotationIgnore] ||
			before.GetLabels()[resources.LabelMeter] != after.GetLabels()[resources.LabelMeter]
	},
}
