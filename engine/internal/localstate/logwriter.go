package localstate

import (
	"time"

	"metering.dev/dedup/engine/internal/delivery"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// A value of the outbox or of an error log is a prefix, and then items that each hold one
// record. The prefix is the request's idempotency key and, in the outbox, any CSV header.
// An item starts with a number that is not negative. Format 2 adds these tags between items.
const (
	// tagOrigin is followed by the origin of the items after it.
	tagOrigin = -1
	// tagUnreadable marks the next item as a record that its reader had rejected.
	tagUnreadable = -2
	// tagMetadata is followed by the metadata of a record, and comes right before that record.
	tagMetadata = -3
	// tagLedgerLine is followed by what the next entry's record has added to the ledger.
	tagLedgerLine = -4
	// tagOriginal comes after a conflict's entry, and is followed by the form in which its record has arrived.
	tagOriginal = -5
	// tagToken is followed by the name of the token that sent the items after it. It comes after any tagOrigin.
	tagToken = -6
)

// chunkSize is the size at which a log value ends. A value is read whole and trimmed
// whole, so it should not be large.
const chunkSize = 128 << 10

// origin is what consecutive items have in common.
type origin struct {
	// source is the idempotency key of the request that brought the record.
	source string
	// token is the name of that request's token. A change of it starts no new value, since a Kafka
	// partition gets the records of many senders mixed.
	token  string
	header *record.Header
	// accepted is when an undelivered or replayed record was accepted, in microseconds.
	accepted int64
	// delivery is set for the records of a delivery whose outcome is unknown. They have a
	// value to themselves, so that they can be sent again as they were.
	delivery delivery.Plan
}

func (e *encoder) origin(o origin) {
	e.int(tagOrigin)
	e.string(o.source)
	e.header(o.header)
	e.int(o.accepted)
	e.string(o.delivery.Key)
	e.string(o.delivery.Format)
}

// origin updates o, if the next item has another origin.
func (d *decoder) origin(tx *store.Tx, o *origin) {
	if d.tag(tagOrigin) {
		o.source, o.header, o.accepted = string(d.bytes()), d.header(tx), d.int()
		o.delivery = delivery.Plan{Key: string(d.bytes()), Format: string(d.bytes())}
	}
	if d.tag(tagToken) {
		o.token = string(d.bytes())
	}
}

// logWriter appends items to the outbox or an error log.
type logWriter struct {
	tx  *store.Tx
	log store.Log
	at  time.Time

	value encoder
	// current is the origin of the value's last item, and start the offset of its first.
	current origin
	start   int
}

// next returns where to encode the item of a record.
func (w *logWriter) next(o origin, r *record.Record) *encoder {
	if r.Metadata != "" {
		w.tx.UpgradeFormat()
	}
	token := o.token
	o.token = w.current.token
	isOneDelivery := o.delivery.Key != "" && o.delivery == w.current.delivery
	if !isOneDelivery && (o != w.current || len(w.value) >= w.start+chunkSize) {
		w.flush()
	}
	isFirst := len(w.value) == 0
	if isFirst {
		w.current, o.token = origin{source: o.source}, ""
		w.value.string(o.source)
		if w.log == outboxLog {
			w.current.header = o.header
			w.value.header(o.header)
			if !isFormat1Header(o.header) {
				w.tx.UpgradeFormat()
			}
		}
	}
	if o != w.current {
		w.tx.UpgradeFormat()
		w.value.origin(o)
		w.current = o
	}
	if token != w.current.token {
		w.tx.UpgradeFormat()
		w.value.int(tagToken)
		w.value.string(token)
		w.current.token = token
	}
	if isFirst {
		w.start = len(w.value)
	}
	return &w.value
}

func (w *logWriter) flush() {
	if len(w.value) > 0 {
		// The buffer is reused, as growing one for each value would leave several times
		// a request's size in garbage. The spare capacity is for the store's time and checksum.
		w.tx.Append(w.log, store.Value{At: w.at, Data: append(make([]byte, 0, len(w.value)+12), w.value...)})
		w.value = w.value[:0]
	}
}
