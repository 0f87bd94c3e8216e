package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

const (
	// pieceRecords is how many records a core takes at a time.
	pieceRecords = 256
	// largeRecord is the size from which records are read one at a time, since reading
	// one can take several times its size.
	largeRecord = 64 << 10
)

// claims are valid records' bids for keys. Making them needs no state, so it happens
// on all cores, and outside the store's lock.
type claims struct {
	keys []key.Fingerprint
	// indexes says whose each key is.
	indexes []int
	// A streaming meter reads the clock when a request's turn comes. A batch has read it
	// already, or else each record has its own.
	readAt   time.Time
	arrivals []time.Time
}

// read gives their verdicts to the records that need no look-up, and returns the
// claims of the others.
func (m *Meter) read(ctx context.Context, records []record.Record, delivering bool) ([]Verdict, *claims, error) {
	verdicts := make([]Verdict, len(records))
	c := &claims{keys: make([]key.Fingerprint, len(records)), indexes: make([]int, 0, len(records))}
	if m.rule.ArrivalTime != nil {
		c.arrivals = make([]time.Time, len(records))
	} else if m.batch() {
		c.readAt = m.options.Now()
	}
	cores := runtime.GOMAXPROCS(0)
	if slices.ContainsFunc(records, func(r record.Record) bool { return len(r.Bytes) >= largeRecord }) {
		cores = 1
	}
	inPieces(len(records), cores, func(start, end int) {
		r := m.reader()
		defer m.readers.Put(r)
		for i := start; i < end && ctx.Err() == nil; i++ {
			arrival, eventTime := c.readAt, time.Time{}
			if verdicts[i] = r.check(records[i], delivering, &arrival, &eventTime); !verdicts[i].isOpen() {
				continue
			}
			if c.keys[i] = m.fingerprint(r, arrival, eventTime); c.arrivals != nil {
				c.arrivals[i] = arrival
			}
		}
	})
	for i := range verdicts {
		if verdicts[i].isOpen() {
			c.keys[len(c.indexes)], c.indexes = c.keys[i], append(c.indexes, i)
		}
	}
	c.keys = c.keys[:len(c.indexes)]
	return verdicts, c, ctx.Err()
}

// fingerprint returns the key of the record that r has just checked.
func (m *Meter) fingerprint(r *reader, arrival, eventTime time.Time) key.Fingerprint {
	switch calendar := m.rule.Window.Calendar; {
	case m.rule.EventTime != nil:
		return r.FingerprintIn(calendar.ID(eventTime))
	case m.batch() && calendar != nil:
		// Expiry cannot part the windows of a batch, whose clock may stop or go back.
		return r.FingerprintIn(calendar.ID(arrival))
	default:
		return r.Fingerprint()
	}
}

// inPieces calls do for pieces of the numbers below n, on up to so many cores.
func inPieces(n, cores int, do func(start, end int)) {
	var taken atomic.Int64
	work := func() {
		for end := int(taken.Add(pieceRecords)); end-pieceRecords < n; end = int(taken.Add(pieceRecords)) {
			do(end-pieceRecords, min(end, n))
		}
	}
	var others sync.WaitGroup
	for range min(cores, n/pieceRecords) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}
