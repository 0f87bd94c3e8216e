package localstate

import (
	"slices"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// Partition is the local copy of one partition of a meter whose state is kept elsewhere. A change
// is proposed here, committed there, and only then applied here. The caller makes one change at a time.
type Partition struct {
	file
	decider *decide.Decider
	now     func() time.Time
	count   int
	// meter and remote are set by [Partition.Attach].
	meter  *Durable
	remote Remote
}

// Change is a key's new entry.
type Change struct {
	Key                key.Fingerprint
	FirstSeen, Expires time.Time
	// Digest is that of the record's conflict fields, and Tag says which fields those were. Both are zero if there are none.
	Digest uint64
	Tag    uint16
}

func changeOf(key store.Key, entry store.Entry) Change {
	return Change{key, entry.FirstSeen, entry.Expires, entry.Ref, entry.Tag}
}

func (c *Change) entry() store.Entry {
	return store.Entry{FirstSeen: c.FirstSeen, Expires: c.Expires, Ref: c.Digest, Tag: c.Tag}
}

// Checkpoint says how much of its changelog a partition holds.
type Checkpoint struct {
	// Offset is that of the first changelog message that has not been applied.
	Offset int64 `json:"offset"`
	// LiveUntil is when all the keys that the changelog has had under Epoch will have expired.
	LiveUntil time.Time `json:"liveUntil"`
	Epoch     int       `json:"epoch"`
}

// OpenPartition opens one of count partitions, which share one meter's memory. It uses only
// the options MemoryLimit, Now and Log.
func OpenPartition(dir string, decider *decide.Decider, count int, options Options) (*Partition, error) {
	// The file is not shrunk, since that would delay a takeover.
	storage := store.Options{TableEntries: memory.For(options.MemoryLimit).TableShare(count)}
	// The file may count waiting records whether or not this replica has an output. They are safe in the remote.
	options = Options{Outbox: true, Now: options.Now, Log: options.Log}.WithDefaults()
	f, err := openFile(dir, decider.Rule(), options, storage)
	if err != nil {
		return nil, err
	}
	return &Partition{file: f, decider: decider, now: options.Now, count: count}, nil
}

// Arrivals says how the record with an index has arrived.
type Arrivals interface {
	// Original returns the form in which it came, for a conflict's entry to keep, or nil.
	Original(i int) []byte
	// TokenName returns the name of its sender's token, or "".
	TokenName(i int) string
}

// Propose decides the candidates without changing the state, and returns the writes that their
// verdicts call for. An attached partition also counts the verdicts. Only if it has an outbox or
// the rule has conflict fields does it need the records, one for each verdict. The arrivals may be nil.
func (p *Partition) Propose(candidates *decide.Candidates, records []record.Record, arrivals Arrivals) (*Writes, error) {
	return p.propose(func(tx *store.Tx) {
		now := p.now()
		p.decider.Decide(candidates, tx, now)
		if p.meter != nil && len(candidates.Verdicts) > 0 {
			to := p.meter.newDestinations(tx, now)
			to.keepsOnlyConflicts, to.arrivals = true, arrivals
			to.route(&decide.Request{Records: records}, candidates)
			to.finish()
		}
	})
}

// propose runs fn, and returns what it has written instead of storing that.
func (p *Partition) propose(fn func(*store.Tx)) (*Writes, error) {
	w := &Writes{}
	var trimmed []logRange
	err := p.store.View(func(tx *store.Tx) {
		if p.meter != nil && p.meter.remoteOutput != nil {
			p.meter.remoteOutput.writes = w
			defer func() { p.meter.remoteOutput.writes = nil }()
		}
		before := markOf(tx)
		fn(tx)
		// Counting first is cheaper than growing a large slice.
		written := 0
		for range tx.Written() {
			written++
		}
		w.Keys = slices.Grow(w.Keys, written)
		for key, entry := range tx.Written() {
			w.Keys = append(w.Keys, changeOf(key, entry))
		}
		if p.remote != nil {
			trimmed = w.collect(tx, before, p.remote)
		}
	})
	if err == nil && len(trimmed) > 0 {
		err = p.store.View(func(tx *store.Tx) { w.collectDeleted(tx, trimmed) })
	}
	return w, err
}

// Apply stores keys and items, and the checkpoints that they lead to, in one commit. The zero
// ItemCheckpoint leaves the items as they are.
func (p *Partition) Apply(w *Writes, keysTo Checkpoint, itemsTo ItemCheckpoint) error {
	items, err := decodeItems(w.Items)
	if err != nil {
		return err
	}
	keys := make([]key.Fingerprint, len(w.Keys))
	for i := range w.Keys {
		keys[i] = w.Keys[i].Key
	}
	err = p.store.Update(func(tx *store.Tx) {
		for i, key := range tx.Prefetch(keys) {
			tx.Put(key, w.Keys[i].entry())
		}
		c := readCounters(tx)
		if itemsTo != (ItemCheckpoint{}) {
			c.copyItems(tx, items, itemsTo)
		}
		c.Checkpoint = keysTo
		c.write(tx)
	})
	if err == nil && len(w.Outbox) > 0 {
		p.meter.outbox.signalAdded()
	}
	return err
}

// Checkpoint returns the one that was last applied.
func (p *Partition) Checkpoint() (at Checkpoint, err error) {
	err = p.store.View(func(tx *store.Tx) { at = readCounters(tx).Checkpoint })
	return at, err
}

// ItemCheckpoint returns the one that was last applied.
func (p *Partition) ItemCheckpoint() (at ItemCheckpoint, err error) {
	err = p.store.View(func(tx *store.Tx) { at = readCounters(tx).Copy.Checkpoint })
	return at, err
}
