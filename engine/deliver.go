package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"metering.dev/dedup/engine/internal/backoff"
	"metering.dev/dedup/engine/store"
)

// maxDeliveryBytes ends a delivery early. Many receivers refuse a body over 1 MiB.
const maxDeliveryBytes = 1_000_000

// Delivery is consecutive records of the output. Its key and records stay the same
// through retries and restarts.
type Delivery struct {
	Key string
	// Records are JSON objects, each on one line. A CSV row is an object of strings.
	Records [][]byte
}

// Receiver takes a meter's output.
type Receiver interface {
	// MaxRecords is the most records that a delivery may hold.
	MaxRecords() int
	// Receive returns nil to acknowledge a delivery, or a [*RefusalError]. After any
	// other error, which is logged and so must hold no secret, it is tried again.
	Receive(ctx context.Context, delivery Delivery) error
}

// RefusalError means that a receiver will never take a delivery as it is. The delivery
// is split, and a single record that is refused goes to the error output.
type RefusalError struct {
	// Answer is what the receiver said, for the error output. It may quote records.
	Answer string
}

func (*RefusalError) Error() string { return "the receiver refused the delivery" }

var errRefusalsFull = errors.New("the receiver refuses a record, and the error output has no room for more refusals")

// Deliver hands the outbox to a receiver, in order, until ctx ends or the meter stops
// working. Only one call may run at a time.
func (m *Meter) Deliver(ctx context.Context, to Receiver) {
	d := deliverer{Meter: m, to: to}
	for attempt := 0; ctx.Err() == nil && m.Err() == nil; {
		err := d.advance()
		if err == nil && d.current.Key == "" {
			select {
			case <-m.enqueued:
			case <-ctx.Done():
			}
		} else if err == nil {
			err = d.send(ctx)
		}
		if err == nil {
			attempt = 0
		} else if ctx.Err() == nil {
			attempt++
			m.deliveryFailures.Add(1)
			delay := backoff.Delay(attempt, err)
			m.options.Log.Warn("a delivery failed and will be tried again", "error", err, "attempt", attempt, "after", delay.String())
			backoff.Sleep(ctx, delay)
		}
	}
	// Otherwise a clean stop would send the last delivery twice.
	if d.answered {
		_ = d.advance()
	}
}

func (m *Meter) wakeDeliverer() {
	select {
	case m.enqueued <- struct{}{}:
	default:
	}
}

type deliverer struct {
	*Meter
	to Receiver

	// current is the first delivery of the stored plan, and is zero if there is none.
	current Delivery
	// answered is set while the receiver's last word on it is not yet stored.
	answered bool
	refusal  *RefusalError
}

func (d *deliverer) send(ctx context.Context) error {
	err := d.to.Receive(ctx, d.current)
	d.refusal, _ = errors.AsType[*RefusalError](err)
	if d.answered = err == nil || d.refusal != nil; !d.answered {
		return err
	}
	// A refused record is nowhere else, so it must evict none. Waiting loses nothing.
	full := false
	if d.refusal != nil {
		if err := d.store.View(func(tx *store.Tx) { full = tx.Span(refusedLog).Bytes >= d.options.ErrorSize }); err != nil {
			return err
		}
	}
	if full {
		d.answered = false
		return errRefusalsFull
	}
	return nil
}

// advance stores the receiver's answer and the next delivery's key in one commit,
// before that delivery is sent.
func (d *deliverer) advance() error {
	var key string
	var records []waiting
	err := d.store.Release(func(tx *store.Tx) {
		l := readLedger(tx)
		before := slices.Clone(l.Outbox.Plan)
		if d.answered {
			d.settle(tx, &l)
		}
		if records = l.Outbox.planNext(tx, d.to.MaxRecords()); len(records) > 0 {
			key = l.Outbox.Plan[0].Key
		}
		if !slices.Equal(before, l.Outbox.Plan) {
			l.write(tx)
		}
	})
	if err != nil {
		return err
	}
	if d.answered && d.refusal != nil && len(d.current.Records) == 1 {
		d.options.Log.Warn("the receiver refused a record, which is now in the error output", "code", DeliveryRefused)
	}
	d.answered, d.current = false, Delivery{Key: key, Records: make([][]byte, len(records))}
	for i := 0; i < len(records) && err == nil; i++ {
		d.current.Records[i], err = records[i].AppendJSON(nil)
	}
	return err
}

func (d *deliverer) settle(tx *store.Tx, l *ledger) {
	o := &l.Outbox
	n := int64(o.Plan[0].Records)
	switch {
	case d.refusal == nil:
		o.Delivered += n
	case n > 1:
		o.split()
		return
	default:
		for w := range o.all(tx) {
			w.Bytes = d.current.Records[0] // The entry shows what the receiver saw.
			refused := newErrorWriter(tx, refusedLog, d.options.Now(), w.source)
			refused.add(l, w.placed, Verdict{Code: DeliveryRefused, Message: d.refusal.Answer})
			refused.flush()
			break
		}
		o.Refused++
	}
	o.remove(tx, n)
	o.Plan = o.Plan[1:]
}

// split halves the first delivery. Each half is a new body, and so gets a new key.
func (o *outboxLedger) split() {
	n := o.Plan[0].Records
	o.Plan = slices.Replace(o.Plan, 0, 1, plannedDelivery{rand.Text(), n / 2}, plannedDelivery{rand.Text(), n - n/2})
}

// planNext returns the records of the first delivery, having planned one if need be.
func (o *outboxLedger) planNext(tx *store.Tx, maxRecords int) (records []waiting) {
	if o.Held > 0 {
		return nil
	}
	for len(o.Plan) > 0 && o.Plan[0].Records > maxRecords {
		o.split() // The limit has been lowered since.
	}
	planned, size := len(o.Plan) > 0, 0
	if planned {
		maxRecords = o.Plan[0].Records
	}
	for w := range o.all(tx) {
		if size += w.size + 1; !planned && size > maxDeliveryBytes && len(records) > 0 {
			break
		}
		if records = append(records, w); len(records) == maxRecords {
			break
		}
	}
	if !planned && len(records) > 0 {
		o.Plan = []plannedDelivery{{rand.Text(), len(records)}}
	}
	return records
}
