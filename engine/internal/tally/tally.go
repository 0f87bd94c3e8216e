// Package tally counts verdicts for Prometheus, alike for HTTP and Kafka.
package tally

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"metering.dev/dedup/engine"
)

// Verdicts is the metric dedup_verdicts_total.
type Verdicts struct{ *prometheus.CounterVec }

// NewVerdicts starts every series at zero, which lets rate() see the first event.
func NewVerdicts(help string) Verdicts {
	v := Verdicts{prometheus.NewCounterVec(prometheus.CounterOpts{Name: "dedup_verdicts_total", Help: help}, []string{"code"})}
	for _, code := range append(engine.ErrorCodes(), engine.Accepted) {
		if code != engine.DeliveryRefused {
			v.Add(map[engine.Code]int{code: 0})
		}
	}
	return v
}

// Add counts so many verdicts of each code.
func (v Verdicts) Add(counts map[engine.Code]int) {
	for code, n := range counts {
		v.WithLabelValues(cmp.Or(string(code), "ACCEPTED")).Add(float64(n))
	}
}
