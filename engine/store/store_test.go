package store

import (
	"crypto/sha256"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/internal/seeded"
	"metering.dev/dedup/engine/internal/testhook"
	"metering.dev/dedup/engine/store/internal/boltpage"
)

var long = flag.Bool("long", false, "run each test at its full length")

// length chooses by the flag -long.
func length(short, full int) int {
	if *long {
		return full
	}
	return short
}

func TestMain(m *testing.M) {
	flag.Parse()
	checksGiven := false
	flag.Visit(func(f *flag.Flag) { checksGiven = checksGiven || f.Name == "rapid.checks" })
	if !checksGiven {
		if err := flag.Set("rapid.checks", strconv.Itoa(length(20, 300))); err != nil {
			panic(err)
		}
	}
	seeded.Main(m)
}

const (
	day      = 24 * time.Hour
	pageSize = boltpage.Size
)

var (
	start = time.Date(2026, 5, 18, 9, 0, 0, 0, time.UTC)
	small = sizes{Table: 200, Run: 100, MergeAt: 3, Block: 300, MinFree: 16 << 10}
)

func keyOf(n int) Key {
	hash := sha256.Sum256(uint64Key(uint64(n)))
	return Key(hash[:])
}

// failer is what testing.TB and rapid.T have in common.
type failer interface {
	Helper()
	Fatal(args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a store on a fake clock, whose compaction the test drives.
type fixture struct {
	*Store
	t      failer
	path   string
	now    time.Time
	uptime time.Duration
	// injectError, if set, may fail the I/O of the store.
	injectError func(testhook.Op) error
}

func newFixture(t failer, dir string, sizes sizes) *fixture {
	f := &fixture{t: t, path: filepath.Join(dir, "state.db"), now: start}
	f.open(sizes)
	return f
}

func testFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t, t.TempDir(), small)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

func (f *fixture) options(sizes sizes) Options {
	return Options{Now: func() time.Time { return f.now }, hooks: &testhook.Store{
		Sizes:            sizes,
		Uptime:           func() time.Duration { return f.uptime },
		ManualCompaction: true,
		InjectError: func(op testhook.Op) error {
			if f.injectError == nil {
				return nil
			}
			return f.injectError(op)
		},
	}}
}

func (f *fixture) open(sizes sizes) {
	s, err := Open(f.path, f.options(sizes))
	must(f.t, err)
	f.Store = s
}

func (f *fixture) reopen(sizes sizes) {
	must(f.t, f.Close())
	f.uptime = 0
	f.open(sizes)
}

func (f *fixture) pass(d time.Duration) { f.now, f.uptime = f.now.Add(d), f.uptime+d }

func (f *fixture) compactFully() {
	for worked := true; worked; {
		var err error
		worked, err = f.step()
		must(f.t, err)
	}
}

// fill stores the keys from one number up to another, 50 a commit.
func (f *fixture) fill(from, to int, lifetime time.Duration) { f.store(from, to, 50, lifetime) }

// load is fill for a day, with a whole table in each commit.
func (f *fixture) load(from, to int) { f.store(from, to, f.sizes.Table, day) }

func (f *fixture) store(from, to, perCommit int, lifetime time.Duration) {
	for ; from < to; from += perCommit {
		must(f.t, f.Update(func(tx *Tx) {
			for n := from; n < min(from+perCommit, to); n++ {
				tx.Put(keyOf(n), Entry{FirstSeen: f.now, Expires: f.now.Add(lifetime)})
			}
		}))
		f.compactFully()
	}
}

func count(s *Store, from, to int, now time.Time) (found int, err error) {
	err = s.Update(func(tx *Tx) {
		for n := from; n < to; n++ {
			if _, ok := tx.Get(keyOf(n), now); ok {
				found++
			}
		}
	})
	return found, err
}

func (f *fixture) wantCount(from, to, want int) {
	f.t.Helper()
	got, err := count(f.Store, from, to, f.now)
	must(f.t, err)
	if got != want {
		f.t.Fatal("found", got, "of the keys from", from, "to", to, "want", want)
	}
}

func (f *fixture) pages() (n int64) {
	must(f.t, f.file.view(func(tx *bolt.Tx) error { n = tx.Size() / pageSize; return nil }))
	return n
}

func TestExpiryIsHalfOpen(t *testing.T) {
	f := testFixture(t)
	f.fill(0, 1000, day)
	f.pass(day - time.Microsecond)
	f.wantCount(0, 1000, 1000)
	f.pass(time.Microsecond)
	f.wantCount(0, 1000, 0)
}

func TestAShortLivedEntryKeepsShadowingALongLivedOne(t *testing.T) {
	f := testFixture(t)
	f.fill(0, 2000, 30*day)
	must(t, f.Update(func(tx *Tx) {
		for n := range 200 {
			tx.Forget(keyOf(n))
		}
	}))
	f.fill(100, 400, time.Minute)
	f.pass(2 * day)
	f.compactFully()
	f.reopen(small)
	f.wantCount(0, 400, 0)
	f.wantCount(400, 2000, 1600)
}

func TestTheFileStopsGrowing(t *testing.T) {
	const perDay = 400
	window := length(2, 5)
	for name, resent := range map[string]int{"new keys": 0, "keys that are reset": perDay / 2} {
		t.Run(name, func(t *testing.T) {
			f := testFixture(t)
			var warm int64
			for d := range 6 * window {
				f.fill(d*perDay-resent, (d+1)*perDay, time.Duration(window)*day)
				f.pass(day)
				if d == 3*window {
					warm = f.pages()
				}
			}
			if got := f.pages(); got > warm*11/10 {
				t.Errorf("the file grew from %d pages after three windows to %d after six", warm, got)
			}
		})
	}
}

func TestExpiredRunsAreFreedOnlyAsTheirPagesAreNeeded(t *testing.T) {
	const keys = 40_000
	thresholds := sizes{Table: 2000, Run: 1000, MergeAt: 4, Block: 2020, MinFree: 32 << 10}
	f := newFixture(t, t.TempDir(), thresholds)
	defer func() { must(t, f.Close()) }()
	f.store(0, keys, 500, day)
	full := f.pages()
	f.pass(2 * day)
	f.compactFully()
	f.reopen(thresholds)
	stats := f.stats()
	if freelistBytes := f.file.freelistBytes(); freelistBytes > full*pageSize/4 || stats.FreeBytes < stats.FileBytes*8/10 || stats.Entries > 0 || stats.IndexBytes > 0 {
		t.Errorf("of %d pages, %d are on the freelist: %+v", full, freelistBytes/pageSize, stats)
	}
	f.store(keys, 2*keys, 500, day)
	if got := f.pages(); got > full*11/10 {
		t.Errorf("the file grew from %d pages to %d", full, got)
	}
}

func TestAClockThatJumpsAheadReclaimsNothing(t *testing.T) {
	for name, restart := range map[string]bool{"while running": false, "while shut down": true} {
		t.Run(name, func(t *testing.T) {
			f := testFixture(t)
			f.fill(0, 1000, day)
			f.now = f.now.Add(365 * day)
			if restart {
				f.reopen(small)
			}
			f.compactFully()
			f.pass(settleTime - time.Second)
			f.fill(1000, 2000, day)
			f.now = f.now.Add(-365 * day)
			f.wantCount(0, 1000, 1000)
		})
	}
}

func TestAClockThatStaysAheadIsTrusted(t *testing.T) {
	f := testFixture(t)
	f.fill(0, 1000, day)
	f.now = f.now.Add(365 * day)
	f.compactFully()
	f.pass(settleTime)
	f.compactFully()
	if f.head.Runs != 0 {
		t.Errorf("%d expired runs are left", f.head.Runs)
	}
}

func TestAClockSetBackWithinTheGraceFindsItsKeys(t *testing.T) {
	f := testFixture(t)
	f.fill(0, 1000, day)
	f.pass(day + reclaimGrace - time.Second)
	f.compactFully()
	f.now = f.now.Add(-reclaimGrace)
	f.wantCount(0, 1000, 1000)
}

func TestAnIdleStoreReclaimsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := Open(filepath.Join(t.TempDir(), "state.db"), Options{hooks: &testhook.Store{Sizes: small}})
		must(t, err)
		defer s.Close()
		runs := func() uint64 {
			synctest.Wait()
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.head.Runs
		}
		must(t, s.Update(func(tx *Tx) {
			for n := range small.Table {
				tx.Put(keyOf(n), Entry{FirstSeen: time.Now(), Expires: time.Now().Add(time.Minute)})
			}
		}))
		if runs() == 0 {
			t.Fatal("a full table was not flushed")
		}
		time.Sleep(time.Minute + reclaimGrace + compactionInterval) // On the bubble's fake clock.
		if got := runs(); got != 0 {
			t.Errorf("%d expired runs are left", got)
		}
	})
}

func TestLogsAreReclaimedByAge(t *testing.T) {
	f := testFixture(t)
	f.retention = map[Log]time.Duration{1: day}
	// The first value is from a clock that was far ahead.
	for _, at := range []time.Duration{365 * day, 0, 0, 0, time.Hour, time.Hour} {
		must(t, f.Update(func(tx *Tx) {
			tx.Append(1, Value{At: start.Add(at)})
			tx.Append(2, Value{At: start.Add(at)})
		}))
	}
	f.pass(day + reclaimGrace - time.Minute)
	for _, want := range []uint64{0, 4} {
		f.compactFully()
		if got := f.head.Logs; got[1].Start != want || got[2].Start != 0 {
			t.Errorf("at %v the logs start at %d and %d, want %d and 0", f.now, got[1].Start, got[2].Start, want)
		}
		f.pass(time.Minute)
	}
}

func TestAClockThatWasBehindExpiresNoEarlierValue(t *testing.T) {
	f := testFixture(t)
	f.retention = map[Log]time.Duration{1: day}
	for _, at := range []time.Duration{0, -2 * day, -2 * day, -2 * day} {
		must(t, f.Update(func(tx *Tx) { tx.Append(1, Value{At: start.Add(at)}) }))
	}
	for _, want := range []uint64{0, 4} {
		f.pass(20 * time.Hour)
		f.compactFully()
		if f.head.Logs[1].Start != want {
			t.Errorf("at %v the log starts at %d, want %d", f.now, f.head.Logs[1].Start, want)
		}
	}
}

func TestOneOfConcurrentWritersWins(t *testing.T) {
	const writers, keys = 8, 3000
	s, err := Open(filepath.Join(t.TempDir(), "state.db"), Options{hooks: &testhook.Store{Sizes: small}, Now: func() time.Time { return start }})
	must(t, err)
	defer s.Close()
	var wins [keys]atomic.Int32
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for from := 0; from < keys; from += 20 {
				err := s.Update(func(tx *Tx) {
					for i := from; i < from+20; i++ {
						n := (i + w%2*keys/2) % keys
						if _, seen := tx.Get(keyOf(n), start); !seen {
							tx.Put(keyOf(n), Entry{FirstSeen: start, Expires: start.Add(day)})
							wins[n].Add(1)
						}
					}
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	for n := range wins {
		if got := wins[n].Load(); got != 1 {
			t.Fatalf("key %d was won %d times", n, got)
		}
	}
}

func TestWaitingUpdatesShareACommit(t *testing.T) {
	const updates = 10
	f := testFixture(t)
	f.mu.Lock()
	var wg sync.WaitGroup
	for n := range updates {
		wg.Go(func() {
			if err := f.Update(func(tx *Tx) { tx.Put(keyOf(n), Entry{FirstSeen: start, Expires: start.Add(day)}) }); err != nil {
				t.Error(err)
			}
		})
	}
	for joined := 0; joined < updates; {
		f.queue.mu.Lock()
		if f.queue.waiting != nil {
			joined = len(f.queue.waiting.updates)
		}
		f.queue.mu.Unlock()
	}
	f.mu.Unlock()
	wg.Wait()
	f.wantCount(0, updates, updates)
	if f.head.Logs[journal].End != 1 {
		t.Errorf("%d updates took %d commits, want 1", updates, f.head.Logs[journal].End)
	}
}

func TestUpdatesShareCommitsOnOneProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const updates = 64
	f := testFixture(t)
	f.file.db.NoSync = true // The runtime may give the processor to others during a sync, but only by chance.
	var wg sync.WaitGroup
	for n := range updates {
		wg.Go(func() {
			if err := f.Update(func(tx *Tx) { tx.Put(keyOf(n), Entry{FirstSeen: start, Expires: start.Add(day)}) }); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if commits := f.head.Logs[journal].End; commits > updates/2 {
		t.Errorf("%d updates took %d commits", updates, commits)
	}
}

func TestScratchTouchesDiskOnlyWhenFullAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	f := &fixture{t: t, now: start}
	f.Store = scratch(dir, f.options(small))
	defer f.Close()
	fits := firstScratchTable*small.Table - 1
	f.fill(0, fits, day)
	if f.file != nil || f.stats().Entries != int64(fits) {
		t.Errorf("a store that fits in memory has %+v", f.stats())
	}
	f.fill(0, 5000, day)
	f.pass(10 * day)
	f.compactFully()
	f.now = start
	f.wantCount(0, 6000, 5000)
	if names, err := os.ReadDir(dir); f.file == nil || len(names) > 0 || err != nil {
		t.Errorf("want an open file with no name; the folder holds %v (%v)", names, err)
	}
}

func TestAScratchStoreFindsEachKeysNewestEntryAtEveryStepOfItsFirstFlush(t *testing.T) {
	f := &fixture{t: t, now: start}
	f.Store = scratch(t.TempDir(), f.options(small))
	defer f.Close()
	// Each key is written several times, in parts of the table that are flushed in different steps.
	const keys = 300
	items := firstScratchTable * small.Table
	must(t, f.Update(func(tx *Tx) {
		for n := range items {
			tx.Put(keyOf(n%keys), Entry{FirstSeen: start, Expires: start.Add(day), Ref: uint64(n)})
		}
	}))
	steps := 0
	for worked := true; worked; steps++ {
		var err error
		worked, err = f.step()
		must(t, err)
		must(t, f.View(func(tx *Tx) {
			for n := items - keys; n < items; n++ {
				if entry, _ := tx.Get(keyOf(n%keys), start); entry.Ref != uint64(n) {
					t.Errorf("after step %d, write %d is hidden by write %d", steps, n, entry.Ref)
				}
			}
		}))
	}
	if steps < firstScratchTable || f.frozen != nil || f.nextTable.limit != small.Table {
		t.Errorf("after %d steps, the large table is still in use", steps)
	}
}

type countedNote struct {
	text    string
	encoded *int
}

func (n countedNote) MarshalBinary() ([]byte, error) {
	*n.encoded++
	if n.text == "" {
		return nil, errors.ErrUnsupported
	}
	return []byte(n.text), nil
}

func TestOnlyTheLastDraftOfTheNoteIsEncodedAndCommitted(t *testing.T) {
	f, encoded := testFixture(t), 0
	draft := func(text string) func(*Tx) {
		return func(tx *Tx) { tx.SetDraftNote(countedNote{text, &encoded}) }
	}
	must(t, f.commit(normalWrite, draft("first"), draft("last")))
	if encoded != 1 {
		t.Errorf("%d drafts were encoded", encoded)
	}
	must(t, f.View(draft("viewed")))
	if err := f.Update(draft("")); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a draft that cannot be encoded gives %v", err)
	}
	f.reopen(small)
	must(t, f.View(func(tx *Tx) {
		stored := string(tx.Note())
		draft("read back")(tx)
		if read := string(tx.Note()); stored != "last" || read != "read back" || tx.DraftNote() != nil {
			t.Errorf("the note is %q, and after a draft %q", stored, read)
		}
	}))
}

func TestTheProcessCountsTheIndexesOfItsOpenStores(t *testing.T) {
	before := memory.Index.Bytes()
	f := testFixture(t)
	want := func(when string, bytes int64) {
		t.Helper()
		if got := memory.Index.Bytes() - before; got != bytes {
			t.Errorf("%s, the count is %d, want %d", when, got, bytes)
		}
	}
	f.fill(0, 3000, day)
	var sum int64
	for n := range f.root.all() {
		for _, r := range n.runs {
			sum += r.indexBytes()
		}
	}
	want("after merges", max(1, sum))
	f.reopen(small)
	want("after a start", f.stats().IndexBytes)
	must(t, f.Close())
	_, err := Open(f.path, Options{Relabel: func(_, _ []byte) ([]byte, error) { return nil, errors.ErrUnsupported }})
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Fatal(err)
	}
	want("after a refused start", 0)
}

func TestAClosedStoreRefuses(t *testing.T) {
	f := testFixture(t)
	must(t, f.Close())
	if _, err := count(f.Store, 0, 1, start); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v, want %v", err, ErrClosed)
	}
}

func TestTheFilterHasFewFalsePositives(t *testing.T) {
	const keys = 100_000
	f := newFilter(keys)
	for n := range keys {
		f.add(keyOf(n), 0)
	}
	passed := 0
	for n := range 2 * keys {
		probe := probeOf(keyOf(n))
		switch held := f.line(keyOf(n), 0).mayHold(&probe); {
		case n < keys && !held:
			t.Fatalf("key %d is lost", n)
		case n >= keys && held:
			passed++
		}
	}
	if passed > keys/600 {
		t.Errorf("%d of %d absent keys passed", passed, keys)
	}
}
