package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

const claimNameField = "spec.streaming.storage.claimName"

// handoverPollInterval is how often a meter checks whether a deleted meter's pod has left the
// claim. Neither of them serves meanwhile.
const handoverPollInterval = 2 * time.Second

// acquireClaim returns an HTTP meter's claim once no other meter can use it, or nil if the
// operator has yet to create it.
//
// A claim belongs to the meter in its label. Before a meter begins to use a claim, even its
// own, it writes to it with an optimistic lock. So of two that begin at once, one fails.
func (m *meter) acquireClaim(ctx context.Context, set *appsv1.StatefulSet) (*corev1.PersistentVolumeClaim, error) {
	name, isNamed := resources.ClaimName(m.d, 0), resources.Storage(m.d).ClaimName != ""
	claim, err := read[corev1.PersistentVolumeClaim](ctx, m, name)
	switch {
	case err != nil:
		return nil, err
	case claim == nil && isNamed:
		return nil, reconciling(v1alpha1.ReasonClaimMissing, "waiting for claim %s, which does not exist: correct %s", name, claimNameField).polled().err()
	case claim == nil:
		return nil, nil
	// Without the field, this is the revert of a rename: the meter takes back its adopted claim.
	case m.isAnotherMeters(claim) && (isNamed || claim.Annotations[annotationAcquiredBy] != ""):
		err = m.checkReleased(ctx, claim)
	case m.isForeign(claim) && isNamed:
		err = stalled(v1alpha1.ReasonNameTaken, "claim %s is not a meter's: correct %s, or if it holds this meter's state and has no owner, label it %s=%s %s=%s",
			name, claimNameField, resources.LabelManagedBy, resources.Manager, resources.LabelMeter, m.d.Name).polled().err()
	default:
		err = m.checkUsable("PersistentVolumeClaim", claim)
		isInUse := set != nil && *set.Spec.Replicas > 0 && resources.MountedClaim(set) == name
		if err == nil && (isInUse || claim.Annotations[annotationAcquiredBy] == m.acquirer()) {
			return claim, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return claim, m.takeClaim(ctx, claim)
}

func (m *meter) isAnotherMeters(claim *corev1.PersistentVolumeClaim) bool {
	holder, owner := claim.Labels[resources.LabelMeter], metav1.GetControllerOf(claim)
	return claim.Labels[resources.LabelManagedBy] == resources.Manager && holder != "" && holder != m.d.Name &&
		(owner == nil || owner.Kind == v1alpha1.Kind && owner.Name == holder)
}

// checkReleased blocks the meter while the Deduplicator in claim's label, or a pod of it, may
// use claim. It bypasses the cache, which may not have them yet.
func (m *meter) checkReleased(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	name := claim.Labels[resources.LabelMeter]
	var holder v1alpha1.Deduplicator
	err := m.operator.live.Get(ctx, m.key(name), &holder)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading Deduplicator %s, which has claim %s: %w", name, claim.Name, err)
	}
	isGone, owner := apierrors.IsNotFound(err), metav1.GetControllerOf(claim)
	switch {
	case claim.DeletionTimestamp != nil || owner != nil && owner.UID != holder.UID:
		return reconciling(v1alpha1.ReasonAwaitingDeletion, "claim %s of Deduplicator %s is being deleted", claim.Name, name).polled().err()
	case !isGone && asksForClaim(&holder, claim.Name):
		advice := "delete " + name
		if owner != nil {
			advice = "set its whenDeleted to Retain, or the claim is deleted with it, and then delete it"
		}
		return reconciling(v1alpha1.ReasonClaimInUse, "waiting for claim %s, which Deduplicator %s uses: if this meter replaces that one, %s",
			claim.Name, name, advice).polled().err()
	}

	user, err := m.workloadUsing(ctx, claim)
	switch {
	case user == "":
		return err
	case isGone:
		return reconciling(v1alpha1.ReasonClaimInUse, "waiting for claim %s, until %s of the deleted Deduplicator %s is gone",
			claim.Name, user, name).polledWithin(handoverPollInterval).err()
	default:
		return reconciling(v1alpha1.ReasonClaimInUse, "waiting for claim %s, which is still a volume of %s: once Deduplicator %s serves from another claim, "+
			"run kubectl delete -n %s statefulset/%[3]s, which the operator recreates", claim.Name, user, name, claim.Namespace).polled().err()
	}
}

func asksForClaim(d *v1alpha1.Deduplicator, claim string) bool {
	_, isReplicas := resources.ClaimOrdinal(d, claim)
	return d.Spec.Mode != v1alpha1.ModeBatch && (claim == resources.ClaimName(d, 0) || isReplicas && resources.Kafka(d) != nil)
}

// workloadUsing names a StatefulSet or pod of the meter in claim's label that has claim as a
// volume, or returns "". It reads the StatefulSet first, which could otherwise make a pod unseen.
func (m *meter) workloadUsing(ctx context.Context, claim *corev1.PersistentVolumeClaim) (string, error) {
	holder := claim.Labels[resources.LabelMeter]
	var set appsv1.StatefulSet
	if err := m.operator.live.Get(ctx, m.key(holder), &set); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading StatefulSet %s: %w", holder, err)
	}
	isTemplates := len(set.Spec.VolumeClaimTemplates) > 0 && claim.Name == resources.TemplateClaimName(holder, 0)
	if isTemplates || resources.HasVolumeOf(&set.Spec.Template.Spec, claim.Name) {
		return "StatefulSet " + holder, nil
	}
	var pods corev1.PodList
	if err := m.operator.live.List(ctx, &pods, client.InNamespace(m.d.Namespace), client.MatchingLabels{resources.LabelMeter: holder}); err != nil {
		return "", fmt.Errorf("listing the pods of %s: %w", holder, err)
	}
	for i := range pods.Items {
		if resources.HasVolumeOf(&pods.Items[i].Spec, claim.Name) {
			return "pod " + pods.Items[i].Name, nil
		}
	}
	return "", nil
}

// takeClaim fails with a conflict if claim has changed since it was read.
func (m *meter) takeClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	before, isAdoption := claim.DeepCopy(), m.isAnotherMeters(claim)
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, annotationAcquiredBy, m.acquirer())
	delete(claim.Annotations, annotationIgnore)
	if isAdoption {
		claim.Labels[resources.LabelMeter] = m.d.Name
		claim.OwnerReferences = slices.DeleteFunc(claim.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == v1alpha1.Kind })
	}
	if err := m.operator.client.Patch(ctx, claim, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("acquiring claim %s: %w", claim.Name, err)
	}
	if !isAdoption {
		return nil
	}
	m.eventAbout(claim, corev1.EventTypeNormal, "ClaimAdopted", fmt.Sprintf("adopted claim %s from Deduplicator %s", claim.Name, before.Labels[resources.LabelMeter]))
	if epoch, differs := m.otherEpoch(claim); differs {
		m.eventAbout(claim, corev1.EventTypeWarning, "StateEpochChanged", fmt.Sprintf(
			"claim %s was last used with stateEpoch %d, and this meter has %d: check that this is intended, or duplicates of the records on it may pass",
			claim.Name, epoch, m.rule.Epoch))
	}
	return nil
}

// expectState returns the served-epoch ConfigMap. For a meter that names its claim, it
// creates that before the first pod, so that the engine refuses a claim with no state.
func (m *meter) expectState(ctx context.Context) (*corev1.ConfigMap, error) {
	served, err := find[corev1.ConfigMap](ctx, m, resources.ServedEpochName(m.d))
	if served != nil || err != nil || resources.Storage(m.d).ClaimName == "" {
		return served, err
	}
	// A restore in the spec must not be recorded before it is done.
	d := m.d.DeepCopy()
	d.Spec.Streaming.Storage.Restore = nil
	want, err := resources.ServedEpoch(d, nil)
	if err != nil {
		return nil, err
	}
	return apply(ctx, m, served, want, corev1ac.ExtractConfigMap)
}
