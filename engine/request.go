package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// Action is what a [Request] asks to be done with its records.
type Action string

// The actions.
const (
	// Judge remembers new keys, and sends each record to the outbox or the error output.
	Judge Action = "records"
	// Lookup gives the verdicts that Judge would, and changes nothing.
	Lookup Action = "lookup"
	// Remember remembers new keys, and sends the records nowhere.
	Remember Action = "remember"
	// Forget forgets keys. A record's verdict is [Accepted] if its key was there.
	Forget Action = "forget"
)

// The refusals of a whole request.
var (
	ErrKeyReused  = errors.New("the idempotency key was used for another request within the last 24 hours")
	ErrOutboxFull = errors.New("the outbox is full, because the output's receiver is behind")
	ErrOverLimit  = errors.New("every record is over a limit")
)

// Request is records to be taken in order, and as one step.
type Request struct {
	Action  Action
	Records []record.Record
	// IdempotencyKey, if set, makes a repeat of the request within 24 hours get the
	// first answer again, and change nothing.
	IdempotencyKey string
	// DropBytes lets the meter set the records' Bytes to nil once it has copied them,
	// so that a large request is not in memory once more during its commit.
	DropBytes bool
}

// Answer holds a verdict for each of a request's records.
type Answer struct {
	Verdicts []Verdict
	// Replayed is set if the answer is that of an earlier request.
	Replayed bool
}

// Judge is [Meter.Do] for the action of that name, with no idempotency key.
func (m *Meter) Judge(ctx context.Context, records []record.Record) ([]Verdict, error) {
	answer, err := m.Do(ctx, Request{Action: Judge, Records: records})
	return answer.Verdicts, err
}

// Do carries out a request. A streaming meter has all its effects on disk, in one
// commit, when Do returns. After an error it has none, unless [Meter.Err] is set too.
func (m *Meter) Do(ctx context.Context, request Request) (Answer, error) {
	if !slices.Contains([]Action{Judge, Lookup, Remember, Forget}, request.Action) {
		return Answer{}, fmt.Errorf("there is no action %q", request.Action)
	}
	delivering := m.options.Outbox && (request.Action == Judge || request.Action == Lookup)
	verdicts, claims, err := m.read(ctx, request.Records, delivering)
	if err != nil {
		return Answer{}, err
	}
	// With no neighbour to spare, a sender is better served by a plain refusal.
	if !m.batch() && len(verdicts) > 0 && !slices.ContainsFunc(verdicts, func(v Verdict) bool { return !v.overLimit }) {
		return Answer{}, fmt.Errorf("%w: a record may be 8 MiB, and nested 256 deep; the first is %s", ErrOverLimit, verdicts[0].Code)
	}

	step := step{Meter: m, Request: request, Answer: Answer{Verdicts: verdicts}, claims: claims}
	transact := m.store.Update
	if request.Action == Lookup {
		transact = m.store.View
	} else if request.IdempotencyKey != "" && !m.batch() {
		step.receipt = newReceipt(request)
	}
	var refusal error
	err = transact(func(tx *store.Tx) {
		// Keys that nobody is told about would make a retry look like duplicates.
		if refusal = ctx.Err(); refusal == nil {
			refusal = step.take(tx, m.options.Now())
		}
	})
	if err = cmp.Or(err, refusal); err != nil {
		return Answer{}, err
	}
	if delivering && request.Action == Judge {
		m.wakeDeliverer()
	}
	return step.Answer, nil
}

// step is the part of a request that needs the state.
type step struct {
	*Meter
	Request
	Answer
	claims  *claims
	receipt *receipt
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
			asOf = s.claims.arrivals[index]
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
	duplicates.finish(s.options.ErrorSize)
	invalid.finish(s.options.ErrorSize)
	l.write(tx)
}
