// Package engine judges usage records against a rule and a store. Within a window,
// the first record to arrive for a key is accepted, and later ones are duplicates.
//
// Make a [Rule] with package manifest, open a [Meter] with [Open] or [OpenBatch],
// cut the input into records with package record, and give them to [Meter.Judge].
package engine

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

const (
	defaultErrorRetention = 7 * 24 * time.Hour
	// maxLogSize is the default bound of the outbox and of each kind of error entry.
	maxLogSize = 256 << 20
)

// Options adjust a meter. The zero value is fit for production.
type Options struct {
	// HadState tells that the meter has served under the rule's epoch before. [Open] then
	// creates nothing, and fails with [ErrStateLost] if there is no state.
	HadState bool
	// Outbox makes a streaming meter keep the records of its output until
	// [Meter.Deliver] has handed them on.
	Outbox bool
	// OutboxSize is the size in bytes at which the outbox is full. The default is an
	// eighth of the volume, and at most 256 MiB.
	OutboxSize int64
	// ErrorRetention is how long error entries are kept. The default is 7 days.
	ErrorRetention time.Duration
	// ErrorSize bounds, each by itself, the entries of duplicates, of invalid records
	// and of refused deliveries. The default is a sixteenth of the volume, and at most 256 MiB.
	ErrorSize int64
	// MemoryLimit is the process's, in bytes. Below 512 MiB, fewer new keys are kept in memory.
	MemoryLimit int64
	// Now is the processing-time clock. The default is [time.Now].
	Now func() time.Time
	// Log receives warnings, and never a record's contents. The default discards them.
	Log *slog.Logger
}

// Meter judges records by one rule. It is safe for concurrent use.
type Meter struct {
	rule    Rule
	options Options
	store   *store.Store
	// dir is empty for a batch.
	dir     string
	readers sync.Pool

	// enqueued wakes the deliverer.
	enqueued         chan struct{}
	deliveryFailures atomic.Int64

	duplicateEvictions, invalidEvictions evictionLog
}

func newMeter(dir string, rule Rule, options Options) *Meter {
	if options.Now == nil {
		options.Now = time.Now
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &Meter{rule: rule, options: options, dir: dir, enqueued: make(chan struct{}, 1)}
}

// Open returns a streaming meter, whose state lasts in the folder dir. It fails with
// [ErrRuleChanged] if the state holds keys of another kind under the same epoch, and
// with [ErrNoOutput] if it holds undelivered records and the options have no outbox.
func Open(dir string, rule Rule, options Options) (*Meter, error) {
	return open(dir, rule, options, store.Options{TableEntries: memory.For(options.MemoryLimit).TableShare(1), Shrink: true})
}

// open completes the store's options, which say only how it uses memory and space.
func open(dir string, rule Rule, options Options, storage store.Options) (*Meter, error) {
	if rule.ArrivalTime != nil {
		return nil, errors.New("only a batch can replay arrival times")
	}
	if !options.HadState {
		if err := durable.MkdirAll(dir, 0o750); err != nil {
			return nil, err
		}
	}
	volume, _ := volumeSpace(dir)
	options.OutboxSize = cmp.Or(options.OutboxSize, min(volume/8, maxLogSize), maxLogSize)
	options.ErrorSize = cmp.Or(options.ErrorSize, min(volume/16, maxLogSize), maxLogSize)
	options.ErrorRetention = cmp.Or(options.ErrorRetention, defaultErrorRetention)
	storage.Retention = map[store.Log]time.Duration{receiptLog: receiptLifetime}
	for _, log := range errorLogs {
		storage.Retention[log] = options.ErrorRetention
	}

	m := newMeter(filepath.Clean(dir), rule, options)
	storage.Now, storage.Log, storage.Relabel, storage.MustExist = m.options.Now, m.options.Log, m.takeOver, options.HadState
	var err error
	m.store, err = store.Open(filepath.Join(dir, stateFile), storage)
	if options.HadState && errors.Is(err, fs.ErrNotExist) {
		return nil, m.stateLost()
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// takeOver admits the state and tidies its folder. It runs under the file's lock, and before
// the file is shrunk, which needs the room and would hide an interrupted restore's links to it.
func (m *Meter) takeOver(oldLabel, note []byte) ([]byte, error) {
	label, err := m.admit(oldLabel, note)
	if err != nil {
		return nil, err
	}
	if err := tidy(m.dir); err != nil {
		m.options.Log.Warn("what an interrupted restore left cannot be removed", "error", err)
	}
	return label, nil
}

// OpenBatch returns a meter whose state starts empty and ends with it. State that
// outgrows memory goes to [os.TempDir]. It serves only [Meter.Judge] and [Meter.Prepare].
func OpenBatch(rule Rule, options Options) *Meter {
	m := newMeter("", rule, Options{Now: options.Now, Log: options.Log})
	m.store = store.Scratch(os.TempDir(), memory.For(options.MemoryLimit).TableEntries)
	return m
}

func (m *Meter) batch() bool { return m.dir == "" }

// CheckHeader returns an error if a CSV header lacks a column that the rule reads,
// in which case every row under it would be malformed. A nil header passes.
func (m *Meter) CheckHeader(header *record.Header) error {
	r := m.reader()
	defer m.readers.Put(r)
	return r.Bind(header)
}

// Err returns the reason for which the meter has stopped working for good, or nil.
func (m *Meter) Err() error { return m.store.Err() }

// Close releases the meter's state.
func (m *Meter) Close() error { return m.store.Close() }

// CSVOptions returns the rule's settings for reading CSV.
func (m *Meter) CSVOptions() record.CSVOptions { return m.rule.CSV }
