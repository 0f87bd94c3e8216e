package decide

import (
	"context"
	"slices"
	"sync"
	"time"

	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// Check returns an error if a destination could not take a record. Such a record is
// invalid, so it does not use up its key.
type Check func(*record.Record) error

// Keys validates records that will arrive when they are decided, and computes their keys.
// Under a calendar by processing time, a key then expires at the end of its window.
// The check may be nil.
func (d *Decider) Keys(ctx context.Context, records []record.Record, check Check) (*Candidates, error) {
	return d.keys(ctx, Deduplicate, records, check, nil)
}

// KeysFor is [Decider.Keys] for any action. [Remember] and [Forget] ignore the age limit, and do not need its timestamp.
func (d *Decider) KeysFor(ctx context.Context, action Action, records []record.Record, check Check) (*Candidates, error) {
	return d.keys(ctx, action, records, check, nil)
}

// KeysAt is [Decider.KeysFor] for records whose arrival time is known already. Under a calendar,
// the window becomes part of the key, so windows stay apart even if arrival times go backwards.
func (d *Decider) KeysAt(ctx context.Context, action Action, records []record.Record, arrival time.Time) (*Candidates, error) {
	return d.keys(ctx, action, records, nil, &arrival)
}

func (d *Decider) keys(ctx context.Context, action Action, records []record.Record, check Check, arrival *time.Time) (*Candidates, error) {
	r, pool := d.reader(action)
	defer pool.Put(r)
	c := &Candidates{
		Verdicts: make([]Verdict, len(records)),
		Keys:     make([]key.Fingerprint, 0, len(records)),
		Indexes:  make([]int, 0, len(records)),
		action:   action,
	}
	describes := r.grow(c, len(records))
	for i := range records {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		verdict := r.read(&records[i], check)
		if describes {
			r.describe(c, action)
			verdict = d.checkRecordedAge(r, verdict)
		}
		if verdict != nil {
			c.Verdicts[i] = *verdict
			continue
		}
		if r.arrivalTime != nil {
			arrival = &r.arrivalTime.value
			c.arrivals = append(c.arrivals, *arrival)
		}
		asNumber, asText := r.fields.Numbers()
		c.asNumber, c.asText = c.asNumber|asNumber, c.asText|asText
		c.Keys, c.Indexes = append(c.Keys, r.key(arrival)), append(c.Indexes, i)
	}
	if err := d.addPreviousKeys(ctx, c, records); err != nil {
		return nil, err
	}
	return c, nil
}

// checkRecordedAge applies the age limit to a record that has its own arrival time, and so need not wait for the clock.
func (d *Decider) checkRecordedAge(r *reader, verdict *Verdict) *Verdict {
	if r.ageTime == nil || r.arrivalTime == nil || verdict != nil && !yieldsToAge(verdict.Code) {
		return verdict
	}
	if rejected := d.age.verdict(r.ageTime.value.UnixMicro(), r.arrivalTime.value.UnixMicro()); rejected != nil {
		return rejected
	}
	return verdict
}

// NeedsRecords reports whether a rule needs more of a record than its key, when it is decided.
func NeedsRecords(rule Rule) bool {
	return len(rule.ConflictFields) > 0 || rule.AgeLimit != nil || rule.Ledger != nil
}

// Reread completes candidates that were put together from keys and verdicts, if the rule [NeedsRecords].
// The records are those from the index start on. The calls must cover all the records, in order.
// A record that the rule cannot read loses its key, which happens if the rule has changed since.
func (d *Decider) Reread(ctx context.Context, c *Candidates, start int, records []record.Record) error {
	r, pool := d.reader(Deduplicate)
	defer pool.Put(r)
	if !r.grow(c, len(records)) {
		return nil
	}
	for i := range records {
		if err := ctx.Err(); err != nil {
			return err
		}
		verdict := r.read(&records[i], nil)
		r.describe(c, Deduplicate)
		if was := &c.Verdicts[start+i]; verdict != nil && !yieldsToAge(verdict.Code) && was.Code == Accepted {
			*was = *verdict
		}
	}
	c.DropInvalid()
	return nil
}

// grow makes space for what describe adds, and reports whether it adds anything.
func (r *reader) grow(c *Candidates, records int) bool {
	if r.hasDetails() {
		c.details = slices.Grow(c.details, records)
	}
	if r.rule.Ledger != nil {
		c.Usage.Grow(records)
	}
	return NeedsRecords(*r.rule)
}

// describe adds what the rule needs of the last record besides its key.
func (r *reader) describe(c *Candidates, action Action) {
	if r.hasDetails() {
		c.details = append(c.details, r.detail(action))
	}
	if r.rule.Ledger != nil {
		r.addUsage(&c.Usage)
	}
}

func (r *reader) hasDetails() bool { return r.ageTime != nil || len(r.rule.ConflictFields) > 0 }

// CheckHeader returns an error if a CSV header lacks a column that the key needs.
// A nil header passes.
func (d *Decider) CheckHeader(header *record.Header) error {
	r, pool := d.reader(Deduplicate)
	defer pool.Put(r)
	return r.withoutLedger.Bind(header)
}

// reader returns one for an action, and the pool to put it back in.
func (d *Decider) reader(action Action) (*reader, *sync.Pool) {
	pool, isForKeys := &d.readers, action == Remember || action == Forget
	if isForKeys {
		pool = &d.keyReaders
	}
	if r, ok := pool.Get().(*reader); ok {
		return r, pool
	}
	rule := d.rule
	if isForKeys {
		rule.AgeLimit, rule.Ledger = nil, nil
	}
	return newReader(&rule), pool
}
