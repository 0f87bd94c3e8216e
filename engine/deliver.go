package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"metering.dev/dedup/engine/internal/backoff"
	"metering.dev/dedup/engine/store"
)

// maxDeliveryBytes ends a delivery early. Many receivers refuse a body over 1 MiB.
const maxDeliveryBytes = 1_000_000

// headroom is what a refusal must leave of a full disk's reserve, for acknowledgements.
const headroom = 256 << 10

// Delivery is consecutive records of the output. All of it stays the same through
// retries, restarts and changes of the receiver's settings.
type Delivery struct {
	Key string
	// Shape is what [Receiver.Shape] returned when the delivery was planned.
	Shape string
	// Records are JSON objects, each on one line. A CSV row is an object of strings.
	Records [][]byte
}

// Receiver takes a meter's output.
type Receiver interface {
	// MaxRecords is the most records that a delivery may hold.
	MaxRecords() int
	// Shape names the settings that turn records into a body.
	Shape() string
	// Receive returns nil to acknowledge a delivery, or a [*RefusalError]. After any
	// other error, which is logged and so must hold no secret, it is tried again.
	Receive(ctx context.Context, delivery Delivery) error
}

// RefusalError means that a receiver will never take a delivery as it is. The delivery
// is split, and a single record that is refused goes to the error output.
type RefusalError struct {
	// Status is the gist of what the receiver said, and Answer the rest, which may
	// quote records. Both are for the error output.
	Status, Answer string
}

func (*RefusalError) Error() string { return "the receiver refused the delivery" }

var errRefusalsFull = errors.New("the receiver refuses a record, and there is no room for it in the error output")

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
		if err == nil && d.refusal == nil {
			attempt = 0
		} else if err != nil && ctx.Err() == nil {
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

	// current is the stored delivery, and is zero if there is none.
	current Delivery
	// answered is set while the receiver's last word on it is not yet stored.
	answered bool
	refusal  *RefusalError
}

func (d *deliverer) send(ctx context.Context) error {
	err := d.to.Receive(ctx, d.current)
	d.refusal, _ = errors.AsType[*RefusalError](err)
	if d.answered = err == nil || d.refusal != nil; d.answered {
		return nil
	}
	return err
}

// advance stores the receiver's answer and the next delivery's key in one commit,
// before that delivery is sent. Acknowledgements free space, so they may use a full
// disk's reserve. A refusal takes space, and does so only as a last resort.
func (d *deliverer) advance() error {
	if !d.refusesRecord() {
		return d.commit(d.store.Release, false)
	}
	err := d.commit(d.store.Update, false)
	if errors.Is(err, store.ErrFull) {
		return d.commit(d.store.Release, true)
	}
	return err
}

// refusesRecord reports whether the answer is final for a record. The refusal of a
// body in a shape that has been given up says nothing about its records.
func (d *deliverer) refusesRecord() bool {
	return d.answered && d.refusal != nil && len(d.current.Records) == 1 && d.current.Shape == d.to.Shape()
}

func (d *deliverer) commit(transact func(func(*store.Tx)) error, diskFull bool) error {
	var next plannedDelivery
	var records []waiting
	var noRoom error
	err := transact(func(tx *store.Tx) {
		l := readLedger(tx)
		before := l.Outbox.Current
		if d.answered {
			noRoom = d.settle(tx, &l, diskFull)
		}
		if l.Outbox.Held > 0 {
			return
		}
		records = l.Outbox.planNext(tx, d.to)
		if next = l.Outbox.Current; next != before {
			l.write(tx)
		}
	})
	if err != nil {
		return err
	}
	if d.refusesRecord() && noRoom == nil {
		d.options.Log.Warn("the receiver refused a record, which is now in the error output", "code", DeliveryRefused)
	}
	// With no room the record is sent again, in case the receiver has been mended.
	d.answered, d.current = false, Delivery{Key: next.Key, Shape: next.Shape, Records: make([][]byte, len(records))}
	for i := 0; i < len(records) && err == nil; i++ {
		d.current.Records[i], err = records[i].AppendJSON(nil)
	}
	return cmp.Or(err, noRoom)
}

func (d *deliverer) settle(tx *store.Tx, l *ledger, diskFull bool) error {
	o := &l.Outbox
	n := o.Current.Records
	switch {
	case d.refusal == nil:
		o.Delivered += int64(n)
		o.remove(tx, int64(n))
	case d.refusesRecord():
		if err := d.fileRefusal(tx, l, diskFull); err != nil {
			return err
		}
		o.Refused++
		o.remove(tx, 1)
	case o.Current.Shape == d.to.Shape():
		o.Halves = slices.Insert(o.Halves, 0, n/2, n-n/2)
	}
	o.Current = plannedDelivery{}
	return nil
}

// fileRefusal never evicts: a refused record is nowhere else, and waiting loses nothing.
func (d *deliverer) fileRefusal(tx *store.Tx, l *ledger, diskFull bool) error {
	text, message := d.current.Records[0], d.refusal.Status
	if !diskFull && d.refusal.Answer != "" {
		message += ": " + d.refusal.Answer
	}
	if tx.Span(refusedLog).Bytes >= d.options.ErrorSize || diskFull && tx.Stats().FreeBytes < roomFor(len(text))+headroom {
		return errRefusalsFull
	}
	for w := range l.Outbox.all(tx) {
		w.Bytes = text // Unlike a CSV row, this can be sent again as it is.
		refused := newErrorWriter(tx, refusedLog, d.options.Now(), w.source)
		refused.add(l, w.placed, Verdict{Code: DeliveryRefused, Message: message})
		refused.flush()
		break
	}
	return nil
}

// planNext returns the records of the current delivery, having planned one if need be.
func (o *outboxLedger) planNext(tx *store.Tx, to Receiver) (records []waiting) {
	limit, planned, size := o.Current.Records, o.Current.Key != "", 0
	if !planned {
		if limit = to.MaxRecords(); len(o.Halves) > 0 {
			limit, o.Halves = min(limit, o.Halves[0]), o.Halves[1:]
		}
	}
	for w := range o.all(tx) {
		if size += w.size + 1; !planned && size > maxDeliveryBytes && len(records) > 0 {
			break
		}
		if records = append(records, w); len(records) == limit {
			break
		}
	}
	if !planned && len(records) > 0 {
		o.Current = plannedDelivery{Key: rand.Text(), Records: len(records), Shape: to.Shape()}
	}
	return records
}
