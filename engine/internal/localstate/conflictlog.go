package localstate

import (
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/store"
)

// A conflict's entry lasts as long as its key, which a duplicate or a replay may prolong and a request may forget.
// So the entry has no expiry of its own: whoever reads it looks the key up. The log is trimmed in commits, and not by the
// store, since a [Partition] must have the same values as its [Remote].

// conflictTrimInterval is how often a commit checks whether the oldest entries have lost their keys.
const conflictTrimInterval = time.Minute

// addConflict stores an entry, unless an earlier copy of the record has one.
func (d *destinations) addConflict(i int, verdict *decide.Verdict) {
	id := d.candidates.Conflict(i)
	if !id.MarkReported(d.tx, d.now) {
		return
	}
	d.addEntry(&d.conflicts, i, verdict)
	d.conflicts.value.conflict(id)
	if d.arrivals != nil {
		d.conflicts.value.original(d.arrivals.Original(i))
	}
}

// rememberConflicts takes the caller's word that they have been billed too, so that no replay bills them again.
func (d *Durable) rememberConflicts(tx *store.Tx, c *decide.Candidates, now time.Time) {
	for i := range c.Verdicts {
		if c.Verdicts[i].Code == decide.Conflict {
			d.decider.MarkBilled(c, i, c.Conflict(i), tx, now)
		}
	}
}

// trimConflicts deletes the oldest values while their keys have gone, and evicts them, but never
// the newest, until the log fits its size. It returns how many live entries it has evicted.
func (d *destinations) trimConflicts() (evicted int64) {
	tx, meter := d.tx, d.meter
	span := tx.Span(conflictLog)
	isOverSize := func() bool { return span.Bytes > meter.options.ErrorSize && span.Len() > 1 }
	if span.Len() == 0 || !isOverSize() && d.now.Sub(meter.conflictsTrimmed).Abs() < conflictTrimInterval {
		return 0
	}
	var scan errorScan
	horizon := tx.Horizon()
	for size := 0; span.Len() > 0 && (size < scanBytes || isOverSize()); span = tx.Span(conflictLog) {
		oldest, ok := tx.Read(conflictLog, span.Start)
		if !ok || !isOverSize() && hasKeyAt(tx, oldest, horizon) {
			meter.conflictsTrimmed = d.now
			break
		}
		scan.resolved.catchUp(tx)
		evicted += d.evictConflicts(scan.decode(tx, conflictLog, oldest))
		size += len(oldest.Data)
		tx.TrimFirst(conflictLog)
	}
	return evicted
}

// hasKeyAt reports whether the key of any of a value's conflicts is remembered at a time.
func hasKeyAt(tx *store.Tx, value store.Value, at time.Time) bool {
	for e := range entriesIn(tx, value) {
		if first, found := e.conflict.First(tx); found && first.Expires.After(at) {
			return true
		}
	}
	return false
}

// evictConflicts counts the live entries, and lets their next copies be reported again.
func (d *destinations) evictConflicts(entries []storedEntry) (live int64) {
	for i := range entries {
		if e := &entries[i]; !e.isResolved && e.keyExpires.After(d.now) && !e.conflict.IsBilled(d.tx, d.now) {
			e.conflict.UnmarkReported(d.tx)
			live++
		}
	}
	return live
}
