package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"metering.dev/dedup/engine/record"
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

// Prepare is [Meter.Judge] in two steps. It starts to read the records, which is most of the
// work, on a goroutine of its own. They are judged when the result is called, so the order of
// those calls is the order of arrival.
func (m *Meter) Prepare(ctx context.Context, records []record.Record) (judge func() ([]Verdict, error)) {
	// The clock is read first, lest it seem to go back from one call to the next.
	readAt, prepared := m.batchClock(), make(chan struct{})
	var step *step
	var err error
	go func() {
		defer close(prepared)
		step, err = m.prepare(ctx, Request{Action: Judge, Records: records}, readAt)
	}()
	return func() ([]Verdict, error) {
		if <-prepared; err != nil {
			return nil, err
		}
		answer, err := step.commit(ctx)
		return answer.Verdicts, err
	}
}

// batchClock returns no time for a streaming meter, which reads the clock when a request's turn comes.
func (m *Meter) batchClock() time.Time {
	if m.batch() {
		return m.options.Now()
	}
	return time.Time{}
}

// Do carries out a request. A streaming meter has all its effects on disk, in one
// commit, when Do returns. After an error it has none, unless [Meter.Err] is set too.
func (m *Meter) Do(ctx context.Context, request Request) (Answer, error) {
	step, err := m.prepare(ctx, request, m.batchClock())
	if err != nil {
		return Answer{}, err
	}
	return step.commit(ctx)
}

func (m *Meter) prepare(ctx context.Context, request Request, readAt time.Time) (*step, error) {
	if !slices.Contains([]Action{Judge, Lookup, Remember, Forget}, request.Action) {
		return nil, fmt.Errorf("there is no action %q", request.Action)
	}
	delivering := m.options.Outbox && (request.Action == Judge || request.Action == Lookup)
	verdicts, claims, err := m.read(ctx, request.Records, delivering, readAt)
	if err != nil {
		return nil, err
	}
	// With no neighbour to spare, a sender is better served by a plain refusal.
	if !m.batch() && len(verdicts) > 0 && !slices.ContainsFunc(verdicts, func(v Verdict) bool { return !v.overLimit }) {
		return nil, fmt.Errorf("%w: a record may be 8 MiB, and nested 256 deep; the first is %s", ErrOverLimit, verdicts[0].Code)
	}
	step := &step{Meter: m, Request: request, Answer: Answer{Verdicts: verdicts}, claims: claims}
	if request.Action != Lookup && request.IdempotencyKey != "" && !m.batch() {
		step.receipt = newReceipt(request)
	}
	return step, nil
}
