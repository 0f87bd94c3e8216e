package localstate

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/delivery"
	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// maxLogSize is the default limit of the outbox and of each kind of error entry that expires.
const maxLogSize = 256 << 20

// Durable is an HTTP meter's state. It is safe for concurrent use.
type Durable struct {
	file
	decider *decide.Decider
	options Options

	outbox           *outbox
	deliveryBytes    int
	deliveryFailures *atomic.Int64
	evictions        evictionLog
	ledger           ledgerState
	// remoteOutput is nil unless the state is a [Partition] whose remote has an output of its own.
	remoteOutput *remoteOutput
	// conflictsTrimmed is when the conflict log was last found to start with a live entry. Only a transaction uses it.
	conflictsTrimmed time.Time
	// routing is reused by each request, since it is larger than most requests of one record. Only a transaction uses it.
	routing destinations
}

// Open opens the state in the directory dir, or creates it.
func Open(dir string, decider *decide.Decider, options Options) (*Durable, error) {
	options = options.WithDefaults()
	storage := store.Options{TableEntries: memory.For(options.MemoryLimit).TableShare(1), Shrink: true}
	f, err := openFile(dir, decider.Rule(), options, storage)
	if err != nil {
		return nil, err
	}
	volume, _ := volumeSpace(dir)
	options.OutboxSize = cmp.Or(options.OutboxSize, min(volume/8, maxLogSize), maxLogSize)
	options.ErrorSize = cmp.Or(options.ErrorSize, min(volume/16, maxLogSize), maxLogSize)
	d := &Durable{
		file: f, decider: decider, options: options,
		outbox: newOutbox(f.store, nil, options.Now), deliveryBytes: memory.For(options.MemoryLimit).DeliveryBytes,
		deliveryFailures: new(atomic.Int64), evictions: newEvictionLog(options), ledger: ledgerState{opened: options.Now()},
	}
	err = d.storeCompletedCounters()
	if err == nil {
		err = d.lookUpPreviousRules()
	}
	if err == nil {
		err = d.store.View(d.restoreSpellings)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Durable) lookUpPreviousRules() error {
	rules, err := d.label.previousRules()
	if err != nil || len(rules) == 0 {
		return err
	}
	d.decider.LookUpToo(rules)
	// The first release would ignore those rules, and pass their duplicates.
	return d.store.Release((*store.Tx).UpgradeFormat)
}

// Prepare computes a request's keys. It ignores when the request was received: the clock is read
// in the commit, so that arrival times are in the order of the verdicts.
func (d *Durable) Prepare(ctx context.Context, request decide.Request, _ time.Time) (Commit, error) {
	var check decide.Check
	if d.options.Outbox && (request.Action == decide.Deduplicate || request.Action == decide.Lookup) {
		check = (*record.Record).CheckJSON // The outbox is delivered as JSON.
	}
	candidates, err := d.decider.KeysFor(ctx, request.Action, request.Records, check)
	if err != nil {
		return nil, err
	}
	if err := decide.CheckLimits(candidates.Verdicts); err != nil {
		return nil, err
	}
	p := &pending{request: request, candidates: candidates}
	if request.Action == decide.Forget {
		if err := d.prepareForget(ctx, p); err != nil {
			return nil, err
		}
	}
	if request.Action != decide.Lookup && request.IdempotencyKey != "" {
		p.idempotency = d.idempotencyOf(request)
	}
	return func() (decide.Answer, error) { return d.commit(ctx, p) }, nil
}

// Deliver sends the outbox to a receiver, until ctx ends or the state stops working.
func (d *Durable) Deliver(ctx context.Context, to delivery.Receiver) {
	delivery.Run(ctx, d.outbox, to, delivery.Options{
		Concurrency: d.options.DeliveryConcurrency, MaxBytes: d.deliveryBytes, BatchBytes: d.deliveryBytes,
		Log: d.options.Log, Failures: d.deliveryFailures,
	})
}

// Stats returns the state's counts and sizes.
func (d *Durable) Stats() (Stats, error) {
	stats, err := d.file.Stats()
	stats.Conflicts = conflictsUnder(d.decider.Rule(), stats.Conflicts)
	stats.Outbox.Failures = d.deliveryFailures.Load()
	return stats, err
}
