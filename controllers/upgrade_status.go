package controllers

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"metering.dev/dedup/api/v1alpha1"
)

var upgradeMetric = prometheus.NewDesc("dedup_operator_meter_upgrade",
	"1 for the phase of a meter's engine upgrade. A meter that has none has no series.", []string{"namespace", "deduplicator", "phase"}, nil)

// upgrades is what the operator holds in memory about the meters' upgrades. No decision depends on
// more than the cluster. Its zero value is ready for use.
type upgrades struct {
	limit int        // how many meters restart at a time, or 0 for the default
	turn  sync.Mutex // held from counting the restarts until the next one is written

	mu     sync.Mutex
	meters map[types.NamespacedName]upgrade
}

func (u *upgrades) set(key types.NamespacedName, to upgrade) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.meters == nil {
		u.meters = map[types.NamespacedName]upgrade{}
	}
	u.meters[key] = to
	if to.phase == "" {
		delete(u.meters, key)
	}
}

func (u *upgrades) snapshot() map[types.NamespacedName]upgrade {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.meters)
}

func (*upgrades) Describe(out chan<- *prometheus.Desc) { out <- upgradeMetric }

func (u *upgrades) Collect(out chan<- prometheus.Metric) {
	for key, meter := range u.snapshot() {
		out <- prometheus.MustNewConstMetric(upgradeMetric, prometheus.GaugeValue, 1, key.Namespace, key.Name, string(meter.phase))
	}
}

// wakeWaitingMeters is a source of reconciles. If a watch woke every waiting meter whenever one
// came back, an upgrade of 1,000 meters would take half a million.
func (r *reconciler) wakeWaitingMeters(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		meters := r.upgrades.snapshot()
		if len(meters) == 0 {
			return
		}
		progress, err := r.upgradeProgress(ctx, r.client)
		if err != nil {
			log.FromContext(ctx).Error(err, "Cannot read the progress of the engine upgrade")
			return
		}
		for _, key := range progress.due(meters) {
			queue.Add(reconcile.Request{NamespacedName: key})
		}
	}, time.Second)
	return nil
}

// due returns the meters that may restart now, and those whose status is out of date.
func (p upgradeProgress) due(meters map[types.NamespacedName]upgrade) (keys []types.NamespacedName) {
	for key, u := range meters {
		switch {
		case u.phase == v1alpha1.UpgradeHalted && u != p.halt(), u.phase == v1alpha1.UpgradeQueued && p.failed != "":
			keys = append(keys, key)
		case u == queued && p.free > 0:
			keys, p.free = append(keys, key), p.free-1
		}
	}
	return keys
}

// recordedImage is the image that the status names, or "".
func (m *meter) recordedImage() string {
	return cmp.Or(m.d.Status.Engine, &v1alpha1.EngineStatus{}).Image
}

// recordedPullPolicy is the operator's pull policy that the status names, or "".
func (m *meter) recordedPullPolicy() corev1.PullPolicy {
	return cmp.Or(m.d.Status.Engine, &v1alpha1.EngineStatus{}).DefaultPullPolicy
}

func (m *meter) recordImage(name string) {
	if name != "" {
		m.d.Status.Engine = &v1alpha1.EngineStatus{Image: name, DefaultPullPolicy: m.recordedPullPolicy()}
	}
}

// recordEngine notes that the chosen image has reached the pod template.
func (m *meter) recordEngine() {
	if m.engine.keepsTemplate {
		return
	}
	m.d.Status.Engine = &v1alpha1.EngineStatus{Image: m.chosenImage(), DefaultPullPolicy: m.engine.image.PullPolicy}
	if m.engine.startsUpgrade {
		m.engine.upgrade = restarting
	}
}

// withUpgrade reports the meter's upgrade. It leaves the condition as it is, because a meter that waits is as healthy as before.
func (m *meter) withUpgrade(s state) state {
	u := m.engine.upgrade
	m.operator.upgrades.set(client.ObjectKeyFromObject(m.d), u)
	if m.d.Status.Engine == nil {
		return s
	}
	status := &v1alpha1.EngineStatus{
		Image: m.recordedImage(), DefaultPullPolicy: m.recordedPullPolicy(), Upgrade: u.phase, Message: truncate(u.message, maxEventMessage),
	}
	if status.Image != m.wantedImage() {
		status.PendingImage = m.wantedImage()
	}
	m.d.Status.Engine = status

	message := "the upgrade to " + m.wantedImage() + " waits: " + status.Message
	switch u.phase {
	case v1alpha1.UpgradePreflight, v1alpha1.UpgradeQueued:
		s.message += "; " + message
	case v1alpha1.UpgradePreflightFailed, v1alpha1.UpgradeHalted:
		s = s.withWarning(warning{"UpgradeHalted", message})
	case v1alpha1.UpgradeFailed:
		s = s.withWarning(warning{"UpgradeFailed", status.Message})
	case v1alpha1.UpgradeRestarting:
	}
	return s
}
