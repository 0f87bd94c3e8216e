// Package controllers runs Deduplicators on Kubernetes. A streaming meter becomes a
// StatefulSet, a Service, a PersistentVolumeClaim for each pod and a Secret of tokens. A
// batch meter becomes one Job for each run, and a CronJob if it has a schedule.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// +kubebuilder:rbac:groups=dedup.metering.dev,resources=deduplicators,verbs=get;list;watch
// +kubebuilder:rbac:groups=dedup.metering.dev,resources=deduplicators/status;deduplicators/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=batch,resources=cronjobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=services;secrets;configmaps,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=events,verbs=list
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Leader election:
// +kubebuilder:rbac:namespace=dedup-system,groups=coordination.k8s.io,resources=leases,verbs=create
// +kubebuilder:rbac:namespace=dedup-system,groups=coordination.k8s.io,resources=leases,resourceNames=dedup-operator,verbs=get;update
// +kubebuilder:rbac:namespace=dedup-system,groups="",resources=events,verbs=create;patch

// Options configures the operator.
type Options struct {
	// EngineImage is the image that meters run. It holds the engine as /dedup.
	EngineImage string
	// EnginePullPolicy is that image's pull policy.
	EnginePullPolicy corev1.PullPolicy
	// OperatorImage is the image that this operator runs from. An engine in any other image may be older,
	// and gets a new flag or field only after a preflight Job. Empty means EngineImage.
	OperatorImage string
	// MaxConcurrentUpgrades is how many meters restart at a time when EngineImage changes. 0 means 3.
	MaxConcurrentUpgrades int
	// Namespaces are those whose Deduplicators are run. Empty means all.
	Namespaces []string
	// LeaseNamespace is where replicas elect a leader. Empty means no election.
	LeaseNamespace string
	// HealthAddress serves /healthz and /readyz. "0" disables it.
	HealthAddress string
	// MetricsAddress serves /metrics. "0" disables it.
	MetricsAddress string
}

// Run operates the cluster's Deduplicators until ctx ends. The process must then
// exit, because the leader's lease has been released.
func Run(ctx context.Context, config *rest.Config, opts Options) error {
	scheme, err := newScheme()
	if err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme:                        scheme,
		Cache:                         cacheOptions(opts.Namespaces),
		Client:                        client.Options{FieldOwner: resources.Manager},
		LeaderElection:                opts.LeaseNamespace != "",
		LeaderElectionNamespace:       opts.LeaseNamespace,
		LeaderElectionID:              resources.Manager,
		LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress:        opts.HealthAddress,
		Metrics:                       metricsserver.Options{BindAddress: opts.MetricsAddress},
	})
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}

	r := &reconciler{
		client: mgr.GetClient(),
		live:   mgr.GetAPIReader(),
		events: mgr.GetEventRecorder(resources.Manager),
		image:  resources.Image{Name: opts.EngineImage, PullPolicy: opts.EnginePullPolicy},

		ownImage:   opts.OperatorImage,
		namespaces: slices.Compact(slices.Sorted(slices.Values(opts.Namespaces))),
		upgrades:   upgrades{limit: opts.MaxConcurrentUpgrades},
	}
	defer metrics.Registry.Unregister(&r.metrics)
	defer metrics.Registry.Unregister(&r.upgrades)
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("ping", healthz.Ping),
		metrics.Registry.Register(&r.metrics),
		metrics.Registry.Register(&r.upgrades),
		register(mgr, r))
	if err != nil {
		return fmt.Errorf("setting up the controller: %w", err)
	}
	return mgr.Start(ctx)
}

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme, policyv1.AddToScheme, v1alpha1.AddToScheme)
	return scheme, groups.AddToScheme(scheme)
}

func register(mgr manager.Manager, r *reconciler) error {
	// A retained claim or token has no owner, so objects are mapped to meters by label.
	byLabel := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		name := o.GetLabels()[resources.LabelMeter]
		if name == "" {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: o.GetNamespace(), Name: name}}}
	})
	neighbours := handler.EnqueueRequestsFromMapFunc(r.metersInNamespaceOf)
	if err := r.scraper.register(mgr); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		// Watch only metadata: in a watch of whole objects, one Deduplicator that cannot
		// be decoded would stop all meters.
		For(&v1alpha1.Deduplicator{}, builder.OnlyMetadata, builder.WithPredicates(predicate.Or[client.Object](
			predicate.GenerationChangedPredicate{}, replaced))).
		Watches(&appsv1.StatefulSet{}, byLabel).
		Watches(&batchv1.Job{}, byLabel).
		Watches(&batchv1.CronJob{}, byLabel).
		Watches(&corev1.Pod{}, byLabel).
		Watches(&corev1.ConfigMap{}, byLabel).
		Watches(&corev1.Service{}, byLabel).
		Watches(&corev1.Secret{}, byLabel).
		Watches(&corev1.PersistentVolumeClaim{}, byLabel).
		Watches(&policyv1.PodDisruptionBudget{}, handler.EnqueueRequestsFromMapFunc(r.metersBeside),
			builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, replaced))).
		Watches(&v1alpha1.Deduplicator{}, neighbours, builder.OnlyMetadata, builder.WithPredicates(changesRetainedClaims)).
		Watches(&corev1.PersistentVolumeClaim{}, neighbours, builder.WithPredicates(changesRetainedClaims)).
		WatchesRawSource(source.Channel(r.scraper.changes, byLabel)).
		Watches(&batchv1.Job{}, neighbours, builder.WithPredicates(isOfAPreflight)).
		Watches(&corev1.Pod{}, neighbours, builder.WithPredicates(isOfAPreflight)).
		WatchesRawSource(source.Func(r.wakeWaitingMeters)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(r)
}

// replaced matches an object that was deleted and recreated while the watch was down.
// That arrives as one update, possibly with an unchanged generation.
var replaced = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.GetUID() != e.ObjectNew.GetUID()
}}

// metersInNamespaceOf includes the meters that have no StatefulSet, since they may be waiting for a claim or a preflight.
func (r *reconciler) metersInNamespaceOf(ctx context.Context, o client.Object) []reconcile.Request {
	var meters metav1.PartialObjectMetadataList
	meters.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind + "List"))
	if err := r.client.List(ctx, &meters, client.InNamespace(o.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the meters of a namespace")
	}
	requests := make([]reconcile.Request, len(meters.Items))
	for i := range meters.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&meters.Items[i])
	}
	return requests
}
