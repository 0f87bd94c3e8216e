package controllers

import (
	"context"
	"fmt"
	"net"
	"reflect"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"metering.dev/dedup/controllers/internal/resources"
)

// rolloutPollInterval is how often a new pod is asked whether it has caught up. A rollout may be
// waiting for it.
const rolloutPollInterval = 2 * time.Second

// A scraper reads the metrics of running engines, so that the status has counts and
// warnings even in a cluster without Prometheus. It is a separate controller, so that an
// unreachable pod delays no reconcile.
type scraper struct {
	pods    client.Reader
	changes chan event.GenericEvent // the pods whose samples have changed

	mu      sync.Mutex
	samples map[types.NamespacedName]sample
}

func (s *scraper) register(mgr manager.Manager) error {
	s.pods, s.changes, s.samples = mgr.GetClient(), make(chan event.GenericEvent), map[types.NamespacedName]sample{}
	return builder.ControllerManagedBy(mgr).
		Named("lookout"). // Released as the controller label of the operator's metrics.
		For(&corev1.Pod{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(s)
}

type lookedUp struct {
	sample sample
	seen   bool
}

// lookUp asks the scraper about a pod once in a reconcile, so that a status never mixes two of its samples.
func (m *meter) lookUp(podName string) (latest sample, seen bool) {
	found, ok := m.samples[podName]
	if !ok {
		found.sample, found.seen = m.operator.scraper.lookUp(m.key(podName))
		if m.samples == nil {
			m.samples = map[string]lookedUp{}
		}
		m.samples[podName] = found
	}
	return found.sample, found.seen
}

func (m *meter) sampleOf(podName string) sample {
	latest, _ := m.lookUp(podName)
	return latest
}

// lookUp also reports whether the scraper has seen the pod yet.
func (s *scraper) lookUp(pod types.NamespacedName) (latest sample, seen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	latest, seen = s.samples[pod]
	return latest, seen
}

func (s *scraper) set(pod types.NamespacedName, latest sample) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed = !reflect.DeepEqual(s.samples[pod], latest)
	s.samples[pod] = latest
	return changed
}

func (s *scraper) forget(pod types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.samples, pod)
}

func (s *scraper) Reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	var pod corev1.Pod
	if err := s.pods.Get(ctx, req.NamespacedName, &pod); err != nil {
		s.forget(req.NamespacedName)
		return result, client.IgnoreNotFound(err)
	}

	var latest sample
	engine := engineStatus(&pod)
	// Only a Kafka engine has useful metrics and a reason to report while it is not ready.
	isRunningOnKafka := engine.State.Running != nil && pod.Annotations[resources.AnnotationKeys] != ""
	if pod.Labels[resources.LabelScheme] != "" && pod.Status.PodIP != "" && (engine.Ready || isRunningOnKafka) {
		last, _ := s.lookUp(req.NamespacedName)
		latest = resample(ctx, &pod, last)
		result.RequeueAfter = sampleInterval(&pod, latest)
	}
	if s.set(req.NamespacedName, latest) {
		select {
		case s.changes <- event.GenericEvent{Object: &pod}:
		case <-ctx.Done():
		}
	}
	return result, nil
}

// resample returns the sample that follows last, which may be of an earlier pod of that name.
func resample(ctx context.Context, pod *corev1.Pod, last sample) sample {
	url := pod.Labels[resources.LabelScheme] + "://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(resources.Port))
	isReady := engineStatus(pod).Ready
	mayBeCatchingUp := isReady && isReadyEarly(pod)
	wasCaughtUp := mayBeCatchingUp && last.pod == pod.UID && last.whyNotReady == ""
	if wasCaughtUp && time.Since(last.at) < idlePollInterval {
		// New metrics rewrite the status, so they are not read as often as the readiness is.
		if why, err := whyNotReady(ctx, url); why == "" && err == nil {
			return last
		}
	}

	latest, err := sampleEngine(ctx, url, isReady && !mayBeCatchingUp)
	if err == nil {
		if mayBeCatchingUp {
			latest.pod, latest.at = pod.UID, time.Now()
		}
		return latest
	}
	log.FromContext(ctx).Info("Cannot scrape this pod, so its counts and the warnings about its volume, outbox and lag are not updated", "error", err.Error())
	latest = sample{warnings: last.warnings}
	if wasCaughtUp {
		latest.pod = pod.UID // One failed scrape does not show that it has fallen behind.
	} else if mayBeCatchingUp {
		latest.whyNotReady = fmt.Sprintf("the operator cannot ask whether it has caught up: allow the operator to reach port %d of the pods", resources.Port)
	}
	return latest
}

func sampleInterval(pod *corev1.Pod, latest sample) time.Duration {
	switch engine := engineStatus(pod); {
	case latest.snapshots != nil && latest.snapshots.awaitsBackup:
		return pollInterval
	case engine.Ready && !isReadyEarly(pod):
		return idlePollInterval
	case engine.Ready && latest.whyNotReady != "" && engine.State.Running != nil && time.Since(engine.State.Running.StartedAt.Time) < time.Minute:
		return rolloutPollInterval
	default:
		return pollInterval
	}
}
