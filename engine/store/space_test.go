//go:build unix

package store

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// ranApart runs the test in a process of its own, and reports false in that one. A limit on
// files would also stop the log that go test keeps of this one.
func ranApart(t *testing.T) bool {
	t.Helper()
	const variable = "STORE_TEST_APART"
	if os.Getenv(variable) != "" {
		return false
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(cmd.Environ(), variable+"=1")
	if output, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Errorf("%v:\n%s", err, output)
	}
	return true
}

// limitFiles makes the kernel refuse to let any file grow past size, until lift is called.
func limitFiles(t *testing.T, size uint64) (lift func()) {
	t.Helper()
	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: before.Max}))
	lift = func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
	t.Cleanup(lift)
	return lift
}

// exhaust commits ever smaller values until not even the smallest fits, and returns
// how many fitted. Each comes with a key.
func (f *fixture) exhaust(from int) (next int) {
	for size := 1 << 18; size > 100; {
		err := f.Update(func(tx *Tx) {
			tx.Forget(keyOf(-1))
			tx.Put(keyOf(from), Entry{FirstSeen: f.now, Expires: f.now.Add(day)})
			tx.Append(1, Value{At: f.now, Data: make([]byte, size)})
		})
		if errors.Is(err, ErrFull) {
			size /= 2
			continue
		}
		must(f.t, err)
		from++
	}
	return from
}

func TestAFullDiskRemembersNothingRefusedAndRecovers(t *testing.T) {
	if ranApart(t) {
		return
	}
	f := testFixture(t)
	f.fill(0, 100, day)
	lift := limitFiles(t, 3<<20)
	next := f.exhaust(100)
	if err := f.Update(func(tx *Tx) { tx.Forget(keyOf(0)); tx.Append(1, Value{Data: make([]byte, 1<<20)}) }); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v, want %v", err, ErrFull)
	}
	f.wantCount(0, next+1, next)

	lift()
	f.fill(next, 1000, day)
	f.reopen(small)
	f.wantCount(0, 2000, 1000)
}

func TestAFullDiskNeverWearsOutItsReserve(t *testing.T) {
	if ranApart(t) {
		return
	}
	f := newFixture(t, t.TempDir(), defaultSizes)
	defer f.Close()
	limitFiles(t, 3<<20)
	for next, round := 0, 0; round < 100; round++ {
		next = f.exhaust(next)
		must(t, f.Release(func(tx *Tx) { tx.SetNote([]byte("progress")) }))
	}
	must(t, f.Release(func(tx *Tx) { tx.Trim(1, tx.Span(1).End) }))
	must(t, f.Update(func(tx *Tx) { tx.Append(1, Value{Data: make([]byte, 1<<20)}) }))
}

func TestAFullDiskGivesASnapshotAndRecoversAfterIt(t *testing.T) {
	if ranApart(t) {
		return
	}
	f := sizedFixture(t, defaultSizes)
	limitFiles(t, 3<<20)
	next := f.exhaust(0)
	snapshot := f.beginSnapshot()
	// As refused deliveries do, these move values to another log. Under the snapshot that frees nothing.
	for err := error(nil); !errors.Is(err, ErrFull); {
		err = f.Release(func(tx *Tx) { tx.TrimFirst(1); tx.Append(2, Value{Data: make([]byte, 1000)}) })
	}
	restored := f.restore(snapshot, t.TempDir())
	defer restored.Close()
	if got := restored.stats().Entries; got != int64(next) {
		t.Errorf("the snapshot has %d of %d keys", got, next)
	}
	f.emptyLog(1)
	f.settle()
	f.appendValues(1, 1, 1<<20)
}

func TestAFullDiskStillReclaimsExpiredKeys(t *testing.T) {
	if ranApart(t) {
		return
	}
	for name, sizes := range map[string]sizes{
		"in the journal":          defaultSizes,
		"in runs":                 {table: 5000, run: 5000, pile: 4, block: 2020, spare: 8 << 20},
		"in runs that stay spent": {table: 5000, run: 5000, pile: 4, block: 2020},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, t.TempDir(), sizes)
			defer f.Close()
			limitFiles(t, 2<<20)
			next := 0
			fillUp := func() (stored int) {
				for ; ; stored, next = stored+1000, next+1000 {
					_, _ = f.step() // It too runs out of room.
					err := f.Update(func(tx *Tx) {
						for n := next; n < next+1000; n++ {
							tx.Put(keyOf(n), Entry{FirstSeen: f.now, Expires: f.now.Add(time.Hour)})
						}
						tx.Put(keyOf(-next), Entry{FirstSeen: f.now, Expires: f.now.Add(day)}) // As a receipt does.
					})
					if errors.Is(err, ErrFull) {
						return stored
					}
					must(t, err)
				}
			}
			first := fillUp()
			f.pass(time.Hour + graceWhenFull)
			f.settle()
			if second := fillUp(); first == 0 || second < first*8/10 {
				t.Errorf("%d keys fitted, and %d after they had expired", first, second)
			}
		})
	}
}
