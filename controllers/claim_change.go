package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// checkClaimChange blocks a meter that is to move to another claim while its StatefulSet
// cannot mount that claim, or while the move would leave accepted records undelivered.
func (m *meter) checkClaimChange(ctx context.Context, set *appsv1.StatefulSet, pods podsByName) error {
	if set == nil || resources.MountedClaim(set) == resources.ClaimName(m.d, 0) {
		return nil
	}
	from := resources.MountedClaim(set)
	if m.hasUndelivered(ctx, pods[resources.PodName(m.d, 0)]) {
		return reconciling(v1alpha1.ReasonOutboxNotEmpty, "the meter still serves from claim %s, which holds accepted records that are not delivered yet: "+
			"pause the senders until the outbox is empty, and replay or dismiss the undelivered records in the error output", from).polled().err()
	}
	if !resources.HasAdoptedClaim(m.d) && len(set.Spec.VolumeClaimTemplates) == 0 {
		return stalled(v1alpha1.ReasonStorageChangeRefused, "%s: the meter's state is on claim %s, so set the field back to that; "+
			"or, to leave that state behind, run kubectl delete -n %s statefulset/%s, which the operator recreates", claimNameField, from, set.Namespace, set.Name).err()
	}
	return nil
}

// hasUndelivered asks a serving engine itself, because the scraper's sample may be a minute
// old. If there is no answer, it goes by the status.
func (m *meter) hasUndelivered(ctx context.Context, pod *corev1.Pod) bool {
	if pod == nil || !engineStatus(pod).Ready {
		return false
	}
	if pod.Status.PodIP != "" {
		if counts := resample(ctx, pod, sample{}).counts; counts != nil {
			return counts.waiting+counts.undelivered > 0
		}
	}
	last := cmp.Or(m.d.Status.Counts, &v1alpha1.Counts{})
	return ptr.Deref(last.Waiting, 0)+ptr.Deref(last.Undelivered, 0) > 0
}

// leftClaims returns the claims on which the meter kept its state before its present one.
func (m *meter) leftClaims(ctx context.Context) ([]*corev1.PersistentVolumeClaim, error) {
	claims, err := m.labelledClaims(ctx)
	return slices.DeleteFunc(claims, func(claim *corev1.PersistentVolumeClaim) bool {
		// The first release wrote no annotation.
		wasUsed := claim.Annotations[annotationRule] != "" || claim.Annotations[annotationAcquiredBy] != "" ||
			claim.Name == resources.TemplateClaimName(m.d.Name, 0) && !isFromTemplate(claim)
		return !wasUsed || claim.Name == resources.ClaimName(m.d, 0)
	}), err
}

func (m *meter) leftClaimWarning(claim *corev1.PersistentVolumeClaim) warning {
	remove := "pvc/" + claim.Name
	if claim.Name == resources.TemplateClaimName(m.d.Name, 0) {
		remove = "statefulset/" + m.d.Name + " " + remove // Its claim template would bring the claim back.
	}
	// A claim that was adopted, or that the first release made, may hold state without having the annotation.
	isOwn := claim.Name == resources.TemplateClaimName(m.d.Name, 0) && claim.Annotations[annotationRule] != ""
	if isOwn && claim.Annotations[annotationEngineImage] == "" {
		return warning{"ClaimLeftBehind", fmt.Sprintf("the meter has left claim %s, from which it never served while the operator was running: "+
			"unless it accepted records meanwhile, run kubectl delete -n %s %s", claim.Name, claim.Namespace, remove)}
	}
	return warning{"ClaimLeftBehind", fmt.Sprintf("the meter has left claim %s, so duplicates of the records accepted on it pass, and any that were still in its outbox are not billed: "+
		"deliver those, load the billed records with dedup send --remember, and then run kubectl delete -n %s %s", claim.Name, claim.Namespace, remove)}
}

// explainAdoptedClaim adds the causes for a pod not to start that lie in an adopted claim, or in one that should be.
func (m *meter) explainAdoptedClaim(s state, set *appsv1.StatefulSet) state {
	switch {
	case s.reason == v1alpha1.ReasonStateLost && m.renameFix != "":
		// The warning would say that it has started empty.
		m.warnings = slices.DeleteFunc(m.warnings, func(w warning) bool { return w.reason == reasonNotAdopted })
		s.message = fmt.Sprintf("if this is a rename, %s, and do not restore, which loses the records since the last snapshot; otherwise %s", m.renameFix, s.message)
	case !resources.HasAdoptedClaim(m.d):
	case s.reason == v1alpha1.ReasonStateLost:
		s.message = fmt.Sprintf("claim %s holds no state, so check %s; otherwise %s", resources.ClaimName(m.d, 0), claimNameField, s.message)
	case len(set.Spec.VolumeClaimTemplates) > 0 && strings.Contains(s.message, "cannot be scheduled"):
		s.message += fmt.Sprintf("; the pod also has the unused claim %s as a volume, which may be in another zone: "+
			"to remove it, run kubectl delete -n %s statefulset/%s, which the operator recreates", resources.TemplateClaimName(set.Name, 0), set.Namespace, set.Name)
	}
	return s
}
