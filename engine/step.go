package engine

import (
	"cmp"
	"context"
	"time"

	"metering.dev/dedup/engine/store"
)

// step is the part of a request that needs the state.
type step struct {
	*Meter
	Request
	Answer
	claims  *claims
	receipt *receipt
	// These are the state's totals on either side of the step.
	evictedBefore, evictedAfter EvictionStats
}

func (s *step) commit(ctx context.Context) (Answer, error) {
	transact := s.store.Update
	if s.Action == Lookup {
		transact = s.store.View
	}
	var refusal error
	err := transact(func(tx *store.Tx) {
		// Keys that nobody is told about would make a retry look like duplicates.
		if refusal = ctx.Err(); refusal == nil {
			refusal = s.take(tx, s.options.Now())
		}
	})
	if err = cmp.Or(err, refusal); err != nil {
		return Answer{}, err
	}
	s.logEvictions(s.evictedBefore, s.evictedAfter)
	if s.options.Outbox && s.Action == Judge {
		s.wakeDeliverer()
	}
	return s.Answer, nil
}

// take refuses, if at all, before it has changed anything: a transaction is shared
// with other requests.
func (s *step) take(tx *store.Tx, now time.Time) (err error) {
	if s.receipt != nil {
		if s.Replayed, err = s.receipt.replay(tx, now, s.Verdicts); s.Replayed || err != nil {
			return err
		}
	}
	routed := s.Action == Judge && !s.batch()
	if routed && s.options.Outbox && tx.Span(outboxLog).Bytes >= s.options.OutboxSize {
		return ErrOutboxFull
	}
	if s.Action == Forget {
		s.forget(tx, now)
	} else {
		s.decide(tx, now)
	}
	if routed && len(s.Records) > 0 {
		s.route(tx, now)
	}
	if s.receipt != nil {
		s.receipt.store(tx, now, s.Verdicts)
	}
	return nil
}

// beforeAll is an instant at which nothing has expired.
var beforeAll = time.Time{}.AddDate(-1, 0, 0)

const duplicateMessage = "a record with the same key arrived earlier"

func (s *step) decide(tx *store.Tx, now time.Time) {
	asOf := now
	if s.batch() {
		now, asOf = s.claims.readAt, beforeAll // A batch's result must not depend on the machine's speed.
	}
	fresh := s.entryAt(now)
	for i, key := range tx.Prefetch(s.claims.keys) {
		index := s.claims.indexes[i]
		if s.claims.arrivals != nil {
			asOf = s.claims.arrivals[i]
			fresh = s.entryAt(asOf)
		}
		entry, seen := tx.Get(key, asOf)
		if !seen {
			tx.Put(key, fresh)
			s.Verdicts[index].Output = true
			continue
		}
		if s.rule.Window.Reset && fresh.Expires.After(entry.Expires) {
			entry.Expires = fresh.Expires
			tx.Put(key, entry)
		}
		s.Verdicts[index] = Verdict{Code: Duplicate, Message: duplicateMessage, Output: s.rule.PassDuplicates, FirstSeen: entry.FirstSeen, Expires: entry.Expires}
	}
}

// entryAt returns the entry of a key that first arrives then, with its expiry as the store keeps it.
func (m *Meter) entryAt(arrival time.Time) store.Entry {
	return store.Entry{FirstSeen: arrival, Expires: m.rule.Window.Expiry(arrival).UTC().Truncate(time.Microsecond)}
}

func (s *step) forget(tx *store.Tx, now time.Time) {
	for i, v := range s.Verdicts {
		if v.Code == Accepted {
			s.Verdicts[i] = Verdict{Code: NotRemembered, Message: "no such key is remembered"}
		}
	}
	for i, key := range tx.Prefetch(s.claims.keys) {
		if _, seen := tx.Get(key, now); seen {
			tx.Forget(key)
			s.Verdicts[s.claims.indexes[i]] = Verdict{Output: true}
		}
	}
}

// route puts each record where its verdict says.
func (s *step) route(tx *store.Tx, now time.Time) {
	l := readLedger(tx)
	outbox := outboxWriter{chunker: chunker{tx: tx, log: outboxLog, at: now}}
	duplicates := newErrorWriter(tx, duplicateLog, now, s.IdempotencyKey)
	invalid := newErrorWriter(tx, invalidLog, now, s.IdempotencyKey)
	for i, v := range s.Verdicts {
		entry := placed{s.Records[i], int64(i)}
		if l.Add(v.Code); v.Output && s.options.Outbox {
			outbox.add(entry, s.IdempotencyKey)
			l.Outbox.Records++
		}
		if v.Code == Duplicate {
			duplicates.add(&l, entry, v)
		} else if v.Code != Accepted {
			invalid.add(&l, entry, v)
		}
		if s.DropBytes {
			s.Records[i].Bytes = nil
		}
	}
	outbox.flush()
	s.evictedBefore = l.Evicted
	l.Evicted.Duplicates += duplicates.finish(s.options.ErrorSize, s.options.ErrorRetention)
	l.Evicted.Invalid += invalid.finish(s.options.ErrorSize, s.options.ErrorRetention)
	s.evictedAfter = l.Evicted
	l.write(tx)
}
