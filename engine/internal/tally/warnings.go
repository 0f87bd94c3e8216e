package tally

import (
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"metering.dev/dedup/engine/internal/warning"
)

// logInterval is the least time between two log lines for one kind of warning.
const logInterval = time.Minute

// Warnings is the metric dedup_warnings_total, and logs what it counts at a bounded rate.
// It is safe for concurrent use.
type Warnings struct {
	*prometheus.CounterVec
	log *slog.Logger

	mu    sync.Mutex
	kinds map[warning.Kind]logState
}

type logState struct {
	next time.Time
	// suppressed counts the warnings since the last line.
	suppressed int
}

// NewWarnings starts every series at zero, as [NewVerdicts] does.
func NewWarnings(log *slog.Logger) *Warnings {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "dedup_warnings_total", Help: "Warnings about the input, by kind. A replayed answer counts none.",
	}, []string{"kind"})
	for _, kind := range warning.StreamingKinds() {
		counter.WithLabelValues(string(kind))
	}
	return &Warnings{CounterVec: counter, log: log, kinds: map[warning.Kind]logState{}}
}

// Add counts warnings. It leaves their excerpts out of the log, which never holds a record.
func (t *Warnings) Add(warnings []warning.Warning) {
	for _, w := range warnings {
		t.WithLabelValues(string(w.Kind)).Inc()
		suppressed, isDue := t.takeTurn(w.Kind)
		if isDue {
			t.log.Warn("the input may have a mistake", "kind", w.Kind, "warning", w.Message, "suppressed", suppressed)
		}
	}
}

func (t *Warnings) takeTurn(kind warning.Kind) (suppressed int, isDue bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, state := time.Now(), t.kinds[kind]
	if now.Before(state.next) {
		t.kinds[kind] = logState{state.next, state.suppressed + 1}
		return 0, false
	}
	t.kinds[kind] = logState{next: now.Add(logInterval)}
	return state.suppressed, true
}
