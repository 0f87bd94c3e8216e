package main

import (
	"context"
	"fmt"
	"os"

	"metering.dev/dedup/hack/internal/traffic"
)

// probes is how many new records, and how many duplicates, wait for a replica that takes over.
const probes = 1000

// takeovers times a replica that returns to a large partition, with and without its state. It
// keeps its name, so the session timeout, which precedes a takeover by another, is not in the figure.
func (b *bench) takeovers(ctx context.Context) ([]row, error) {
	keys := b.scaled(10_000_000)
	f, err := b.newFlow(ctx, traffic.Flow{Input: "keys", ByKey: true})
	if err != nil {
		return nil, err
	}
	if err := b.broker.CreateTopic(ctx, f.Input, 1, nil); err != nil {
		return nil, err
	}
	if _, err := b.deduplicate(ctx, f, keys, func(i int) message { return bareEvent(i, false) }, b.startReplica); err != nil {
		return nil, fmt.Errorf("filling the partition: %w", err)
	}
	warm := b.takeover(ctx, f, keys, b.startReplica)
	cold := func() (trial, error) {
		if err := os.RemoveAll(b.path(f.Group)); err != nil {
			return trial{}, err
		}
		return warm()
	}
	results, err := compare(b.rounds, contender{"a replica with no state", probes, cold}, contender{"a replica with its state", probes, warm})
	if err != nil {
		return nil, err
	}
	return []row{
		{measure: fmt.Sprintf("taking over a partition of %s keys with no state, from start to ready and deduplicating", grouped(keys)), unit: seconds, product: results[0].seconds},
		{measure: "the same with its state", unit: seconds, product: results[1].seconds},
	}, os.RemoveAll(b.path(f.Group))
}

// takeover returns the turn of a replica that starts. The meter must have the keys of the first events.
func (b *bench) takeover(ctx context.Context, f traffic.Flow, known int, launch consumerStarter) func() (trial, error) {
	events := known
	return func() (trial, error) {
		return b.deduplicate(ctx, f, 2*probes, func(i int) message {
			if i%2 == 0 {
				return bareEvent(below(known, mix(events)), true)
			}
			events++
			return bareEvent(events, false)
		}, launch)
	}
}

// deduplicate adds messages to a flow's input, and times a replica until it has decided them.
func (b *bench) deduplicate(ctx context.Context, f traffic.Flow, records int, at func(int) message, launch consumerStarter) (trial, error) {
	want, _, err := b.produce(ctx, f.Input, records, at)
	if err != nil {
		return trial{}, err
	}
	return b.drainOnce(ctx, f, want, launch)
}
