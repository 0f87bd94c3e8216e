package controllers

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// serve converges a streaming meter.
func (m *meter) serve(ctx context.Context) (state, error) {
	if m.d.Spec.Suspend {
		return m.pause(ctx)
	}
	// Looking first keeps a meter whose name is taken from leaving objects behind.
	set, setErr := find[appsv1.StatefulSet](ctx, m, m.d.Name)
	service, serviceErr := find[corev1.Service](ctx, m, m.d.Name)
	claim, claimErr := find[corev1.PersistentVolumeClaim](ctx, m, resources.ClaimName(m.d))
	witness, witnessErr := find[corev1.ConfigMap](ctx, m, resources.WitnessName(m.d))
	if err := cmp.Or(setErr, serviceErr, claimErr, witnessErr); err != nil {
		return state{}, err
	}
	// Rolling out with what the engine cannot use would take a working pod down.
	if err := cmp.Or(m.ensureSecrets(ctx), m.checkSnapshotClaim(ctx)); err != nil {
		return state{}, err
	}

	var err error
	if claim == nil {
		// It is made ahead of the StatefulSet, whose template may date from older settings.
		if claim, err = create[corev1.PersistentVolumeClaim](ctx, m, resources.Claim(m.d)); err != nil {
			return state{}, err
		}
	}
	if err := m.applyService(ctx, service); err != nil {
		return state{}, err
	}
	if set, err = m.applyStatefulSet(ctx, set); err != nil {
		return state{}, err
	}
	pod, err := m.streamingPod(ctx)
	if err != nil {
		return state{}, err
	}
	if hasServed(set, pod) {
		if err := m.applyWitness(ctx, witness); err != nil {
			return state{}, err
		}
	}
	// These come last, so that a refused change of storage holds up no other.
	if err := cmp.Or(m.updateClaim(ctx, claim), m.adoptState(ctx)); err != nil {
		return state{}, err
	}

	s, err := m.podState(ctx, set, pod, claim)
	if len(namedSecrets(m.d)) > 0 && (s.poll == 0 || s.poll > idlePollInterval) {
		s.poll = idlePollInterval
	}
	return s, err
}

// pause stops the pod and touches nothing else, so that a claim can be swapped meanwhile.
func (m *meter) pause(ctx context.Context) (state, error) {
	set, err := find[appsv1.StatefulSet](ctx, m, m.d.Name)
	if err == nil && set != nil {
		_, err = m.applyStatefulSet(ctx, set)
	}
	if err := cmp.Or(err, m.adoptState(ctx)); err != nil {
		return state{}, err
	}
	if pod, err := m.streamingPod(ctx); pod != nil || err != nil {
		return reconciling(v1alpha1.ReasonPodNotReady, "waiting for pod %s to stop", resources.PodName(m.d)), err
	}
	return ready(v1alpha1.ReasonSuspended, "no pod runs and the state is kept, until spec.suspend is removed"), nil
}

func (m *meter) checkSnapshotClaim(ctx context.Context) error {
	restore := resources.Storage(m.d).Restore
	if restore == nil {
		return nil
	}
	return m.checkClaim(ctx, restore.ClaimName, "spec.streaming.storage.restore.claimName")
}

func (m *meter) applyService(ctx context.Context, current *corev1.Service) error {
	want, err := resources.Service(m.d)
	if err == nil {
		_, err = apply(ctx, m, current, want, corev1ac.ExtractService)
	}
	return err
}

func (m *meter) applyWitness(ctx context.Context, current *corev1.ConfigMap) error {
	want, err := resources.Witness(m.d, current)
	if err == nil {
		_, err = apply(ctx, m, current, want, corev1ac.ExtractConfigMap)
	}
	return err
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
	if current != nil && applied.Generation != current.Generation {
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
	warnings, _ := manifest.CheckChange(parsed[0].Spec, m.d.Spec) // The engine refuses what the API server did not see.
	for _, w := range warnings {
		m.event(corev1.EventTypeWarning, w.Reason, w.Message)
	}
}
