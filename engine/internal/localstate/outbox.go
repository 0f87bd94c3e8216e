package localstate

import (
	"bytes"
	"errors"
	"iter"
	"time"

	"github.com/go-json-experiment/json"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/delivery"
	"metering.dev/dedup/engine/store"
)

const (
	// acknowledgementSpace is how much of a full disk's reserve a refusal must leave for acknowledgements.
	acknowledgementSpace = 256 << 10
	// entryOverhead is about what an error entry takes besides its record.
	entryOverhead = 128
)

// outbox implements [delivery.Outbox] with two logs of the store: the records, and the progress.
type outbox struct {
	store transactions
	// remote, if set, holds the records in place of the store.
	remote RemoteOutbox
	now    func() time.Time
	added  chan struct{}
}

func newOutbox(s transactions, remote RemoteOutbox, now func() time.Time) *outbox {
	return &outbox{store: s, remote: remote, now: now, added: make(chan struct{}, 1)}
}

func (o *outbox) Err() error { return o.store.Err() }

func (o *outbox) Added() <-chan struct{} { return o.added }

func (o *outbox) signalAdded() {
	select {
	case o.added <- struct{}{}:
	default:
	}
}

// Update may use a full disk's reserve, because delivery frees space. An error entry takes
// space, so it gets the reserve only after an ordinary commit has failed.
func (o *outbox) Update(mayReject bool, change func(delivery.Tx)) error {
	if mayReject {
		if err := o.store.Update(o.transaction(false, change)); !errors.Is(err, store.ErrFull) {
			return err
		}
	}
	return o.store.Release(o.transaction(mayReject, change))
}

func (o *outbox) transaction(isDiskFull bool, change func(delivery.Tx)) func(*store.Tx) {
	return func(tx *store.Tx) {
		t := beginOutbox(tx, o.now())
		t.isDiskFull, t.reader.remote = isDiskFull, o.remote
		if t.counters.Outbox.Held == 0 {
			change(t)
			t.save()
		}
	}
}

// outboxTx implements [delivery.Tx].
type outboxTx struct {
	tx         *store.Tx
	now        time.Time
	isDiskFull bool
	reader     outboxReader
	counters   counters
	progress   delivery.Progress
	// before is the progress as the transaction found it.
	before []byte
	// rejectedBytes is the space that this transaction's error entries take.
	rejectedBytes int64
}

func beginOutbox(tx *store.Tx, now time.Time) *outboxTx {
	t := &outboxTx{tx: tx, now: now, reader: outboxReader{tx: tx}, counters: readCounters(tx)}
	t.reader.end = max(tx.Span(outboxLog).End, t.counters.Outbox.Remote.End)
	stored, ok := tx.Read(progressLog, tx.Span(progressLog).Start)
	if !ok {
		t.progress = t.counters.Outbox.format1Progress(&t.reader)
		t.before = t.encodeProgress()
		return t
	}
	t.before = stored.Data
	if err := json.Unmarshal(stored.Data, &t.progress); err != nil {
		tx.Fail(err)
		t.progress = delivery.StartAt(0)
	}
	return t
}

func (t *outboxTx) encodeProgress() []byte {
	data, err := json.Marshal(t.progress)
	if err != nil {
		t.tx.Fail(err)
	}
	return data
}

// save stores the progress and the counters, if they have changed, and deletes settled records.
func (t *outboxTx) save() {
	data := t.encodeProgress()
	if bytes.Equal(data, t.before) {
		return
	}
	t.tx.UpgradeFormat()
	t.tx.Trim(progressLog, t.tx.Append(progressLog, store.Value{At: t.now, Data: data}))
	t.trim(valueAt(t.progress.Spans[0].From))
	if t.counters.Outbox.Records == 0 {
		t.tx.SetReserve(0)
	}
	t.counters.Outbox.format1Position = format1Position{}
	t.counters.write(t.tx)
}

// trim lets go of the values before the one with the given number.
func (t *outboxTx) trim(number uint64) {
	remote := &t.counters.Outbox.Remote
	switch {
	case t.reader.remote == nil:
		t.tx.Trim(outboxLog, number)
	case number != remote.Start:
		remote.trim(number, t.reader.remote)
	}
}

func (t *outboxTx) Progress() *delivery.Progress { return &t.progress }

func (t *outboxTx) Records(from, to delivery.Position) iter.Seq[delivery.Record] {
	return func(yield func(delivery.Record) bool) {
		for q := range t.reader.between(from, to) {
			if !yield(q.record) {
				return
			}
		}
	}
}

func (t *outboxTx) Pick(from, to delivery.Position, fraction float64) delivery.Position {
	return t.reader.pick(from, to, fraction)
}

func (t *outboxTx) Settle(span delivery.Span, outcome delivery.Outcome) error {
	c, n := &t.counters.Outbox, int64(span.Records)
	switch outcome.Kind {
	case delivery.Delivered:
		c.Delivered += n
	case delivery.AlreadyDelivered:
		c.AlreadyDelivered += n
	case delivery.Refused:
		if err := t.reject(span, decide.DeliveryRefused, outcome, delivery.Plan{}); err != nil {
			return err
		}
		c.Refused, c.Refusals = c.Refused+n, c.Refusals+n
	case delivery.Unknown:
		if err := t.reject(span, decide.DeliveryUnknown, outcome, span.Plan); err != nil {
			return err
		}
		c.Unknown += n
	}
	c.Records -= n
	return nil
}

// reject copies a span's records to the error output. Nothing is evicted for them: waiting
// in the outbox for space loses nothing.
func (t *outboxTx) reject(span delivery.Span, code decide.Code, outcome delivery.Outcome, resend delivery.Plan) error {
	verdict := decide.Verdict{Code: code, Message: outcome.Status}
	if !t.isDiskFull && outcome.Answer != "" {
		verdict.Message += ": " + outcome.Answer
	}
	needed := t.rejectedBytes
	for q := range t.reader.between(span.From, span.To) {
		needed += spaceFor(q.record.Size + len(q.source) + len(q.token) + entryOverhead)
	}
	if t.isDiskFull && t.tx.Stats().FreeBytes < needed+acknowledgementSpace {
		return delivery.ErrNoSpace
	}
	t.rejectedBytes = needed
	entries := newErrorWriter(t.tx, undeliveredLog, t.now)
	for q := range t.reader.between(span.From, span.To) {
		entries.add(&t.counters, origin{q.source, q.token, q.record.Header, q.accepted, resend}, indexedRecord{q.record.Record, q.index}, verdict)
		if resend.Key != "" {
			verdict.Message = "" // The entries of one delivery share the first one's message.
		}
	}
	entries.flush()
	return nil
}

// dropHeld removes the records that came with a snapshot. They are the oldest, and nothing has been planned since.
func (t *outboxTx) dropHeld(held int64) {
	c, last := &t.counters.Outbox, t.progress.Spans[len(t.progress.Spans)-1]
	c.Records, c.Dismissed = c.Records-held, c.Dismissed+held
	next := last.From
	for _, span := range t.progress.Spans {
		for q := range t.reader.between(span.From, span.To) {
			if held == 0 {
				break
			}
			held, next = held-1, max(next, q.record.Next)
		}
	}
	if held != 0 {
		t.tx.Fail(errors.New("the outbox holds fewer records than its count"))
	}
	t.progress = delivery.StartAt(next)
}
