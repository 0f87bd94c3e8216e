package kafka

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/peer"
	"metering.dev/dedup/engine/store"
)

// keysPerCall keeps a call and its result within [callBytes].
const keysPerCall = 4096

type entriesInput struct {
	Keys []store.Key `json:"keys"`
}

type entriesResult struct {
	// Found has the keys that are remembered, as a value of the changelog.
	Found []byte `json:"found"`
}

var entriesOperation = operation[entriesInput, entriesResult]{
	name: "entries", openTo: peer.SendersAndReaders,
	run: func(_ context.Context, o *ownership, input entriesInput) (entriesResult, error) {
		found, err := o.attached.Load().Entries(input.Keys)
		return entriesResult{encodeChanges(engine.Checkpoint{}, found)}, err
	},
}

// decideHere carries out a lookup or a request to remember. It fetches the stored entries that the verdicts depend
// on, and decides the records against those.
func (f *Front) decideHere(ctx context.Context, r *recordsRequest) (engine.Answer, error) {
	var stored foundKeys
	now := f.meter.config.Now()
	r.sendsCopies = true
	needs := plan{partitions: r.split, backlog: requireNoBacklog, isWrite: r.Action != engine.Lookup}
	err := f.peers.reach(ctx, needs, func(owners []owner) error {
		stored = foundKeys{}
		if err := f.fetchEntries(ctx, owners, r.candidates.Keys, stored); err != nil {
			return err
		}
		// Which markers of conflicts are needed depends on the keys' entries.
		trial, state := &decide.Candidates{}, markerFinder{foundKeys: maps.Clone(stored), isAsked: map[store.Key]bool{}}
		for _, key := range r.candidates.Keys {
			state.isAsked[key] = true
		}
		trial.Append(r.candidates)
		f.decider.Decide(trial, &state, now)
		if err := f.fetchEntries(ctx, owners, state.markers, stored); err != nil || r.Action == engine.Lookup {
			return err
		}
		return r.send(ctx, f.peers, owners)
	})
	if err != nil {
		return engine.Answer{}, err
	}
	f.decider.Apply(r.Action, r.candidates, stored, now)
	warnings, _ := f.decider.Observe(r.Action, r.candidates, now)
	return engine.Answer{Verdicts: r.candidates.Verdicts, Warnings: warnings}, nil
}

// foundKeys implements [decide.State] with the keys that the owners had, none of which had expired.
type foundKeys map[store.Key]store.Entry

func (foundKeys) Prefetch(keys []store.Key) iter.Seq2[int, store.Key] { return slices.All(keys) }
func (f foundKeys) Put(key store.Key, entry store.Entry)              { f[key] = entry }
func (f foundKeys) Forget(key store.Key)                              { delete(f, key) }

func (f foundKeys) Get(key store.Key, _ time.Time) (store.Entry, bool) {
	entry, ok := f[key]
	return entry, ok
}

// markerFinder notes what is looked up besides the keys that have been asked for.
type markerFinder struct {
	foundKeys foundKeys
	isAsked   map[store.Key]bool
	markers   []store.Key
}

func (m *markerFinder) Prefetch(keys []store.Key) iter.Seq2[int, store.Key] { return slices.All(keys) }
func (m *markerFinder) Put(key store.Key, entry store.Entry)                { m.foundKeys.Put(key, entry) }
func (m *markerFinder) Forget(key store.Key)                                { m.foundKeys.Forget(key) }

func (m *markerFinder) Get(key store.Key, now time.Time) (store.Entry, bool) {
	if !m.isAsked[key] {
		m.isAsked[key], m.markers = true, append(m.markers, key)
	}
	return m.foundKeys.Get(key, now)
}

// fetchEntries adds the keys' entries to found. The owners must include those of all the keys.
func (f *Front) fetchEntries(ctx context.Context, owners []owner, keys []store.Key, found foundKeys) error {
	var merging sync.Mutex
	return forEach(ctx, owners, maxParallelCalls, func(ctx context.Context, to owner) error {
		share := keys
		if !f.meter.config.PartitionedByKey {
			share = nil
			for _, key := range keys {
				if partitionOf(key, f.meter.config.Partitions) == to.partition {
					share = append(share, key)
				}
			}
		}
		for some := range slices.Chunk(share, keysPerCall) {
			result, err := entriesOperation.call(ctx, f.peers, to, entriesInput{some})
			if err != nil {
				return err
			}
			_, changes, err := decodeChanges(nil, result.Found)
			if err != nil {
				return unavailable("the response of the owner of partition %d cannot be read, because %v", to.partition, err)
			}
			merging.Lock()
			for _, c := range changes {
				found[c.Key] = store.Entry{FirstSeen: c.FirstSeen, Expires: c.Expires, Ref: c.Digest, Tag: c.Tag}
			}
			merging.Unlock()
		}
		return nil
	})
}
