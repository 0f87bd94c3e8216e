package controllers

import (
	"cmp"
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// serve converges a streaming meter.
func (m *meter) serve(ctx context.Context, pods podsByName) (state, error) {
	if resources.Replicas(m.d) == 0 {
		return m.pause(ctx, pods)
	}
	// Look up the names first, so that a meter whose name is taken creates nothing.
	set, setErr := find[appsv1.StatefulSet](ctx, m, m.d.Name)
	service, serviceErr := find[corev1.Service](ctx, m, m.d.Name)
	if err := cmp.Or(setErr, serviceErr); err != nil {
		return state{}, err
	}
	claims, err := m.prepareClaims(ctx, set, pods)
	if err != nil {
		return state{}, err
	}
	w := workload{set, service, claims, pods}
	defer m.endTurn()
	if err := m.chooseStreamingEngine(ctx, w); err != nil {
		return state{}, err
	}
	serve := m.serveHTTP
	if resources.Kafka(m.d) != nil {
		serve = m.serveKafka
	}
	s, err := serve(ctx, w)
	s = m.withServiceAddress(s)
	s = m.withPreviousKeys(s, pods, time.Now())
	if len(namedSecrets(m.d)) > 0 {
		s = s.polledWithin(idlePollInterval)
	}
	return s, err
}

// A workload is a streaming meter's objects as they were found. Any may be nil.
type workload struct {
	set     *appsv1.StatefulSet
	service *corev1.Service
	claims  []*corev1.PersistentVolumeClaim // one for each replica
	pods    podsByName
}

func (m *meter) serveHTTP(ctx context.Context, w workload) (state, error) {
	servedEpoch, err := m.expectState(ctx)
	if err != nil {
		return state{}, err
	}
	if err := m.deploy(ctx, &w, 1); err != nil {
		return state{}, err
	}
	if hasServed(w.set, w.pods[resources.PodName(m.d, 0)]) {
		if err := m.applyServedEpoch(ctx, servedEpoch); err != nil {
			return state{}, err
		}
	}
	if err := m.updateStorage(ctx, w); err != nil {
		return state{}, err
	}
	switch {
	case isRolledOut(w.set):
		return m.cleanUpClaims(ctx, m.withHeldSenders(ready(v1alpha1.ReasonServing, "serving on %s", resources.URL(m.d)), w.set))
	case len(w.pods) > 1 && m.healthOf(w.set, w.pods[resources.PodName(m.d, 0)]) == upToDate:
		return reconciling(v1alpha1.ReasonPodNotReady, "waiting for pod %s to stop", w.pods.names()[1]), nil
	default:
		s, err := m.podState(ctx, w, 0)
		return m.explainAdoptedClaim(s, w.set), err
	}
}

// deploy writes the objects that the pods need, and then the StatefulSet and its budget.
func (m *meter) deploy(ctx context.Context, w *workload, replicas int32) (err error) {
	// Rolling out with a missing or invalid Secret or claim would take a working pod down.
	if err := cmp.Or(m.ensureSecrets(ctx), m.checkSnapshotClaim(ctx)); err != nil {
		return err
	}
	if err := m.createClaims(ctx, w.claims); err != nil {
		return err
	}
	if err := m.updateService(ctx, *w); err != nil {
		return err
	}
	w.set, err = m.applyStatefulSet(ctx, w.set, replicas, m.rolloutPartition(*w, replicas))
	if err != nil {
		return err
	}
	return m.updateDisruptionBudget(ctx, *w)
}

// updateStorage runs last, so that a refused storage change blocks no other change.
func (m *meter) updateStorage(ctx context.Context, w workload) error {
	return cmp.Or(m.recordRule(ctx, w), m.updateClaims(ctx, w.claims), m.adoptState(ctx))
}

// pause stops the pods and touches nothing else, so that a claim can be swapped meanwhile.
func (m *meter) pause(ctx context.Context, pods podsByName) (state, error) {
	set, err := find[appsv1.StatefulSet](ctx, m, m.d.Name)
	if err == nil && set != nil {
		err = m.keepEngine(m.deployed(&set.Spec.Template))
	}
	if err == nil && set != nil {
		_, err = m.applyStatefulSet(ctx, set, 0, 0)
	}
	switch err := cmp.Or(err, m.adoptState(ctx)); {
	case err != nil:
		return state{}, err
	case len(pods) > 0:
		return reconciling(v1alpha1.ReasonPodNotReady, "waiting for pod %s to stop", pods.names()[0]), nil
	case m.d.Spec.Suspend:
		return ready(v1alpha1.ReasonSuspended, "no pod runs and the state is kept, until spec.suspend is removed"), nil
	default:
		return ready(v1alpha1.ReasonSuspended, "no pod runs and the state is kept, until spec.streaming.replicas is raised"), nil
	}
}

func (m *meter) checkSnapshotClaim(ctx context.Context) error {
	restore := resources.Storage(m.d).Restore
	if restore == nil || restore.ClaimName == "" {
		return nil
	}
	return m.checkClaim(ctx, restore.ClaimName, "spec.streaming.storage.restore.claimName")
}

func (m *meter) applyServedEpoch(ctx context.Context, current *corev1.ConfigMap) error {
	want, err := resources.ServedEpoch(m.d, current)
	if err == nil {
		_, err = apply(ctx, m, current, want, corev1ac.ExtractConfigMap)
	}
	return err
}

func (m *meter) applyStatefulSet(ctx context.Context, current *appsv1.StatefulSet, replicas, partition int32) (*appsv1.StatefulSet, error) {
	d := m.d
	if current != nil && resources.Replicas(d) == 0 {
		d = resources.OnClaimOf(d, current) // A paused meter has not acquired the claim in its spec.
	}
	want, err := resources.StatefulSet(d, m.engine.image, replicas, partition)
	if err != nil {
		return nil, err
	}
	if current == nil {
		return m.applyWithEngine(ctx, nil, want)
	}
	owned, err := ownedSpec(current)
	if err != nil {
		return nil, err
	}
	// Claim templates are immutable: keep the original, and let updateClaim patch the claims.
	want.Spec.VolumeClaimTemplates = owned.VolumeClaimTemplates
	if m.engine.keepsTemplate {
		want.Spec.Template = owned.Template
	} else if replicas > 0 && !resources.HasSpec(current, want) {
		if err := m.validatePod(ctx, want); err != nil {
			return nil, err
		}
	}
	applied, err := m.applyWithEngine(ctx, current, want)
	if err != nil {
		return nil, err
	}
	if applied.Generation != current.Generation {
		m.warnOfRuleChange(current, applied)
	}
	// The two counts differ while a Kafka meter must stay stopped.
	if scaled := *current.Spec.Replicas; wasScaledDirectly(owned) && (scaled != replicas || scaled != resources.Replicas(m.d)) {
		m.warnOfRevertedScaling(applied, scaled)
	}
	return applied, nil
}

// warnOfRuleChange raises events for the edits that can let duplicates through.
func (m *meter) warnOfRuleChange(before, after *appsv1.StatefulSet) {
	var specs []v1alpha1.DeduplicatorSpec
	for _, set := range []*appsv1.StatefulSet{before, after} {
		parsed, err := manifest.Parse([]byte(set.Spec.Template.Annotations[resources.AnnotationManifest]))
		if err != nil || len(parsed) != 1 {
			return // The annotation was edited by hand, and has just been reverted.
		}
		specs = append(specs, parsed[0].Spec)
	}
	warnings, _ := manifest.CheckChange(specs[0], specs[1]) // If a forbidden change bypassed admission, the engine refuses it.
	for _, w := range warnings {
		if !m.isHarmless(w) {
			m.event(corev1.EventTypeWarning, w.Reason, w.Message)
		}
	}
}
