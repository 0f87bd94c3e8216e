// Package testhook holds the settings with which tests lower the engine's thresholds,
// observe its compactions and make its I/O fail.
//
// The zero value of each setting is the production behaviour, and a released program has no
// code that sets one. The variables are set only by cmd/dedup/testmode.go, which is compiled
// under the build tag soak, and by the conformance suite.
// The store's own tests give each store a [Store] directly.
package testhook

import "time"

// These are set before main starts, and never again.
var (
	// DefaultStore applies to each store that is given no hooks of its own.
	DefaultStore Store
	// FirstBackoff replaces the wait after a first failed attempt. Later waits are multiples of it.
	FirstBackoff time.Duration
	// UnknownAfter replaces how long a delivery whose outcome is unknown may be refused.
	UnknownAfter time.Duration
	// LedgerCompactionWeight replaces the least weight of commits for which a ledger is compacted.
	LedgerCompactionWeight int64
	// BrokerProbeInterval replaces how often brokers are probed, and so how soon a slow one counts as hung.
	BrokerProbeInterval time.Duration
)

// Store changes how a store works.
type Store struct {
	// Sizes replaces all of the store's thresholds.
	Sizes Sizes
	// Uptime replaces the monotonic clock.
	Uptime func() time.Duration
	// ManualCompaction starts no background work, so that the test can run it a step at a time.
	ManualCompaction bool
	// NoSync commits without syncing, to show that a test of power loss can fail.
	NoSync bool
	// OnCompaction is called before and after each transaction that flushes or merges.
	OnCompaction func(Event)
	// InjectError is called before each [Op]. If it returns an error, the operation fails with it.
	InjectError func(Op) error
}

// Sizes are the thresholds of a store. A file written under one set opens under any other.
type Sizes struct {
	// Table is how many entries gather in memory before they are flushed to runs.
	Table int
	// Run is how many entries a merge may leave in one run before it splits them.
	Run int
	// MergeAt is how many runs a node gathers before it merges them.
	MergeAt int
	// Block is the most bytes in a block.
	Block int
	// MinFree is how many bytes of the file are kept free by deleting obsolete runs.
	MinFree int64
}

// Event is the start or end of a compaction's transaction.
type Event string

// The events.
const (
	FlushBegins    Event = "a flush begins"
	MergeBegins    Event = "a merge begins"
	CompactionEnds Event = "the compaction ends"
	// These two reach only the [DefaultStore], and the others may come between them.
	LedgerCompactionBegins Event = "a ledger compaction begins"
	LedgerCompactionEnds   Event = "the ledger compaction ends"
)

// Notify calls OnCompaction, if it is set.
func (s *Store) Notify(event Event) {
	if s.OnCompaction != nil {
		s.OnCompaction(event)
	}
}

// Op is I/O that the store does itself. The writes and syncs of a commit are bbolt's,
// which has no hook for them.
type Op struct {
	Kind OpKind
	Path string
	// End is the offset just after the last byte of a Write.
	End int64
}

// OpKind says what an [Op] does.
type OpKind int

// The kinds of operation.
const (
	Write OpKind = iota
	SyncFile
	SyncDir
)

// Do runs an operation, unless InjectError fails it.
func (s *Store) Do(op Op, run func() error) error {
	if s.InjectError != nil {
		if err := s.InjectError(op); err != nil {
			return err
		}
	}
	return run()
}
