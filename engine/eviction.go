package engine

import (
	"sync"
	"time"
)

// evictionLogInterval is the least time between two log lines for one kind of entry. A
// meter whose error output is full evicts with nearly every request.
const evictionLogInterval = 10 * time.Minute

// evictionLog limits the rate of log lines about one kind of evicted entry.
type evictionLog struct {
	mu   sync.Mutex
	next time.Time
}

func (l *evictionLog) due(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Before(l.next) {
		return false
	}
	l.next = now.Add(evictionLogInterval)
	return true
}

// logEvictions is given the totals before and after a request that has been committed.
func (m *Meter) logEvictions(before, after EvictionStats) {
	warn := func(log *evictionLog, kind string, before, after int64) {
		if after > before && log.due(m.options.Now()) {
			m.options.Log.Warn("the error output is full, so its oldest entries are evicted before they expire",
				"kind", kind, "evictedTotal", after, "limitBytes", m.options.ErrorSize)
		}
	}
	warn(&m.duplicateEvictions, "duplicate", before.Duplicates, after.Duplicates)
	warn(&m.invalidEvictions, "invalid", before.Invalid, after.Invalid)
}
