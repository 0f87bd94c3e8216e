package localstate

import (
	"context"
	"errors"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/warning"
	"metering.dev/dedup/engine/store"
)

// ErrOutboxFull refuses a request, which has then changed nothing.
var ErrOutboxFull = errors.New("the outbox is full, because the output's receiver is behind")

// pending is a request whose keys have been computed, and which waits for its commit.
type pending struct {
	request    decide.Request
	candidates *decide.Candidates
	// idempotency is nil if the request needs no idempotency record.
	idempotency idempotency
	// forgetting is set if the request's action is Forget.
	forgetting *forgetting

	// The commit sets these. The eviction counts are the state's totals.
	replayed                    bool
	warnings                    []warning.Warning
	evictedBefore, evictedAfter EvictionStats
}

func (d *Durable) commit(ctx context.Context, p *pending) (decide.Answer, error) {
	if p.request.Action == decide.Deduplicate {
		defer d.CompactLedger() // Even after a failure: on a full disk, it may free the space that a retry needs.
	}
	err := d.transact(ctx, p.request.Action, func(tx *store.Tx) error { return d.apply(tx, p, d.options.Now()) })
	if err != nil {
		return decide.Answer{}, err
	}
	d.evictions.report(p.evictedBefore, p.evictedAfter)
	if d.options.Outbox && p.request.Action == decide.Deduplicate {
		d.outbox.signalAdded()
	}
	if p.forgetting != nil {
		d.finishForget(p.forgetting)
	}
	return decide.Answer{Verdicts: p.candidates.Verdicts, Replayed: p.replayed, Warnings: p.warnings}, nil
}

// apply makes all of a request's changes, or returns an error before it has made any.
func (d *Durable) apply(tx *store.Tx, p *pending, now time.Time) (err error) {
	verdicts := p.candidates.Verdicts
	if p.idempotency != nil {
		p.replayed, err = p.idempotency.replay(tx, now, verdicts)
		if p.replayed || err != nil {
			p.warnings, _ = d.decider.Observe(decide.Lookup, p.candidates, now)
			return err
		}
	}
	isRouted := p.request.Action == decide.Deduplicate
	if isRouted && d.options.Outbox && tx.Span(outboxLog).Bytes >= d.options.OutboxSize {
		return ErrOutboxFull
	}
	if p.forgetting != nil {
		p.forgetting.dismissEntries(tx, now)
	}
	d.decider.Apply(p.request.Action, p.candidates, tx, now)
	if p.request.Action == decide.Remember {
		d.rememberConflicts(tx, p.candidates, now)
	}
	d.observe(tx, p, now)
	if isRouted && len(verdicts) > 0 {
		to := d.routing.begin(d, tx, now)
		to.route(&p.request, p.candidates)
		p.evictedBefore = to.counters.Evicted
		to.finish()
		p.evictedAfter = to.counters.Evicted
		*to = destinations{} // It must not keep the request in memory.
	}
	if p.idempotency != nil {
		p.idempotency.store(tx, now, verdicts)
	}
	return nil
}

// observe finds the request's warnings, and stores what later ones depend on.
func (d *Durable) observe(tx *store.Tx, p *pending, now time.Time) {
	var isChanged bool
	p.warnings, isChanged = d.decider.Observe(p.request.Action, p.candidates, now)
	if isChanged {
		c := readCounters(tx)
		c.Spellings, c.SpellingsEpoch = d.decider.Spellings(), d.decider.Rule().Epoch
		c.write(tx)
	}
}

func (d *Durable) restoreSpellings(tx *store.Tx) {
	if c := readCounters(tx); c.SpellingsEpoch == d.decider.Rule().Epoch {
		d.decider.RestoreSpellings(c.Spellings)
	}
}
