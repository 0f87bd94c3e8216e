package engine

import (
	"context"
	"time"

	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// claims are valid records' bids for keys. Making them needs no state, so it happens
// outside the store's lock.
type claims struct {
	keys []key.Fingerprint
	// indexes says whose each key is.
	indexes []int
	// In a batch the records arrived when they were read, unless each has a time of its own.
	readAt   time.Time
	arrivals []time.Time
}

// read gives their verdicts to the records that need no look-up, and returns the
// claims of the others.
func (m *Meter) read(ctx context.Context, records []record.Record, delivering bool, readAt time.Time) ([]Verdict, *claims, error) {
	r := m.reader()
	defer m.readers.Put(r)
	verdicts := make([]Verdict, len(records))
	c := &claims{keys: make([]key.Fingerprint, 0, len(records)), indexes: make([]int, 0, len(records)), readAt: readAt}
	for i := range records {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		arrival, eventTime := c.readAt, time.Time{}
		if verdict := r.check(&records[i], delivering, &arrival, &eventTime); verdict != nil {
			verdicts[i] = *verdict
			continue
		}
		c.keys, c.indexes = append(c.keys, m.fingerprint(r, arrival, eventTime)), append(c.indexes, i)
		if m.rule.ArrivalTime != nil {
			c.arrivals = append(c.arrivals, arrival)
		}
	}
	return verdicts, c, nil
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
