package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/controllers/internal/resources"
)

// prepareClaims is findClaims for a meter that may be changing its claim. It also collects the
// warnings about the claims that the meter does not use.
func (m *meter) prepareClaims(ctx context.Context, set *appsv1.StatefulSet, pods podsByName) ([]*corev1.PersistentVolumeClaim, error) {
	if err := m.checkClaimChange(ctx, set, pods); err != nil {
		return nil, err
	}
	claims, err := m.findClaims(ctx, set)
	if err != nil {
		return nil, err
	}
	return claims, m.findClaimWarnings(ctx, claims[0])
}

// findClaims returns the claim of each replica, or nil for one that has none yet.
func (m *meter) findClaims(ctx context.Context, set *appsv1.StatefulSet) ([]*corev1.PersistentVolumeClaim, error) {
	if resources.Kafka(m.d) == nil {
		claim, err := m.acquireClaim(ctx, set)
		return []*corev1.PersistentVolumeClaim{claim}, err
	}
	claims := make([]*corev1.PersistentVolumeClaim, resources.Replicas(m.d))
	for i := range claims {
		var err error
		claims[i], err = find[corev1.PersistentVolumeClaim](ctx, m, resources.ClaimName(m.d, i))
		if err != nil {
			return nil, err
		}
	}
	return claims, nil
}

// createClaims creates the missing claims before the StatefulSet can, because its claim
// template is immutable and may hold outdated settings.
func (m *meter) createClaims(ctx context.Context, claims []*corev1.PersistentVolumeClaim) (err error) {
	for i := range claims {
		if claims[i] == nil {
			want := resources.Claim(m.d, i)
			if i == 0 {
				want.WithAnnotations(m.ruleAnnotations()).WithAnnotations(map[string]string{annotationAcquiredBy: m.acquirer()})
			}
			claims[i], err = create[corev1.PersistentVolumeClaim](ctx, m, want)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// labelledClaims returns all the claims that have the meter's label.
func (m *meter) labelledClaims(ctx context.Context) ([]*corev1.PersistentVolumeClaim, error) {
	var labelled corev1.PersistentVolumeClaimList
	if err := m.operator.client.List(ctx, &labelled, client.InNamespace(m.d.Namespace), client.MatchingLabels{resources.LabelMeter: m.d.Name}); err != nil {
		return nil, fmt.Errorf("listing the claims: %w", err)
	}
	claims := make([]*corev1.PersistentVolumeClaim, len(labelled.Items))
	for i := range claims {
		claims[i] = &labelled.Items[i]
	}
	// The cache's order is random, and the status must always name the same failing claim.
	slices.SortFunc(claims, func(a, b *corev1.PersistentVolumeClaim) int { return cmp.Compare(a.Name, b.Name) })
	return claims, nil
}

// spareClaims returns the claims left by scaling down, whose ordinal is at least from.
func (m *meter) spareClaims(ctx context.Context, from int) ([]*corev1.PersistentVolumeClaim, error) {
	claims, err := m.labelledClaims(ctx)
	return slices.DeleteFunc(claims, func(claim *corev1.PersistentVolumeClaim) bool {
		ordinal, isState := resources.ClaimOrdinal(m.d, claim.Name)
		// A claim that a meter has acquired by name is never taken for an empty one.
		return !isState || ordinal < from || claim.Annotations[annotationAcquiredBy] != ""
	}), err
}

// updateClaims updates the replicas' claims and the spare ones, and returns the first
// error. It skips a spare claim that is unbound, because its pod may never be created. It
// also skips one made from the StatefulSet's template, which may exist only because
// someone scaled the StatefulSet directly.
func (m *meter) updateClaims(ctx context.Context, claims []*corev1.PersistentVolumeClaim) error {
	spare, err := m.spareClaims(ctx, len(claims))
	spare = slices.DeleteFunc(spare, func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.Status.Phase != corev1.ClaimBound || isFromTemplate(claim) || m.isForeign(claim) || m.isBeingDeleted(claim)
	})
	for _, claim := range slices.Concat(claims, spare) {
		err = cmp.Or(err, m.updateClaim(ctx, claim))
	}
	return err
}
