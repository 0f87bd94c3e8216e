package controllers

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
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

// A warning's message has no figure that moves, so that the status stays at rest.
type warning struct{ reason, message string }

var (
	volumeFilling = warning{"VolumeFilling", "the volume is over 80% full, so raise spec.streaming.storage.size"}
	outboxOld     = warning{"OutboxOld", "accepted records have waited over 15 minutes for delivery, and the engine's log says why"}
	outboxHeld    = warning{"OutboxHeld", "nothing is delivered until spec.streaming.storage.restore.undelivered is Send or Drop"}
)

// warningsFrom judges an engine's gauges.
func warningsFrom(gauge func(name string) float64) (warnings []warning) {
	if room := gauge("dedup_volume_free_bytes") + gauge("dedup_state_free_bytes"); room < gauge("dedup_volume_size_bytes")/5 {
		warnings = append(warnings, volumeFilling)
	}
	if gauge("dedup_outbox_held_records") > 0 {
		warnings = append(warnings, outboxHeld)
	} else if gauge("dedup_outbox_age_seconds") > (15 * time.Minute).Seconds() {
		warnings = append(warnings, outboxOld)
	}
	return warnings
}

// A lookout reads the metrics of serving pods, to warn even where no Prometheus does. It
// is a controller of its own, so that a pod that cannot be reached delays no reconcile.
type lookout struct {
	pods    client.Reader
	changes chan event.GenericEvent // the pods whose warnings have changed

	mu       sync.Mutex
	warnings map[types.NamespacedName][]warning
}

func (l *lookout) register(mgr manager.Manager) error {
	l.pods, l.changes, l.warnings = mgr.GetClient(), make(chan event.GenericEvent), map[types.NamespacedName][]warning{}
	return builder.ControllerManagedBy(mgr).
		Named("lookout").
		For(&corev1.Pod{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(l)
}

func (l *lookout) warningsOf(pod types.NamespacedName) []warning {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.warnings[pod]
}

func (l *lookout) set(pod types.NamespacedName, warnings []warning) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed = !slices.Equal(l.warnings[pod], warnings)
	if l.warnings[pod] = warnings; warnings == nil {
		delete(l.warnings, pod)
	}
	return changed
}

func (l *lookout) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var pod corev1.Pod
	err := l.pods.Get(ctx, req.NamespacedName, &pod)
	scheme := pod.Labels[resources.LabelScheme]
	if err != nil || scheme == "" || pod.Status.PodIP == "" || !engineStatus(&pod).Ready {
		l.set(req.NamespacedName, nil)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	warnings, err := scrape(ctx, scheme+"://"+net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(resources.Port))+"/metrics")
	if err != nil {
		log.FromContext(ctx).Info("No warning can be given of this pod's volume or outbox", "error", err.Error())
	} else if l.set(req.NamespacedName, warnings) {
		select {
		case l.changes <- event.GenericEvent{Object: &pod}:
		case <-ctx.Done():
		}
	}
	return reconcile.Result{RequeueAfter: idlePollInterval}, nil
}

// podTransport follows no redirect and uses no proxy.
var podTransport = &http.Transport{
	DisableKeepAlives: true,
	TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // As for a probe: no certificate names a pod's address, and no secret is sent.
}

func scrape(ctx context.Context, url string) ([]warning, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := podTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d", url, response.StatusCode)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", url, err)
	}
	return warningsFrom(func(name string) float64 {
		if series := families[name].GetMetric(); len(series) > 0 {
			return series[0].GetGauge().GetValue()
		}
		return 0
	}), nil
}
