// Package store is the engine's state file: a set of keys that expire, in one bbolt
// database. It knows nothing of records or rules.
//
// It is not meant for use outside this module, and is public only because an earlier release
// made it so. To deduplicate records from Go, use package engine.
//
// Keys are hashes, so storing each as a bbolt key would rewrite a random page for each.
// The store is therefore a log-structured merge tree on top of bbolt. A commit appends its
// entries to a journal, and adds them to a table in memory. Background compaction flushes a
// full table to sorted, immutable runs. The runs form a tree by key prefix: a node that has
// enough of them merges the oldest and splits the result among its children, so no
// transaction is larger than a few runs. A look-up goes from the newest entries to the oldest,
// and stops at the first match.
//
// A caller can store three more things beside the keys:
//
//   - logs: queues of numbered values, such as the outbox. See [Log].
//   - the note: a small value of metadata, such as counters. See [Tx.Note].
//   - the label: a small value that is checked and set when the file is opened. See [Options].
//
// Keys, logs and the note change together, in one commit.
// docs/architecture.md describes the file's format.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"metering.dev/dedup/engine/internal/testhook"
	"metering.dev/dedup/engine/store/internal/boltpage"
)

// Key is a fingerprint. Keys must be uniformly distributed, as hashes are.
type Key = [16]byte

// Entry is what is stored for a key. Its times have a precision of one microsecond.
type Entry struct {
	FirstSeen time.Time
	// Expires is the first instant at which the key is no longer remembered.
	Expires time.Time
	// Ref is for the caller's own use, such as the number of a value in a log. Zero takes no space.
	Ref uint64
	// Tag lets the caller say what kind of Ref it is. It takes no space while neighbouring entries have the
	// same one. Storing one other than zero upgrades the file's format.
	Tag uint16
}

// The reasons for which a store cannot be used. In each case the file is left as it is.
var (
	ErrLocked      = errors.New("the state file is locked by another process")
	ErrDamaged     = boltpage.ErrDamaged
	ErrNewerFormat = boltpage.ErrNewerFormat
	ErrClosed      = errors.New("the store is closed")
)

// Options adjust a store. The zero value is right for production.
type Options struct {
	// MustExist makes [Open] fail, rather than create a file that is not there.
	MustExist bool
	// Shrink makes [Open] rewrite a file that is mostly free space, if that is quick and the disk has space for the copy.
	Shrink bool
	// Relabel is called by [Open] with the file's label and metadata (see [Tx.Note]), which are nil
	// for a new file. It returns the label to store. If it returns an error, Open fails.
	Relabel func(label, note []byte) ([]byte, error)
	// Loaded is called before Relabel, with what the file shows about time.
	Loaded func(Times)
	// Retention says how long the values of each log are kept. Logs that it omits are never trimmed by age.
	Retention map[Log]time.Duration
	// TableEntries, if set, lowers how many entries gather in memory before they are flushed to disk.
	TableEntries int
	// Now is the clock that decides when expired data is deleted. The default is [time.Now].
	Now func() time.Time
	// Log receives failures of background work. The default discards them.
	Log *slog.Logger

	// hooks is set only by tests.
	hooks *testhook.Store
}

// sizes are the thresholds of the structure.
type sizes = testhook.Sizes

// Two blocks, each under a key of 4 bytes, fill a page.
var defaultSizes = sizes{Table: 1 << 18, Run: 1 << 16, MergeAt: fanOut, Block: boltpage.HalfPage - 4, MinFree: 8 << 20}

// limitTable lowers the size of runs along with the table's, since a merge holds several runs in memory.
func limitTable(s sizes, table int) sizes {
	if table > 0 && table < s.Table {
		s.Table, s.Run = table, max(1, table/(s.Table/s.Run))
	}
	return s
}

// Store is a set of keys with expiry. It is safe for concurrent use.
type Store struct {
	sizes     sizes
	hooks     *testhook.Store
	retention map[Log]time.Duration
	log       *slog.Logger
	// scratchDir is set for a store whose contents end with the process.
	scratchDir string
	// failure, once set, is returned by every call.
	failure atomic.Pointer[error]

	queue queue

	// mu is held for each write to the file, and guards the fields up to compacting. Changing
	// frozen, root or file also takes compacting, so either lock is enough to read those.
	mu       sync.Mutex
	clock    reclaimClock
	format   uint64
	head     head
	metadata []byte
	pins     pins
	// touched uses what Prefetch has read of the tables, so that the compiler does not remove the reads.
	touched uint32
	// mayHaveUnpinned is set while data that was kept for a finished snapshot may still need freeing.
	mayHaveUnpinned bool

	// active takes new entries. frozen is a full table that waits to be flushed, or nil.
	active *table
	frozen *table
	root   node
	inRuns runTotals
	file   *file

	// compacting is held for each step of compaction, and guards the next three fields.
	compacting sync.Mutex
	// trimmedTo is the last horizon at which no log had anything to trim.
	trimmedTo int64
	// nextTable becomes the active table when that is frozen.
	nextTable *table
	sorter    sorter

	wake    chan struct{}
	stop    chan struct{}
	stopped sync.WaitGroup
	closing sync.Once
}

func newStore(options Options) *Store {
	hooks := cmp.Or(options.hooks, &testhook.DefaultStore)
	sizes := limitTable(cmp.Or(hooks.Sizes, defaultSizes), options.TableEntries)
	return &Store{
		sizes:     sizes,
		hooks:     hooks,
		format:    firstFormat,
		retention: options.Retention,
		log:       cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		clock:     newReclaimClock(options.Now, hooks.Uptime),
		active:    newTable(sizes.Table),
		nextTable: newTable(sizes.Table),
		wake:      make(chan struct{}, 1),
		stop:      make(chan struct{}),
	}
}

// Open opens the store in the file at path, and creates the file if there is none.
func Open(path string, options Options) (*Store, error) {
	s := newStore(options)
	if err := s.open(path, options); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if options.Shrink && s.file.isMostlyFree() {
		return s.openShrunk(path, options)
	}
	if !s.hooks.ManualCompaction {
		s.stopped.Go(s.compactInBackground)
	}
	return s, nil
}

// Scratch returns an empty, temporary store, which never syncs and never deletes expired entries. It creates
// a file in dir only if it outgrows memory, and leaves none behind. See [Options] for tableEntries.
func Scratch(dir string, tableEntries int) *Store {
	return scratch(dir, Options{TableEntries: tableEntries})
}

// firstScratchTable is how many times larger than the others a scratch store's first table is. Until it has a file,
// the store needs no memory for sorting, for the index or for the file's pages, and most batches end before then.
const firstScratchTable = 8

func scratch(dir string, options Options) *Store {
	s := newStore(options)
	s.scratchDir, s.active = cmp.Or(dir, "."), newTable(firstScratchTable*s.sizes.Table)
	if !s.hooks.ManualCompaction {
		s.stopped.Go(s.compactInBackground)
	}
	return s
}

func (s *Store) durable() bool { return s.scratchDir == "" }

// Err returns the reason for which the store has stopped working, or nil. A temporary
// failure, such as a full disk, does not stop the store.
func (s *Store) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// failed returns err, and stops the store if err is permanent.
func (s *Store) failed(err error) error {
	if errors.Is(err, ErrDamaged) || errors.Is(err, errOutcomeUnknown) || errors.Is(err, errBug) {
		s.failure.CompareAndSwap(nil, &err)
	}
	return err
}

// write changes the file in one transaction, and the head with it. The caller holds
// mu, and change may be called more than once.
func (s *Store) write(kind writeKind, reserve int64, change func(tx *bolt.Tx, next *head) error) error {
	if err := s.Err(); err != nil {
		return err
	}
	if s.file == nil {
		file, err := openScratchFile(s.scratchDir)
		if err != nil {
			return err
		}
		s.file = file
	}
	// Data that a snapshot needs is not freed, so this write might use up the reserve and free nothing.
	if kind == freeingWrite && len(s.pins) > 0 {
		kind = normalWrite
	}
	var next head
	err := s.file.update(kind, reserve, func(tx *bolt.Tx) error {
		next = s.head
		next.Reserve, next.Clock = reserve, s.clock.read()
		if err := change(tx, &next); err != nil {
			return err
		}
		return next.put(tx)
	})
	if err == nil {
		s.head = next
	}
	return s.failed(err)
}

// Close waits for the commit in progress and releases the file.
func (s *Store) Close() (err error) {
	s.closing.Do(func() {
		close(s.stop)
		s.stopped.Wait()
		s.compacting.Lock()
		defer s.compacting.Unlock()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.failure.Store(&ErrClosed)
		s.dropRuns()
		if s.file != nil {
			err = s.file.close()
		}
	})
	return err
}
