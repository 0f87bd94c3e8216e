// Package localstate is the state that a meter keeps on its own disk. There is a type for each source:
//
//   - [Durable] is an HTTP meter's. One synced commit holds a request's keys, its idempotency
//     record, its records in the outbox and its entries in the error output.
//   - [Partition] is a Kafka replica's copy of one partition. It can act as a Durable whose
//     commits go to Kafka first.
//   - [Temporary] is a batch run's. It holds only keys, and ends with the run.
//
// The first two share a file format, which docs/architecture.md describes. [Inspect] and
// [Restore] work on such a file while no meter has it open.
package localstate

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/store"
)

// Options are converted from engine.Options, which documents them.
type Options struct {
	HadState       bool
	Outbox         bool
	OutboxSize     int64
	ErrorRetention time.Duration
	ErrorSize      int64
	MemoryLimit    int64
	Now            func() time.Time
	Log            *slog.Logger

	DeliveryConcurrency int
}

// WithDefaults fills in the defaults that do not depend on the volume.
func (o Options) WithDefaults() Options {
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.DeliveryConcurrency = max(o.DeliveryConcurrency, 1)
	o.ErrorRetention = cmp.Or(o.ErrorRetention, 7*24*time.Hour)
	return o
}

// Commit is the part of a request that needs the state. Requests arrive in the order of their commits.
type Commit func() (decide.Answer, error)

// transactions are the methods of [store.Store] that read and change the state.
type transactions interface {
	Update(fn func(*store.Tx)) error
	Release(fn func(*store.Tx)) error
	View(fn func(*store.Tx)) error
	Err() error
}

func newFile(s *store.Store, dir string) file { return file{store: s, commits: s, dir: dir} }

// file is what all three kinds of state have in common.
type file struct {
	store *store.Store
	// commits is the store itself, unless changes are committed elsewhere first.
	commits transactions
	// dir is the directory whose volume [Stats] describes.
	dir string
	// label is that of a file that a meter has opened.
	label label
}

// Err returns the reason for which the state has stopped working for good, or nil.
func (f file) Err() error { return f.commits.Err() }

// Close releases the state.
func (f file) Close() error { return f.store.Close() }

// Snapshot writes a consistent copy of the state to the writer that start returns.
func (f file) Snapshot(start func(size int64) io.Writer) error { return f.store.Snapshot(start) }

// transact runs fn in a transaction, which it rolls back if the action is a lookup. Requests
// share transactions, so fn may return an error only before it has changed anything.
func (f file) transact(ctx context.Context, action decide.Action, fn func(*store.Tx) error) error {
	transact := f.commits.Update
	if action == decide.Lookup {
		transact = f.commits.View
	}
	var refusal error
	err := transact(func(tx *store.Tx) {
		// A caller who has cancelled will retry, and must not find its own records to be duplicates.
		refusal = ctx.Err()
		if refusal == nil {
			refusal = fn(tx)
		}
	})
	return cmp.Or(err, refusal)
}
