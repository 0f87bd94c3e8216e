package controllers

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// How often a meter looks at an object that is not watched: while it waits for
// that object, and while it only depends on it.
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
	lookout lookout
}

// A meter is one Deduplicator for the length of one reconcile.
type meter struct {
	*reconciler
	d     *v1alpha1.Deduplicator
	saved *v1alpha1.DeduplicatorStatus // the status that the API server has
	ended []v1alpha1.Run               // the runs to announce once the status is saved
}

// Reconcile brings a Deduplicator's objects in line with its spec, and its status
// in line with them.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	// The status says which runs have happened, so a cached one will not do.
	var d v1alpha1.Deduplicator
	err := r.live.Get(ctx, req.NamespacedName, &d)
	if apierrors.IsNotFound(err) || !d.DeletionTimestamp.IsZero() {
		r.metrics.forget(req.NamespacedName)
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	m := &meter{reconciler: r, d: &d, saved: d.Status.DeepCopy()}

	state, err := m.converge(ctx)
	if obstacle, ok := errors.AsType[*obstacleError](err); ok {
		state, err = obstacle.state, nil
	} else if err != nil {
		state = reconciling(v1alpha1.ReasonRetrying, "%v", err)
	}
	// A conflict is a race with another writer, and says nothing about the meter.
	if !apierrors.IsConflict(err) {
		err = errors.Join(err, m.report(ctx, state))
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
	// Retain waits for nothing, since a meter that is stuck is the likeliest to be deleted.
	if err := m.releaseState(ctx); err != nil {
		return state{}, err
	}
	// A run that has started is seen to its end, whatever the spec has become.
	if err := m.followRuns(ctx); err != nil {
		return state{}, err
	}
	pods, err := m.countReplicas(ctx)
	if err != nil {
		return state{}, err
	}
	rule, err := manifest.Validate(m.d)
	if err != nil {
		return state{}, stalled(v1alpha1.ReasonInvalidSpec, "%v", err).err()
	}
	m.d.Status.Window = rule.Window.String()

	if m.d.Spec.Mode == v1alpha1.ModeBatch {
		return m.runBatch(ctx, rule.String())
	}
	return m.serve(ctx, pods)
}
