package localstate

import (
	"cmp"
	"iter"
	"time"

	"metering.dev/dedup/engine/internal/delivery"
	"metering.dev/dedup/engine/store"
)

// indexBits is the width of a record's index within its value. With the value's number above
// it, that is the record's position. A value holds at most one delivery's 100,000 records.
const indexBits = 20

func positionOf(value uint64, index int) delivery.Position {
	return delivery.Position(value<<indexBits) + delivery.Position(index) //nolint:gosec // No outbox has 2^43 values.
}

func valueAt(p delivery.Position) uint64 { return uint64(p) >> indexBits } //nolint:gosec // Positions are not negative.

// deliverySpace is about what the error entries of a full delivery take.
const deliverySpace = 1 << 20

// spaceFor returns the space in the file for a value of the given size.
func spaceFor(size int) int64 { return int64(size) * 9 / 8 }

// outboxWriter appends to the outbox. CSV rows become JSON only when they are sent, since a
// wide header would multiply their size.
type outboxWriter struct{ logWriter }

func newOutboxWriter(tx *store.Tx, now time.Time) outboxWriter {
	return outboxWriter{logWriter{tx: tx, log: outboxLog, at: now}}
}

func (w *outboxWriter) add(c *counters, at origin, r indexedRecord) {
	c.Outbox.Records++
	w.next(at, &r.Record).record(r)
	// An undelivered record, or a whole delivery of them, is copied to the error output before
	// it leaves the outbox, even on a full disk.
	w.tx.SetReserve(max(w.tx.Reserve(), spaceFor(max(w.start+len(r.Bytes)+len(r.Metadata), deliverySpace))))
}

// size returns that of the outbox, with what has not been flushed.
func (w *outboxWriter) size() int64 { return w.tx.Span(outboxLog).Bytes + int64(len(w.value)) }

// queued is a record in the outbox.
type queued struct {
	record delivery.Record
	// index is the record's place in its request. source and token are as in [origin].
	index         int64
	source, token string
	// accepted is in microseconds.
	accepted int64
}

// outboxReader reads the outbox during one transaction.
type outboxReader struct {
	tx *store.Tx
	// remote is nil if the values are in the store.
	remote RemoteOutbox
	// end is the number that the next value will get.
	end uint64
	// last has the numbers from number up to next. Small deliveries mostly come from the same value.
	last         store.Value
	number, next uint64
}

// between yields the records from one position up to another.
func (o *outboxReader) between(from, to delivery.Position) iter.Seq[queued] {
	return func(yield func(queued) bool) {
		for number := valueAt(from); positionOf(number, 0) < to && o.load(number); {
			number = o.next
			for q := range o.records(from) {
				if q.record.Position >= to || !yield(q) {
					return
				}
			}
		}
	}
}

func (o *outboxReader) load(number uint64) (ok bool) {
	switch {
	case o.last.Data != nil && o.number <= number && number < o.next:
		return true
	case o.remote == nil:
		o.last, ok = o.tx.Read(outboxLog, number)
		o.number, o.next = number, number+1
	case number < o.end:
		var value RemoteValue
		value, ok = o.remote.Read(number)
		o.last, _ = value.decode()
		o.number, o.next = value.Number, value.Next
	}
	return ok
}

// records yields those of the last value, from a position on.
func (o *outboxReader) records(from delivery.Position) iter.Seq[queued] {
	value, number, nextValue := o.last, o.number, o.next
	return func(yield func(queued) bool) {
		d := decoder(value.Data)
		at := origin{source: string(d.bytes()), header: d.header(o.tx)}
		var measured origin
		headerSize := 0
		for position := positionOf(number, 0); d.more(); position++ {
			d.origin(o.tx, &at)
			r := d.record()
			if position < from {
				continue
			}
			if at.header != measured.header {
				measured, headerSize = at, len(encodeHeader(at.header))
			}
			r.Header = at.header
			next := position + 1
			if !d.more() {
				next = positionOf(nextValue, 0)
			}
			record := delivery.Record{Record: r.Record, Position: position, Next: next, Size: len(r.Bytes) + len(r.Metadata) + headerSize, Resend: at.delivery}
			if !yield(queued{record, r.index, at.source, at.token, cmp.Or(at.accepted, value.At.UnixMicro())}) {
				return
			}
		}
	}
}

// pick implements [delivery.Tx.Pick]. It takes all values to be of one size, so it reads only one.
func (o *outboxReader) pick(from, to delivery.Position, fraction float64) delivery.Position {
	first := valueAt(from)
	values := min(valueAt(to-1)+1, o.end) - first
	scaled := fraction * float64(values)
	offset := min(uint64(scaled), values-1)

	if !o.load(first + offset) {
		return from // The transaction has failed.
	}
	start, count := max(from, positionOf(o.number, 0)), 0
	for q := range o.between(start, min(to, positionOf(o.next, 0))) {
		if q.record.Resend.Key != "" {
			return start
		}
		count++
	}
	return start + delivery.Position(min(int((scaled-float64(offset))*float64(count)), count-1))
}
