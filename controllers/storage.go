package controllers

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// updateClaim gives the claim the class and size in the spec, and refuses changes that a
// volume cannot make. Admission cannot refuse them, because they depend on the claim's
// current state.
func (m *meter) updateClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if err := m.updateCommonMetadata(ctx, claim); err != nil {
		return err
	}
	if err := m.setClass(ctx, claim); err != nil {
		return err
	}
	return m.resize(ctx, claim)
}

func (m *meter) setClass(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	const field = "storageClassName"
	want, have := resources.Storage(m.d).StorageClassName, claim.Spec.StorageClassName
	switch {
	case want == nil:
		return nil
	case have == nil && neverBound(claim):
		patch := client.MergeFromWithOptions(claim.DeepCopy(), client.MergeFromWithOptimisticLock{})
		claim.Spec.StorageClassName = want
		if err := m.operator.client.Patch(ctx, claim, patch); err != nil {
			return fmt.Errorf("setting the class of claim %s: %w", claim.Name, err)
		}
		return nil
	case *want == ptr.Deref(have, ""):
		return nil
	case neverBound(claim):
		return storageRefused(field, claim, "cannot change its class, but it is still empty, so replace it: "+m.replaceClaimAdvice(claim)).err()
	default:
		return storageRefused(field, claim, fmt.Sprintf("cannot change its class: set the field back to %q", ptr.Deref(have, ""))).err()
	}
}

func (m *meter) resize(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	const field = "size"
	want, request, capacity := resources.Storage(m.d).Size, claim.Spec.Resources.Requests.Storage(), claim.Status.Capacity.Storage()
	switch change := want.Cmp(*request); {
	case change == 0:
		return nil
	case change < 0 && neverBound(claim):
		return storageRefused(field, claim, "cannot shrink, but it is still empty, so replace it: "+m.replaceClaimAdvice(claim)).err()
	case change < 0 && request.Cmp(*capacity) <= 0:
		return storageRefused(field, claim, fmt.Sprintf("cannot shrink: set the size to %s or more", request)).err()
	case change < 0 && want.Cmp(*capacity) <= 0:
		return storageRefused(field, claim, fmt.Sprintf(
			"has not grown to %s yet, and Kubernetes requires a lowered request to exceed the current capacity: set the size to more than %s", request, capacity)).err()
	case claim.Status.Phase != corev1.ClaimBound:
		return m.awaitBinding(claim).err()
	}

	resized := claim.DeepCopy()
	resized.Spec.Resources.Requests[corev1.ResourceStorage] = *want
	err := m.operator.client.Patch(ctx, resized, client.MergeFromWithOptions(claim, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsInvalid(err) && want.Cmp(*request) < 0 {
		return storageRefused(field, claim, fmt.Sprintf(
			"has not grown to %s yet, and Kubernetes lets a request be lowered only from version 1.32: set the size back to %[1]s", request)).polled().err()
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return storageRefused(field, claim, fmt.Sprintf("cannot grow to %s (%v): remove that limit, or set the size back to %s", want, err, request)).polled().err()
	}
	if err != nil {
		return fmt.Errorf("resizing claim %s: %w", claim.Name, err)
	}
	return nil
}

// awaitBinding is the state of a meter whose claim has no volume.
func (m *meter) awaitBinding(claim *corev1.PersistentVolumeClaim) state {
	waiting := fmt.Sprintf("waiting for claim %s to be bound", claim.Name)
	switch class := claim.Spec.StorageClassName; {
	case !neverBound(claim):
		return reconciling(v1alpha1.ReasonClaimNotBound, "%s: if this persists, see kubectl describe pvc %s", waiting, claim.Name)
	case class == nil:
		return reconciling(v1alpha1.ReasonClaimNotBound,
			"%s: the cluster has no default storage class, so set spec.streaming.storage.storageClassName", waiting)
	default:
		return reconciling(v1alpha1.ReasonClaimNotBound,
			"%s: if this persists, see kubectl describe pvc %s; if its class %q or its size is wrong, correct spec.streaming.storage and %s",
			waiting, claim.Name, *class, m.replaceClaimAdvice(claim))
	}
}

// neverBound reports whether claim can be deleted without losing state.
func neverBound(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && claim.Status.Phase == corev1.ClaimPending
}

// replaceClaimAdvice deletes the StatefulSet too, because its template would recreate the
// old claim. A Kafka meter's other replicas keep running.
func (m *meter) replaceClaimAdvice(claim *corev1.PersistentVolumeClaim) string {
	if resources.Kafka(m.d) != nil {
		pod := m.d.Name + claim.Name[strings.LastIndex(claim.Name, "-"):]
		return fmt.Sprintf("run kubectl delete -n %s --cascade=orphan statefulset/%s pvc/%s pod/%s", m.d.Namespace, m.d.Name, claim.Name, pod)
	}
	return fmt.Sprintf("run kubectl delete -n %s statefulset/%s pvc/%s", m.d.Namespace, m.d.Name, claim.Name)
}

func storageRefused(field string, claim *corev1.PersistentVolumeClaim, why string) state {
	return stalled(v1alpha1.ReasonStorageChangeRefused, "spec.streaming.storage.%s: claim %s %s", field, claim.Name, why)
}

// checkClaim blocks a meter while a claim that the spec names is missing, because its pod
// would never start.
func (m *meter) checkClaim(ctx context.Context, name v1alpha1.ObjectName, field string) error {
	if name == "" {
		return nil
	}
	claim, err := read[corev1.PersistentVolumeClaim](ctx, m, string(name))
	if claim == nil && err == nil {
		return reconciling(v1alpha1.ReasonClaimMissing, "waiting for claim %s: create it, or correct %s", name, field).polled().err()
	}
	return err
}
