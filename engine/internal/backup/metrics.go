package backup

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// A reason says why the last attempt failed. It is a metric's label.
type reason string

const (
	reasonError   reason = "error"
	reasonForeign reason = "foreign_folder"
)

func reasonOf(err error) reason {
	if errors.Is(err, errForeign) {
		return reasonForeign
	}
	return reasonError
}

// status is what the metrics show.
type status struct {
	lastSuccess time.Time
	bytes       int64
	// failure is empty unless the last attempt failed.
	failure      reason
	failures     int64
	cannotDelete bool
}

func (u *Uploader) report(change func(*status)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change(&u.status)
}

var (
	lastSuccessMetric = prometheus.NewDesc("dedup_backup_last_success_timestamp_seconds", "When the latest uploaded snapshot was taken, or 0 if there is none.", nil, nil)
	intervalMetric    = prometheus.NewDesc("dedup_backup_interval_seconds", "The time from one snapshot to the next.", nil, nil)
	bytesMetric       = prometheus.NewDesc("dedup_backup_size_bytes", "Size of the latest uploaded snapshot.", nil, nil)
	failuresMetric    = prometheus.NewDesc("dedup_backup_failures_total", "Attempts at a backup that have failed.", nil, nil)
	failingMetric     = prometheus.NewDesc("dedup_backup_failing", "1 if the last attempt at a backup failed for this reason.", []string{"reason"}, nil)
	retentionMetric   = prometheus.NewDesc("dedup_backup_retention_failing", "1 if the last backup could not delete the snapshots that are past their retention.", nil, nil)
)

// Describe is part of [prometheus.Collector].
func (u *Uploader) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(u, out) }

// Collect is part of [prometheus.Collector].
func (u *Uploader) Collect(out chan<- prometheus.Metric) {
	u.mu.Lock()
	s := u.status
	u.mu.Unlock()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(lastSuccessMetric, float64(max(0, s.lastSuccess.Unix())))
	gauge(intervalMetric, u.options.Interval.Seconds())
	gauge(bytesMetric, float64(s.bytes))
	gauge(retentionMetric, oneIf(s.cannotDelete))
	for _, r := range []reason{reasonError, reasonForeign} {
		gauge(failingMetric, oneIf(s.failure == r), string(r))
	}
	out <- prometheus.MustNewConstMetric(failuresMetric, prometheus.CounterValue, float64(s.failures))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
