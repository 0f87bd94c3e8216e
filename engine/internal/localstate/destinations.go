package localstate

import (
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// destinations implements [decide.Destinations] with the logs and counters of one transaction.
type destinations struct {
	meter                          *Durable
	tx                             *store.Tx
	now                            time.Time
	counters                       counters
	outbox                         outboxWriter
	duplicates, invalid, conflicts errorWriter
	ledger                         ledgerWriter
	// keepsOnlyConflicts leaves other duplicates and invalid records to the caller's own error output.
	keepsOnlyConflicts bool
	// arrivals is nil unless the records come from a [Partition]'s caller.
	arrivals Arrivals

	// These describe the records that are being routed. The first has the index firstIndex in its request.
	request    *decide.Request
	candidates *decide.Candidates
	firstIndex int64
	arrival    time.Time
}

func (d *Durable) newDestinations(tx *store.Tx, now time.Time) *destinations {
	return new(destinations).begin(d, tx, now)
}

func (d *destinations) begin(meter *Durable, tx *store.Tx, now time.Time) *destinations {
	*d = destinations{
		meter: meter, tx: tx, now: now, counters: readCounters(tx), outbox: newOutboxWriter(tx, now),
		duplicates: newErrorWriter(tx, duplicateLog, now), invalid: newErrorWriter(tx, invalidLog, now), conflicts: newErrorWriter(tx, conflictLog, now),
	}
	d.ledger = meter.beginLedger(&d.counters, now)
	return d
}

// route appends a request's records to the outbox and the error output, and counts them.
func (d *destinations) route(request *decide.Request, c *decide.Candidates) {
	d.counters.Delays.add(c.Delays)
	d.routeFrom(0, d.now, request, c)
}

// reroute moves an entry's record, which is the only candidate, to its new verdict.
func (d *destinations) reroute(e *storedEntry, c *decide.Candidates) {
	decide.Uncount(&d.counters.Summary, e.verdict.Code)
	d.ledger.subtract(e.ledgerLine)
	d.routeFrom(e.record.index, e.at, &decide.Request{Records: []record.Record{e.record.Record}, IdempotencyKey: e.origin.source, TokenName: e.origin.token}, c)
}

func (d *destinations) routeFrom(firstIndex int64, arrival time.Time, request *decide.Request, c *decide.Candidates) {
	d.request, d.candidates, d.firstIndex, d.arrival = request, c, firstIndex, arrival
	d.ledger.add(&c.Usage, c.Verdicts, arrival)
	_ = decide.Route(c.Verdicts, d, &d.counters.Summary) // These destinations never fail; only the commit can.
}

func (d *destinations) finish() {
	c, options := &d.counters, &d.meter.options
	d.outbox.flush()
	d.conflicts.flush()
	c.Evicted.Duplicates += d.duplicates.finish(options.ErrorSize, options.ErrorRetention)
	c.Evicted.Invalid += d.invalid.finish(options.ErrorSize, options.ErrorRetention)
	c.Evicted.Conflicts += d.trimConflicts()
	d.ledger.finish(d.tx, c)
	c.write(d.tx)
}

func (d *destinations) Reject(i int, verdict *decide.Verdict) error {
	switch {
	case verdict.Code == decide.Conflict:
		d.addConflict(i, verdict)
	case d.keepsOnlyConflicts:
	case verdict.Code == decide.Duplicate:
		d.addEntry(&d.duplicates, i, verdict)
	default:
		d.addEntry(&d.invalid, i, verdict)
	}
	if !verdict.Output {
		d.release(i)
	}
	return nil
}

func (d *destinations) addEntry(log *errorWriter, i int, verdict *decide.Verdict) {
	var line []byte
	if verdict.Code != decide.Duplicate { // A duplicate is never replayed.
		line = d.ledger.line(&d.candidates.Usage, i, verdict.Code, d.arrival)
	}
	log.addWithLine(&d.counters, d.originOf(i), d.record(i), *verdict, line)
}

func (d *destinations) Output(i int) error {
	switch isAccepted := d.candidates.Verdicts[i].Code == decide.Accepted; {
	case d.meter.options.Outbox:
		d.outbox.add(&d.counters, d.originOf(i), d.record(i))
		if !isAccepted {
			d.counters.Outbox.PassedDuplicates++
		}
	case isAccepted:
		d.counters.Outbox.WithoutOutput++
	}
	d.release(i)
	return nil
}

func (d *destinations) originOf(i int) origin {
	o := origin{source: d.request.IdempotencyKey, token: d.request.TokenName, header: d.request.Records[i].Header}
	if d.arrivals != nil {
		o.token = d.arrivals.TokenName(i)
	}
	return o
}

func (d *destinations) record(i int) indexedRecord {
	return indexedRecord{d.request.Records[i], d.firstIndex + int64(i)}
}

// release lets go of a record that has been copied to all its destinations.
func (d *destinations) release(i int) {
	if d.request.DropBytes {
		d.request.Records[i].Bytes = nil
	}
}
