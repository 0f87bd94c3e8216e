package controllers

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// releaseState makes the claims and the generated token outlive the Deduplicator, if
// whenDeleted is Retain.
func (m *meter) releaseState(ctx context.Context) error {
	if m.d.Spec.Mode == v1alpha1.ModeBatch || resources.OwnsState(m.d) {
		return nil
	}
	return m.applyWhenDeleted(ctx)
}

// adoptState has the claims and the generated token deleted with the Deduplicator, if
// whenDeleted is Delete.
func (m *meter) adoptState(ctx context.Context) error {
	if !resources.OwnsState(m.d) {
		return nil
	}
	return m.applyWhenDeleted(ctx)
}

// applyWhenDeleted works through owner references. The StatefulSet's own retention
// policy would not do, because deleting just the StatefulSet would then lose the state.
func (m *meter) applyWhenDeleted(ctx context.Context) error {
	// The first claim is read even for a paused meter, since the cache may lack it.
	inUse := max(1, int(resources.Replicas(m.d)))
	spare, err := m.spareClaims(ctx, inUse)
	left, leftErr := m.leftClaims(ctx)
	err = cmp.Or(err, leftErr)
	for i := range inUse {
		err = cmp.Or(err, syncOwner[corev1.PersistentVolumeClaim](ctx, m, resources.ClaimName(m.d, i)))
	}
	for _, claim := range slices.Concat(spare, left) {
		err = cmp.Or(err, syncOwner[corev1.PersistentVolumeClaim](ctx, m, claim.Name))
	}
	return cmp.Or(err, syncOwner[corev1.Secret](ctx, m, resources.TokenSecretName(m.d)))
}

func syncOwner[T any, P object[T]](ctx context.Context, m *meter, name string) error {
	o, err := read[T, P](ctx, m, name)
	shouldOwn := resources.OwnsState(m.d)
	if o == nil || shouldOwn == metav1.IsControlledBy(o, m.d) || shouldOwn && (m.isForeign(o) || m.isBeingDeleted(o)) {
		return err
	}

	patch := client.MergeFromWithOptions(o.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{}) //nolint:forcetypeassert // A copy has its original's type.
	var ifRefused string
	if shouldOwn {
		ifRefused = "will outlive this Deduplicator despite whenDeleted: Delete"
		err = controllerutil.SetControllerReference(m.d, o, m.operator.client.Scheme())
	} else {
		ifRefused = "will be deleted with this Deduplicator despite whenDeleted: Retain"
		err = controllerutil.RemoveControllerReference(m.d, o, m.operator.client.Scheme())
	}
	if err == nil {
		err = m.operator.client.Patch(ctx, o, patch)
	}
	switch {
	case apierrors.IsForbidden(err):
		return ownerChangeRefused(reflect.TypeFor[T]().Name(), name, ifRefused, err)
	case err != nil:
		return fmt.Errorf("applying whenDeleted to %s: %w", name, err)
	default:
		return nil
	}
}

// ownerChangeRefused reports a cluster that enforces OwnerReferencesPermissionEnforcement,
// where changing an object's owner needs permission to delete it. The operator asks for
// that permission on the one object, instead of holding it on every Secret.
func ownerChangeRefused(kind, name, consequence string, err error) error {
	return stalled(v1alpha1.ReasonOwnerChangeRefused,
		"%s %s %s: grant the operator the verb delete on it, which this cluster requires to change its owner (%v)",
		kind, name, consequence, err).polled().err()
}
