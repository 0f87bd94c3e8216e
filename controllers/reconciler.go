package controllers

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/manifest"
)

// How often an object that is not watched is read again: pollInterval while the meter
// waits for it, and idlePollInterval while the meter only depends on it.
const (
	pollInterval     = 10 * time.Second
	idlePollInterval = time.Minute
)

type reconciler struct {
	client  client.Client // reads from a cache that holds only labelled objects
	live    client.Reader // reads from the API server
	events  events.EventRecorder
	image   resources.Image
	metrics meterMetrics
	scraper scraper

	ownImage   string   // the image whose engine is as new as this operator, if that is not image
	namespaces []string // those that are watched, or none for all
	upgrades   upgrades
}

// A meter is one Deduplicator during one reconcile.
type meter struct {
	operator *reconciler
	d        *v1alpha1.Deduplicator
	saved    *v1alpha1.DeduplicatorStatus // the status that the API server has
	podNames []string                     // a streaming meter's pods, once they have been listed
	ended    []v1alpha1.Run               // the runs to raise events for once the status is saved
	warnings []warning                    // about its claims and tokens, whatever the outcome
	rule     engine.Rule                  // once the spec has been validated
	engine   engineChoice
	service  *corev1.Service // a streaming meter's, once it has been updated
	// renameFix says how to adopt a retained claim that the meter may be meant to have, if there is one.
	renameFix string
	// countsDueIn is how long until changed counts may be written, or 0 if none are waiting.
	countsDueIn time.Duration
	// samples has what [meter.lookUp] first found for each pod's name.
	samples map[string]lookedUp
}

// Reconcile brings a Deduplicator's objects in line with its spec, and its status
// in line with them.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	// The status says which runs have happened, so a cached one will not do.
	var d v1alpha1.Deduplicator
	err := r.live.Get(ctx, req.NamespacedName, &d)
	if apierrors.IsNotFound(err) || !d.DeletionTimestamp.IsZero() {
		r.metrics.forget(req.NamespacedName)
		r.upgrades.set(req.NamespacedName, upgrade{})
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	m := &meter{operator: r, d: &d, saved: d.Status.DeepCopy()}

	state, err := m.converge(ctx)
	if blocked, ok := errors.AsType[*blockedError](err); ok {
		state, err = blocked.state, nil
	} else if err != nil {
		state = reconciling(v1alpha1.ReasonRetrying, "%v", err)
	}
	state = m.withWarnings(state).polledWithin(m.countsDueIn).polledWithin(m.engine.upgrade.poll)
	// A conflict is a race with another writer, and says nothing about the meter.
	if !apierrors.IsConflict(err) {
		err = errors.Join(err, m.saveStatus(ctx, state))
	}

	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case err != nil:
		return reconcile.Result{}, err
	default:
		return reconcile.Result{RequeueAfter: state.poll}, nil
	}
}

func (m *meter) converge(ctx context.Context) (state, error) {
	// Apply Retain before anything can block, because a stuck meter is the most likely to
	// be deleted.
	if err := m.releaseState(ctx); err != nil {
		return state{}, err
	}
	// Record the outcome of started runs even if the spec has since become invalid.
	if err := m.recordFinishedRuns(ctx); err != nil {
		return state{}, err
	}
	pods, err := m.observe(ctx)
	if err != nil {
		return state{}, err
	}
	rule, err := manifest.Validate(m.d)
	if err != nil {
		return state{}, stalled(v1alpha1.ReasonInvalidSpec, "%v", err).err()
	}
	m.rule, m.d.Status.Window = rule, describeWindow(m.d.Spec.Mode, rule)

	if m.d.Spec.Mode == v1alpha1.ModeBatch {
		return m.runBatch(ctx, rule.String())
	}
	return m.serve(ctx, pods)
}

// observe records what the meter's pods are doing, whether or not its spec can be applied.
func (m *meter) observe(ctx context.Context) (podsByName, error) {
	pods, err := m.countReplicas(ctx)
	if err != nil {
		return nil, err
	}
	m.podNames, m.countsDueIn = pods.names(), m.updateCounts(pods, time.Now())
	m.updateSnapshotStatus()
	return pods, cmp.Or(m.followUpgrade(ctx, pods), m.updateTokens(ctx, pods))
}

// withWarnings polls for the operator's own warnings, because they end with time or with an unwatched Secret.
func (m *meter) withWarnings(s state) state {
	for _, w := range m.warnings {
		s = s.withWarning(w).polledWithin(idlePollInterval)
	}
	return m.withEngineWarnings(s)
}

// describeWindow names the window that is in effect. Without arrival times, no key expires during a batch run.
func describeWindow(mode v1alpha1.Mode, rule engine.Rule) string {
	if mode == v1alpha1.ModeBatch && rule.Window.Calendar == nil && rule.ArrivalTime == nil {
		return "whole run"
	}
	return rule.Window.String()
}
