package server

import (
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/tally"
	"metering.dev/dedup/engine/internal/warning"
)

// metrics take their labels from fixed sets only, never from a request.
type metrics struct {
	durations *prometheus.HistogramVec
	registry  *prometheus.Registry
	handler   http.Handler
}

func newMetrics(own ...prometheus.Collector) *metrics {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "dedup_request_duration_seconds", Help: "Time from a request's headers to the end of its answer.",
		Buckets: prometheus.ExponentialBuckets(0.001, 2, 15),
	}, []string{"route", "status"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(append(own, durations, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))...)
	return &metrics{durations, registry, promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 16})}
}

// recordCounter counts the results of the requests that carry records.
type recordCounter interface {
	count(action engine.Action, answer engine.Answer, warnings []warning.Warning)
	warn(warnings []warning.Warning)
}

// recordCounters is an HTTP meter's recordCounter.
type recordCounters struct {
	verdicts tally.Verdicts
	validity *tally.Validity
	replays  prometheus.Counter
	warnings *tally.Warnings
}

func newRecordCounters(log *slog.Logger) recordCounters {
	return recordCounters{
		verdicts: tally.NewVerdicts("Records decided by POST /v1/records, by verdict. A replayed answer counts none."),
		validity: tally.NewValidity(log),
		warnings: tally.NewWarnings(log),
		replays: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "dedup_replays_total", Help: "Requests that were given an earlier answer because of their idempotency key.",
		}),
	}
}

func (c recordCounters) warn(warnings []warning.Warning) { c.warnings.Add(warnings) }

func (c recordCounters) count(action engine.Action, answer engine.Answer, warnings []warning.Warning) {
	if answer.Replayed {
		c.replays.Inc()
		return
	}
	c.warnings.Add(warnings)
	if action != engine.Judge {
		return
	}
	counts := map[engine.Code]int{}
	for i := range answer.Verdicts {
		counts[answer.Verdicts[i].Code]++
	}
	c.verdicts.Add(counts)
	c.validity.Add(len(answer.Verdicts), counts)
}

func (m *metrics) observe(route string, status int, took time.Duration) {
	m.durations.WithLabelValues(route, strconv.Itoa(status)).Observe(took.Seconds())
}

func (m *metrics) serve(w http.ResponseWriter, r *http.Request) error {
	m.handler.ServeHTTP(w, r)
	return nil
}

var evictedErrors = prometheus.NewDesc("dedup_evicted_errors_total", "Error entries that were deleted before they expired, to free space for newer ones.", []string{"kind"}, nil)

var undeliveredRecords = prometheus.NewDesc("dedup_undelivered_records", "Accepted records in the error output that wait to be replayed or dismissed.", []string{"code"}, nil)

// stateCollector reads the meter's stats once for each scrape.
type stateCollector struct {
	stats func() (engine.Stats, error)
	// isHTTP is set for a meter with the HTTP API, whose state also holds error entries and an outbox.
	isHTTP bool
	// hasLifetime is set if the stats count all the records that the whole meter has ever decided.
	hasLifetime bool
}

// Describe describes nothing, since all but one series disappear if the state fails.
func (stateCollector) Describe(chan<- *prometheus.Desc) {}

func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType, name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("dedup_"+name, help, nil, nil), kind, value)
	}
	gauge := func(name, help string, value int64) { emit(prometheus.GaugeValue, name, help, float64(value)) }
	counter := func(name, help string, value int64) { emit(prometheus.CounterValue, name, help, float64(value)) }

	stats, err := c.stats()
	gauge("state_usable", "1 unless the state has proved damaged or must be opened again.", oneIf(err == nil))
	if err != nil {
		return
	}
	storage, outbox := stats.Storage, stats.Outbox
	gauge("keys", "Keys in the state, expired ones included until they are reclaimed.", stats.Keys)
	gauge("state_file_bytes", "Size of the state file.", storage.FileBytes)
	gauge("state_free_bytes", "Free space within the state file.", storage.FreeBytes)
	gauge("volume_size_bytes", "Size of the state's volume.", storage.VolumeBytes)
	gauge("volume_free_bytes", "Free space on the state's volume, outside the file.", storage.VolumeFreeBytes)
	gauge("state_full", "1 if the last write failed for lack of space.", oneIf(storage.Full))
	out <- tally.Delays(stats.DuplicateDelays)
	if c.hasLifetime {
		tally.CollectLifetime(out, 1, map[int32]engine.Summary{0: stats.Summary})
	}
	if !c.isHTTP {
		return
	}
	if restore := stats.Restore; !restore.Time.IsZero() {
		gauge("restore_timestamp_seconds", "When the state was restored from a snapshot.", restore.Time.Unix())
		gauge("restore_snapshot_timestamp_seconds", "When that snapshot was taken, or 0 if it did not record that.", max(0, restore.SnapshotTime.Unix()))
	}
	if expire := stats.PreviousKeysExpire; !expire.IsZero() {
		gauge("previous_keys_expiry_timestamp_seconds", "When the last key of a previous rule expires, rounded up.", expire.Add(time.Second-1).Unix())
	}
	gauge("error_output_bytes", "Size of the stored error entries.", storage.ErrorBytes)
	out <- prometheus.MustNewConstMetric(evictedErrors, prometheus.CounterValue, float64(stats.Evicted.Duplicates), "duplicate")
	out <- prometheus.MustNewConstMetric(evictedErrors, prometheus.CounterValue, float64(stats.Evicted.Invalid), "invalid")
	out <- prometheus.MustNewConstMetric(evictedErrors, prometheus.CounterValue, float64(stats.Evicted.Conflicts), "conflict")
	gauge("receipt_bytes", "Size of the idempotency records, which store answers for retries.", storage.ReceiptBytes)
	gauge("outbox_records", "Records that wait for delivery.", outbox.Records)
	gauge("outbox_bytes", "Size of the outbox.", outbox.Bytes)
	gauge("outbox_held_records", "Records of a restored snapshot that wait to be sent or dropped.", outbox.Held)
	var age time.Duration
	if outbox.Records > 0 {
		age = max(0, time.Since(outbox.Oldest))
	}
	emit(prometheus.GaugeValue, "outbox_age_seconds", "How long the oldest record has waited for delivery.", age.Seconds())
	counter("delivered_records_total", "Records that the receiver has acknowledged.", outbox.Delivered)
	counter("refused_records_total", "Records that the receiver has refused.", outbox.Refusals)
	counter("already_delivered_records_total", "Records of which the receiver said that it had them already.", outbox.AlreadyDelivered)
	counter("dismissed_records_total", "Accepted records that an admin has discarded undelivered.", outbox.Dismissed)
	out <- prometheus.MustNewConstMetric(undeliveredRecords, prometheus.GaugeValue, float64(outbox.Refused), string(engine.DeliveryRefused))
	out <- prometheus.MustNewConstMetric(undeliveredRecords, prometheus.GaugeValue, float64(outbox.Unknown), string(engine.DeliveryUnknown))
	gauge("delivery_paused", "1 while records wait because the receiver refuses every one.", oneIf(outbox.Paused))
	counter("delivery_failures_total", "Attempts at delivery that failed and were tried again.", outbox.Failures)
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
