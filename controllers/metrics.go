package controllers

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"metering.dev/dedup/api/v1alpha1"
)

var (
	stateMetric = prometheus.NewDesc("dedup_operator_meter_state",
		"1 for the meter's condition that is currently true, labelled with its reason.", []string{"namespace", "deduplicator", "condition", "reason"}, nil)
	warningMetric = prometheus.NewDesc("dedup_operator_meter_warning",
		"1 for each warning in the meter's Ready message, labelled with the reason of its event.", []string{"namespace", "deduplicator", "reason"}, nil)
	runsMetric = prometheus.NewDesc("dedup_operator_runs_total",
		"Batch runs that have ended since this operator started. Consecutive missed runs count once.", []string{"namespace", "deduplicator", "phase"}, nil)
)

// meterMetrics holds the series of the meters that exist. Its zero value is ready for use.
type meterMetrics struct {
	mu     sync.Mutex
	meters map[types.NamespacedName]meterSeries
}

type meterSeries struct {
	condition, reason string
	runs              map[v1alpha1.RunPhase]int // nil for a streaming meter
	warnings          map[string]bool           // by reason
}

func (m *meterMetrics) setState(key types.NamespacedName, mode v1alpha1.Mode, s state) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.meters == nil {
		m.meters = map[types.NamespacedName]meterSeries{}
	}
	runs := m.meters[key].runs
	if runs == nil && mode == v1alpha1.ModeBatch {
		// A series that starts at zero lets increase() see the first failure.
		runs = map[v1alpha1.RunPhase]int{v1alpha1.RunSucceeded: 0, v1alpha1.RunFailed: 0, v1alpha1.RunMissed: 0}
	}
	warnings := map[string]bool{}
	for _, w := range s.warnings {
		warnings[w.reason] = true
	}
	m.meters[key] = meterSeries{s.condition, s.reason, runs, warnings}
}

func (m *meterMetrics) countRun(key types.NamespacedName, phase v1alpha1.RunPhase) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if runs := m.meters[key].runs; runs != nil {
		runs[phase]++
	}
}

func (m *meterMetrics) forget(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.meters, key)
}

func (*meterMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- stateMetric
	out <- warningMetric
	out <- runsMetric
}

func (m *meterMetrics) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, series := range m.meters {
		out <- prometheus.MustNewConstMetric(stateMetric, prometheus.GaugeValue, 1, key.Namespace, key.Name, series.condition, series.reason)
		for reason := range series.warnings {
			out <- prometheus.MustNewConstMetric(warningMetric, prometheus.GaugeValue, 1, key.Namespace, key.Name, reason)
		}
		for phase, count := range series.runs {
			out <- prometheus.MustNewConstMetric(runsMetric, prometheus.CounterValue, float64(count), key.Namespace, key.Name, string(phase))
		}
	}
}
