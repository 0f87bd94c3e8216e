package localstate

import (
	"cmp"
	"context"
	"errors"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/delivery"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

const (
	// explainTimeout is how long a search may take. The explanation then says that it is incomplete.
	explainTimeout = 5 * time.Second
	// explainReadBytes is about how much of a log one transaction copies. Each may have to wait for a
	// commit, so they should be few, and the records are parsed outside them.
	explainReadBytes = 1 << 20
	// valueReadCost counts the work of finding a value, as bytes.
	valueReadCost = 512
)

var errOutOfTime = errors.New("the search has run out of time")

// search looks for the traces of one key. Nothing is indexed by key, so it reads the outbox and the error logs.
type search struct {
	state *Durable
	asked record.Record
	// untimed differs from keyed only under event time.
	keyed, untimed keyMatcher
	now            time.Time

	// key has times if the key is stored, even if it has expired. isLive means that it has not.
	key      store.Entry
	isLive   bool
	conflict askedConflict
	// hasBilledConflict is set if an admin has had a second record with the key accepted.
	hasBilledConflict bool
	// waiting is the span of the outbox that holds the record, or nil.
	waiting *delivery.Span
	// waitingSince is when that record was accepted.
	waitingSince time.Time
	isPaused     bool
	entries      entryFindings
	// counters are read last, so that they include whatever has happened to the record during the search.
	counters counters
	// isDeliveryKnown is set once the outbox and the undelivered entries have been searched, and isComplete once all has.
	isDeliveryKnown, isComplete bool
}

// Explain says what the state knows about the key of a record. It changes nothing.
func (d *Durable) Explain(ctx context.Context, r record.Record) (Explanation, error) {
	return d.explain(ctx, r, explainTimeout)
}

func (d *Durable) explain(ctx context.Context, r record.Record, timeout time.Duration) (Explanation, error) {
	rule, keyed, err := d.ruleThatKnows(r)
	if err != nil {
		return Explanation{}, err
	}
	s := &search{state: d, asked: r, keyed: keyed}
	s.untimed, err = newKeyMatcher(untimed(rule), r)
	if err != nil {
		return Explanation{}, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, timeout, errOutOfTime)
	defer cancel()
	if err := s.run(limited); err != nil && !errors.Is(err, errOutOfTime) {
		return Explanation{}, err
	}
	if err := d.commits.View(func(tx *store.Tx) { s.counters = readCounters(tx) }); err != nil {
		return Explanation{}, err
	}
	return s.explanation(), nil
}

func (s *search) run(ctx context.Context) error {
	for !s.isDeliveryKnown {
		if err := s.searchDelivery(ctx); err != nil {
			return err
		}
	}
	// The duplicates matter least, so they come last.
	for _, log := range []store.Log{conflictLog, invalidLog, duplicateLog} {
		if err := s.searchEntries(ctx, log); err != nil {
			return err
		}
	}
	s.isComplete = true
	return nil
}

// searchDelivery starts a search afresh. It reads the outbox before the undelivered entries, so it finds a record that is
// refused meanwhile. A replay moves records the other way, and then leaves isDeliveryKnown unset.
func (s *search) searchDelivery(ctx context.Context) error {
	*s = search{state: s.state, asked: s.asked, keyed: s.keyed, untimed: s.untimed, now: s.state.options.Now()}
	asked := s.askedCandidates()
	var outbox outboxSearch
	var resolutions uint64
	err := s.state.commits.View(func(tx *store.Tx) {
		s.key, _ = tx.Get(s.keyed.key, beforeAnyExpiry)
		_, s.isLive = tx.Get(s.keyed.key, s.now)
		s.conflict = s.findAskedConflict(tx, asked)
		s.hasBilledConflict = decide.HasBilledConflict(tx, s.keyed.key, s.key)
		outbox, resolutions = s.newOutboxSearch(tx), tx.Span(resolvedLog).End
	})
	if err != nil {
		return err
	}
	if err := outbox.run(ctx); err != nil {
		return err
	}
	if err := s.searchEntries(ctx, undeliveredLog); err != nil {
		return err
	}
	err = s.state.commits.View(func(tx *store.Tx) {
		s.isDeliveryKnown = s.waiting != nil || s.entries.undelivered.code != "" || tx.Span(resolvedLog).End == resolutions
	})
	if s.isDeliveryKnown {
		return err
	}
	return cmp.Or(err, context.Cause(ctx))
}

// isCurrent reports whether a record with the key, accepted at the given time, is the one that is asked about.
func (s *search) isCurrent(accepted time.Time) bool {
	switch rule := s.state.decider.Rule(); {
	case s.key.FirstSeen.IsZero():
		return true
	case s.conflict.isBilled:
		return accepted.After(s.key.FirstSeen) // When it was replayed is not stored.
	case rule.PassDuplicates || len(rule.ConflictFields) > 0:
		return accepted.Equal(s.key.FirstSeen)
	default:
		return !accepted.Before(s.key.FirstSeen) // Format 1 stores only when a record was refused.
	}
}

// detachedTx lets values be decoded after the transaction that read them. It only collects a failure.
func detachedTx() *store.Tx { return new(store.Tx) }
