package engine

import (
	"context"
	"time"

	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// Shard holds one part of a meter's keys, as the copy of a log that is kept elsewhere.
// It takes the steps of [Meter.Judge] one by one, so that a verdict can be committed to
// that log before it is remembered. Nothing else may be applied between a proposal and
// its changes.
type Shard struct{ meter *Meter }

// Claim is a valid record's bid for a key.
type Claim struct {
	// Index says whose it is.
	Index int
	Key   key.Fingerprint
}

// Change is a key's new entry.
type Change struct {
	Key                key.Fingerprint
	FirstSeen, Expires time.Time
}

// Checkpoint says how much of its log a shard holds.
type Checkpoint struct {
	// Offset is that of the first value that has not been applied.
	Offset int64 `json:"offset"`
	// LiveUntil is when all the keys that the log has had under Epoch will have expired.
	LiveUntil time.Time `json:"liveUntil"`
	Epoch     int       `json:"epoch"`
}

// OpenShard is [Open] for one of count shards, which divide one meter's memory among them.
func OpenShard(dir string, rule Rule, count int, options Options) (*Shard, error) {
	// The file is not shrunk, since that would hold up a takeover.
	storage := store.Options{TableEntries: memory.For(options.MemoryLimit).TableShare(count)}
	meter, err := open(dir, rule, Options{Now: options.Now, Log: options.Log}, storage)
	if err != nil {
		return nil, err
	}
	return &Shard{meter}, nil
}

// Read gives their verdicts to the records that need no look-up. The others have claims,
// and their verdicts come from the shard that holds their keys.
func (s *Shard) Read(ctx context.Context, records []record.Record) ([]Verdict, []Claim, error) {
	verdicts, read, err := s.meter.read(ctx, records, false, time.Time{})
	if err != nil {
		return nil, nil, err
	}
	claims := make([]Claim, len(read.keys))
	for i := range claims {
		claims[i] = Claim{read.indexes[i], read.keys[i]}
	}
	return verdicts, claims, nil
}

// Propose fills in the verdicts of the claims, taken in order, and returns the changes
// that would make them stand. It remembers nothing.
func (s *Shard) Propose(bids []Claim, verdicts []Verdict) (changes []Change, err error) {
	step := step{Meter: s.meter, Answer: Answer{Verdicts: verdicts}, claims: &claims{keys: make([]key.Fingerprint, len(bids)), indexes: make([]int, len(bids))}}
	for i, bid := range bids {
		step.claims.keys[i], step.claims.indexes[i] = bid.Key, bid.Index
	}
	changes = make([]Change, 0, len(bids))
	err = s.meter.store.View(func(tx *store.Tx) {
		step.decide(tx, s.meter.options.Now())
		for key, entry := range tx.Written() {
			changes = append(changes, Change{key, entry.FirstSeen, entry.Expires})
		}
	})
	return changes, err
}

// Apply stores changes and the checkpoint that they lead to, in one commit.
func (s *Shard) Apply(changes []Change, to Checkpoint) error {
	keys := make([]key.Fingerprint, len(changes))
	for i := range changes {
		keys[i] = changes[i].Key
	}
	return s.meter.store.Update(func(tx *store.Tx) {
		for i, key := range tx.Prefetch(keys) {
			tx.Put(key, store.Entry{FirstSeen: changes[i].FirstSeen, Expires: changes[i].Expires})
		}
		l := readLedger(tx)
		l.Checkpoint = to
		l.write(tx)
	})
}

// Checkpoint returns the one that was last applied.
func (s *Shard) Checkpoint() (at Checkpoint, err error) {
	err = s.meter.store.View(func(tx *store.Tx) { at = readLedger(tx).Checkpoint })
	return at, err
}

// Stats returns the shard's sizes.
func (s *Shard) Stats() (Stats, error) { return s.meter.Stats() }

// Close releases the shard's state.
func (s *Shard) Close() error { return s.meter.Close() }
