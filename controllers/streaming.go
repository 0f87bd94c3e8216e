package controllers

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// The reasons of the warnings that a change of rule raises.
const (
	eventStateEpochChanged = "StateEpochChanged"
	eventEventTimeChanged  = "EventTimeChanged"
)

// serve converges a streaming meter.
func (m *meter) serve(ctx context.Context) (state, error) {
	// Looking first keeps a meter whose name is taken from leaving objects behind.
	set, setErr := find[appsv1.StatefulSet](ctx, m, m.d.Name)
	service, serviceErr := find[corev1.Service](ctx, m, m.d.Name)
	claim, claimErr := find[corev1.PersistentVolumeClaim](ctx, m, resources.ClaimName(m.d))
	if err := cmp.Or(setErr, serviceErr, claimErr); err != nil {
		return state{}, err
	}
	// Rolling out with a Secret that the engine cannot use would take a working pod down.
	if err := m.ensureSecrets(ctx); err != nil {
		return state{}, err
	}

	var err error
	if claim == nil {
		// It is made ahead of the StatefulSet, whose template may date from older settings.
		if claim, err = create[corev1.PersistentVolumeClaim](ctx, m, resources.Claim(m.d)); err != nil {
			return state{}, err
		}
	}
	if _, err := apply(ctx, m, service, resources.Service(m.d), corev1ac.ExtractService); err != nil {
		return state{}, err
	}
	if set, err = m.applyStatefulSet(ctx, set); err != nil {
		return state{}, err
	}
	// These come last, so that a refused change of storage holds up no other.
	if err := cmp.Or(m.updateClaim(ctx, claim), m.adoptState(ctx)); err != nil {
		return state{}, err
	}

	s := m.podState(set, claim)
	if len(namedSecrets(m.d)) > 0 {
		s.poll = idlePollInterval
	}
	return s, nil
}

func (m *meter) podState(set *appsv1.StatefulSet, claim *corev1.PersistentVolumeClaim) state {
	switch {
	case isRolledOut(set):
		return ready(v1alpha1.ReasonServing, "serving on %s", resources.URL(m.d))
	case claim.Status.Phase != corev1.ClaimBound:
		return m.awaitBinding(claim)
	default:
		return reconciling(v1alpha1.ReasonPodNotReady, "waiting for pod %s to be up to date and ready", resources.PodName(m.d))
	}
}

func (m *meter) applyStatefulSet(ctx context.Context, current *appsv1.StatefulSet) (*appsv1.StatefulSet, error) {
	want, err := resources.StatefulSet(m.d, m.image)
	if err != nil {
		return nil, err
	}
	if current != nil {
		// Claim templates are immutable: the first stays, and updateClaim does the rest.
		owned, err := appsv1ac.ExtractStatefulSet(current, resources.Manager)
		if err != nil {
			return nil, fmt.Errorf("reading the claim template: %w", err)
		}
		want.Spec.VolumeClaimTemplates = cmp.Or(owned.Spec, appsv1ac.StatefulSetSpec()).VolumeClaimTemplates
	}
	applied, err := apply(ctx, m, current, want, appsv1ac.ExtractStatefulSet)
	if err != nil {
		return nil, err
	}
	if current != nil {
		m.warnOfRuleChange(current)
	}
	return applied, nil
}

// warnOfRuleChange tells of the edits that can let duplicates through, given the
// StatefulSet as it was before them.
func (m *meter) warnOfRuleChange(before *appsv1.StatefulSet) {
	parsed, err := manifest.Parse([]byte(before.Spec.Template.Annotations[resources.AnnotationManifest]))
	if err != nil || len(parsed) != 1 {
		return // The annotation was edited by hand, and has just been put right.
	}
	was, now := parsed[0].Spec, m.d.Spec
	switch {
	case was.StateEpoch != now.StateEpoch:
		m.event(corev1.EventTypeWarning, eventStateEpochChanged, fmt.Sprintf(
			"stateEpoch went from %[1]d to %[2]d: repeats of the records accepted under %[1]d now pass. "+
				"Going back to %[1]d and its rule finds those keys again, but not the ones accepted in between",
			was.StateEpoch, now.StateEpoch))
	case !equality.Semantic.DeepEqual(was.EventTime, now.EventTime):
		m.event(corev1.EventTypeWarning, eventEventTimeChanged,
			"eventTime changed: the state is kept, but a resent record may now fall in another window and pass")
	}
}

// isRolledOut reports whether the one pod runs the current template and is ready.
func isRolledOut(set *appsv1.StatefulSet) bool {
	s := set.Status
	return s.ObservedGeneration == set.Generation && s.Replicas == 1 && s.UpdatedReplicas == 1 && s.ReadyReplicas == 1
}
