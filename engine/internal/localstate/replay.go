package localstate

import (
	"context"
	"slices"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/delivery"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// The reasons for which a replay skips an entry.
const (
	skipDuplicate  = "duplicates cannot be replayed"
	skipOutboxFull = "the outbox is half full, and the rest is kept for senders: replay again when it has drained"
	skipUnnamed    = "it may have been billed: replay takes DELIVERY_UNKNOWN only by code or id"
	skipConflict   = "it would be billed as well as the first record with its key: replay takes a CONFLICT only by id"
	skipNoReceiver = "the meter has no receiver: write spec.streaming.http.output"
	skipOtherKey   = "the rule or stateEpoch now gives it another key: dismiss it, and send it again"
	skipPassed     = "it was passed to the output when it arrived"
	skipTruncated  = "the entry holds only the start of the record"
	skipRestored   = "it came with a restored snapshot, and may have been replayed since that was taken: check, and use force"
	skipSentAgain  = "its key was forgotten and accepted again, so it has probably been billed: dismiss it, or use force"
	skipSuperseded = "the key has changed, and a later record with its new key has been accepted, so it may have been billed: check, and use force"
	skipOutlived   = "its key's timer was restarted, and no copy has come for a whole window, so it may have been billed: check, and use force"
	skipIncomplete = "other records of its delivery have been resolved, so the same body cannot be sent: if it was not billed, replay it with new keys"
	skipFormat1    = "an earlier version stored it, and its key has gone, so it may have been forgotten and sent again: check, and use force"
)

// replay replays entries in one transaction.
type replay struct {
	decider  *decide.Decider
	tx       *store.Tx
	now      time.Time
	request  *ResolveRequest
	selector *selector
	to       *destinations
	result   *Resolution
	// space is the size of the outbox at which the replay stops.
	space int64
}

// forValue returns the function that replays each of a value's entries, and reports whether that resolved it.
func (p *replay) forValue(log store.Log, entries []storedEntry) func(*storedEntry) bool {
	switch {
	case log == duplicateLog:
		return p.skipping(skipDuplicate)
	case log == invalidLog:
		return p.selected(p.decideAgain)
	case log == conflictLog && p.selector.query.ID == 0:
		return p.skipping(skipConflict)
	case log == conflictLog:
		return p.selected(p.decideAgain)
	case entries[0].verdict.Code == decide.DeliveryUnknown:
		return p.forUnknown(entries)
	default:
		return p.selected(p.enqueue)
	}
}

// forUnknown replays a whole delivery, under its key, if any of its entries is selected.
func (p *replay) forUnknown(entries []storedEntry) func(*storedEntry) bool {
	q := p.selector.query
	isIncomplete := slices.ContainsFunc(entries, func(e storedEntry) bool { return e.isResolved })
	switch {
	case !slices.ContainsFunc(entries, func(e storedEntry) bool { return p.selector.selects(&e) }):
		return func(*storedEntry) bool { return false }
	case q.Code == "" && q.ID == 0:
		return p.skipping(skipUnnamed)
	case p.request.NewKeys:
		return p.selected(p.enqueue)
	case isIncomplete:
		return p.skipping(skipIncomplete)
	}
	for i := range entries {
		if reason := p.whyNot(&entries[i]); reason != "" {
			return p.skipping(reason)
		}
	}
	return func(e *storedEntry) bool { return p.enqueueAs(e, e.origin.delivery) }
}

func (p *replay) skipping(reason string) func(*storedEntry) bool {
	return func(e *storedEntry) bool {
		if p.selector.selects(e) {
			p.result.skip(e, reason)
		}
		return false
	}
}

// selected applies an action to the entries that are selected, and safe to replay.
func (p *replay) selected(action func(*storedEntry) bool) func(*storedEntry) bool {
	return func(e *storedEntry) bool {
		if !p.selector.selects(e) {
			return false
		}
		if reason := p.whyNot(e); reason != "" {
			p.result.skip(e, reason)
			return false
		}
		return action(e)
	}
}

// whyNot returns the reason for which an entry must be skipped, if there is one.
func (p *replay) whyNot(e *storedEntry) string {
	switch refusal := p.to.meter.remoteOutput.whyNot(e); {
	case refusal != "":
		return refusal
	case decide.IsUndelivered(e.verdict.Code) && !p.to.meter.options.Outbox:
		return skipNoReceiver
	case e.verdict.Code == decide.RecordTooLarge:
		return skipTruncated
	case e.verdict.Output:
		return skipPassed
	case p.to.outbox.size() >= p.space:
		return skipOutboxFull
	case p.request.Force:
		return ""
	case e.id <= p.to.counters.LastRestoredError:
		return skipRestored
	// The marker would say whether it has been remembered, or replayed through another entry.
	case e.verdict.Code == decide.Conflict && !e.conflict.IsReported(p.tx, p.now):
		return skipOutlived
	case !decide.IsUndelivered(e.verdict.Code):
		return ""
	}
	switch k := findKey(p.decider, p.tx, e, p.now); {
	// A key that was accepted anew before it would have expired must have been forgotten.
	case k.holder == laterRecord && k.firstSeen.Before(p.decider.Rule().Window.Expiry(e.accepted())):
		return skipSentAgain
	case k.isSuperseded:
		return skipSuperseded
	// The first release kept the entry of a record that was recovered in that way.
	case k.holder != thisRecord && e.isFormat1():
		return skipFormat1
	default:
		return ""
	}
}

func (p *replay) enqueue(e *storedEntry) bool { return p.enqueueAs(e, delivery.Plan{}) }

func (p *replay) enqueueAs(e *storedEntry, resend delivery.Plan) bool {
	r := e.record
	if e.isFormat1() {
		r.Record = findKey(p.decider, p.tx, e, p.now).record
		r.Line = e.record.Line
	}
	p.to.counters.Outbox.removeEntry(e.verdict.Code)
	p.to.outbox.add(&p.to.counters, origin{e.origin.source, e.origin.token, r.Header, e.accepted().UnixMicro(), resend}, r)
	p.result.Replayed++
	return true
}

// decideAgain moves an invalid record or a conflict to its verdict under the current rule.
func (p *replay) decideAgain(e *storedEntry) bool {
	c, _ := p.decider.Keys(context.Background(), []record.Record{e.record.Record}, (*record.Record).CheckJSON) // Only a context can fail it.
	// Another partition may own the new key, and have accepted a copy under it.
	if e.verdict.Code == decide.Conflict && p.to.meter.outbox.remote != nil && len(c.Keys) > 0 && c.Keys[0] != e.conflict.Key {
		p.result.skip(e, skipOtherKey)
		return false
	}
	p.decider.Decide(c, p.tx, p.now)
	if e.verdict.Code == decide.Conflict {
		p.acceptConflict(e, c)
	}
	switch verdict := c.Verdicts[0]; {
	case verdict.Code == decide.Accepted:
		p.result.Replayed++
	case decide.IsDuplicate(verdict.Code):
		p.result.Duplicates++
	case e.verdict.Code == decide.Conflict:
		p.result.skip(e, "it is invalid now: "+verdict.Message)
		return false
	default:
		p.result.skip(e, "it is still invalid: "+verdict.Message)
		return false
	}
	if c.Verdicts[0].Output {
		p.to.meter.remoteOutput.add(e)
	}
	p.to.reroute(e, c)
	return true
}

// acceptConflict overrules the verdict on a conflict's record, unless a copy of it has been billed.
func (p *replay) acceptConflict(e *storedEntry, c *decide.Candidates) {
	// The entry's own marker counts even if the rule has given the record another key since.
	wasBilled := e.conflict.IsBilled(p.tx, p.now)
	switch code := c.Verdicts[0].Code; {
	case code == decide.Accepted:
	case code == decide.Conflict:
		p.decider.MarkBilled(c, 0, c.Conflict(0), p.tx, p.now)
	// Under other conflict fields it looks like any duplicate. Under another epoch, it may be a duplicate of its own copy.
	case code == decide.Duplicate && e.conflict.RepeatsOnly(c, 0, p.tx, p.now) && !wasBilled:
		p.decider.MarkBilled(c, 0, e.conflict, p.tx, p.now)
	default:
		return
	}
	c.Verdicts[0] = decide.Verdict{Output: true}
	if wasBilled {
		c.Verdicts[0] = decide.DuplicateOf(e.verdict.FirstSeen, e.keyExpires, false)
	}
}
