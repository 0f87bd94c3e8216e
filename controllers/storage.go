package controllers

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// createClaim makes the claim ahead of the StatefulSet, whose template may date
// from older settings.
func (m *meter) createClaim(ctx context.Context) (*corev1.PersistentVolumeClaim, error) {
	claim, err := create[corev1.PersistentVolumeClaim](ctx, m, resources.Claim(m.d))
	if err != nil {
		return nil, err
	}
	return claim, m.applyWhenDeleted(ctx, claim)
}

// applyWhenDeleted makes the Deduplicator the owner of o under Delete, and not
// under Retain. The StatefulSet's own retention policy would not do, because
// deleting just the StatefulSet would then lose the state.
func (m *meter) applyWhenDeleted(ctx context.Context, o client.Object) error {
	shouldOwn := resources.Storage(m.d).WhenDeleted == v1alpha1.WhenDeletedDelete
	if shouldOwn == metav1.IsControlledBy(o, m.d) {
		return nil
	}
	patch := client.MergeFromWithOptions(o.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{}) //nolint:forcetypeassert // A copy has its original's type.
	var err error
	if shouldOwn {
		err = controllerutil.SetControllerReference(m.d, o, m.client.Scheme())
	} else {
		err = controllerutil.RemoveControllerReference(m.d, o, m.client.Scheme())
	}
	if err == nil {
		err = m.client.Patch(ctx, o, patch)
	}
	if err != nil {
		return fmt.Errorf("applying whenDeleted to %s: %w", o.GetName(), err)
	}
	return nil
}

// growClaim brings the claim to the size in the spec, and refuses the changes
// that a volume cannot follow. They are not refused at admission, because only
// the claim knows what it has: a growth that failed must be free to be undone.
func (m *meter) growClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	want := resources.Storage(m.d)
	class, size := ptr.Deref(claim.Spec.StorageClassName, ""), claim.Spec.Resources.Requests.Storage()
	switch {
	case ptr.Deref(want.StorageClassName, class) != class:
		return stalled(v1alpha1.ReasonStorageChangeRefused,
			"spec.streaming.storage.storageClassName: claim %s cannot change its class: write %q", claim.Name, class).err()
	case want.Size.Cmp(*size) < 0:
		return stalled(v1alpha1.ReasonStorageChangeRefused,
			"spec.streaming.storage.size: claim %s cannot shrink: write %s or more", claim.Name, size).err()
	case want.Size.Cmp(*size) == 0:
		return nil
	case claim.Status.Phase != corev1.ClaimBound:
		return reconciling(v1alpha1.ReasonClaimNotBound, "claim %s can grow to %s once it is bound", claim.Name, want.Size).err()
	}

	grown := claim.DeepCopy()
	grown.Spec.Resources.Requests[corev1.ResourceStorage] = *want.Size
	err := m.client.Patch(ctx, grown, client.MergeFrom(claim))
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return stalled(v1alpha1.ReasonStorageChangeRefused,
			"spec.streaming.storage.size: claim %s cannot grow (%v): lift that limit, or write %s", claim.Name, err, size).polled().err()
	}
	if err != nil {
		return fmt.Errorf("growing claim %s: %w", claim.Name, err)
	}
	return nil
}
