// Package engine judges usage records against a rule and a store. Within a window,
// the first record to arrive for a key is accepted, and later ones are duplicates.
//
// Make a [Rule] with package manifest, open a [Meter] with [Open] or [OpenBatch],
// cut the input into records with package record, and give them to [Meter.Judge].
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

const stateFile = "state.db"

// Options adjust a meter. The zero value is fit for production.
type Options struct {
	// Now is the processing-time clock. The default is [time.Now].
	Now func() time.Time
	// Log receives warnings, and never a record's contents. The default discards them.
	Log *slog.Logger
}

// Meter judges records by one rule. It is safe for concurrent use.
type Meter struct {
	rule    Rule
	store   *store.Store
	now     func() time.Time
	batch   bool
	readers sync.Pool
}

func newMeter(rule Rule, options Options) *Meter {
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Meter{rule: rule, now: options.Now}
}

// Open returns a streaming meter, whose state lasts in the folder dir. It fails with
// [ErrRuleChanged] if the state holds keys of another kind under the same epoch.
func Open(dir string, rule Rule, options Options) (*Meter, error) {
	if rule.ArrivalTime != nil {
		return nil, errors.New("only a batch can replay arrival times")
	}
	if err := durable.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	m := newMeter(rule, options)
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	var err error
	m.store, err = store.Open(filepath.Join(dir, stateFile), store.Options{
		Now:     m.now,
		Log:     log,
		Relabel: func(old []byte) ([]byte, error) { return guardRule(old, rule, log) },
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

// OpenBatch returns a meter whose state starts empty and ends with it. State that
// outgrows memory goes to [os.TempDir].
func OpenBatch(rule Rule, options Options) *Meter {
	m := newMeter(rule, options)
	m.store, m.batch = store.Scratch(os.TempDir()), true
	return m
}

// CheckHeader returns an error if a CSV header lacks a column that the rule reads,
// in which case every row under it would be malformed. A nil header passes.
func (m *Meter) CheckHeader(header *record.Header) error {
	r := m.reader()
	defer m.readers.Put(r)
	return r.Bind(header)
}

// Judge returns a verdict for each record, taking them in order and as one step. A
// streaming meter has the verdicts on disk when Judge returns. After an error,
// nothing of the records is remembered.
func (m *Meter) Judge(ctx context.Context, records []record.Record) ([]Verdict, error) {
	verdicts, claims, err := m.read(ctx, records)
	if err != nil {
		return nil, err
	}
	var gaveUp error
	err = m.store.Update(func(tx *store.Tx) {
		// Keys that nobody is told about would make a retry look like duplicates.
		if gaveUp = ctx.Err(); gaveUp != nil {
			return
		}
		now := m.now()
		for _, c := range claims {
			if !m.batch {
				c.arrival = now
			}
			verdicts[c.index] = m.decide(tx, c)
		}
	})
	if err = cmp.Or(err, gaveUp); err != nil {
		return nil, err
	}
	return verdicts, nil
}

// beforeAll is an instant at which nothing has expired.
var beforeAll = time.Time{}.AddDate(-1, 0, 0)

func (m *Meter) decide(tx *store.Tx, c claim) Verdict {
	asOf := c.arrival
	if m.batch && m.rule.ArrivalTime == nil {
		asOf = beforeAll // A batch's result must not depend on the machine's speed.
	}
	entry, seen := tx.Get(c.key, asOf)
	if !seen {
		tx.Put(c.key, store.Entry{FirstSeen: c.arrival, Expires: m.rule.Window.Expiry(c.arrival)})
		return Verdict{Output: true}
	}
	if m.rule.Window.Reset {
		if expires := m.rule.Window.Expiry(c.arrival).UTC().Truncate(time.Microsecond); expires.After(entry.Expires) {
			entry.Expires = expires
			tx.Put(c.key, entry)
		}
	}
	return Verdict{
		Code:      Duplicate,
		Message:   "a record with the same key arrived earlier",
		Output:    m.rule.PassDuplicates,
		FirstSeen: entry.FirstSeen,
		Expires:   entry.Expires,
	}
}

// Err returns the reason for which the meter has stopped working for good, or nil.
func (m *Meter) Err() error { return m.store.Err() }

// Close releases the meter's state.
func (m *Meter) Close() error { return m.store.Close() }
