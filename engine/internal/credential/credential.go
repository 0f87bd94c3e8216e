// Package credential keeps a running meter working when the file of a token, a certificate
// or a header is replaced by one that cannot be used.
package credential

import (
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// Source reads a credential for each use, and falls back on its last good value. It is
// also a Prometheus collector, whose gauge says whether the files are usable.
type Source[T any] struct {
	prometheus.Collector
	read func() (T, error)
	log  *slog.Logger

	// mu is held while reading, so that an older value never replaces a newer one.
	mu      sync.Mutex
	last    T
	hasLast bool
	// failure is the error of the latest read, or empty.
	failure string
}

// New reads a credential for the first time. The name labels its gauge and its log lines.
// The errors of read are logged, and so must not quote the files. No two calls of read overlap.
func New[T any](name string, log *slog.Logger, read func() (T, error)) *Source[T] {
	s := &Source[T]{read: read, log: log.With("credential", name)}
	s.Collector = Gauge(name, s.isUsable)
	_, _ = s.Get() // A failure is logged, and is returned by each use.
	return s
}

// Get returns the current value, or else the last good one. It fails only if there has
// never been one.
func (s *Source[T]) Get() (T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.refresh()
	if s.hasLast {
		return s.last, nil
	}
	return s.last, err
}

// isUsable reads the files itself, so that an idle meter also reports a broken one.
func (s *Source[T]) isUsable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refresh() == nil
}

// Gauge returns the metric that says whether a credential's files are usable.
func Gauge(name string, isUsable func() bool) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "dedup_credential_usable", Help: "0 while some of a credential's files cannot be used.",
		ConstLabels: prometheus.Labels{"credential": name},
	}, func() float64 {
		if isUsable() {
			return 1
		}
		return 0
	})
}

// refresh logs only when the outcome differs from the last one.
func (s *Source[T]) refresh() error {
	value, err := s.read()
	if err == nil {
		if s.failure != "" {
			s.log.Info("a credential can be used again")
		}
		s.last, s.hasLast, s.failure = value, true, ""
		return nil
	}
	switch {
	case err.Error() == s.failure:
	case s.hasLast:
		s.log.Warn("a credential cannot be used, so its last good value stays in use: fix it before the meter restarts", "error", err)
	default:
		s.log.Error("a credential cannot be used, and has no earlier value", "error", err)
	}
	s.failure = err.Error()
	return err
}
