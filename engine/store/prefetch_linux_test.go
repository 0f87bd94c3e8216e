package store

import (
	"bytes"
	"errors"
	"iter"
	"os"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// mixedKeys returns keys of which a third are among the first that were stored, and some come twice.
func mixedKeys(count, stored int) []Key {
	keys := make([]Key, count)
	for i := range keys {
		keys[i] = keyOf(i * 7 % (3 * stored) / 2 * 2)
	}
	return keys
}

func TestPrefetchChangesNoResultWhateverIsCached(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(maxSearches))
	const stored = 3000
	f := testFixture(t)
	f.fill(0, stored, day)
	f.pass(day / 2)
	f.fill(stored/3, stored/2, day)
	for _, count := range []int{1, 2, memoryBatch + 1, 2*minShare - 1, 2 * minShare, 3*minShare + 1, maxSearches*maxShare + 1, 9000} {
		keys := mixedKeys(count, stored)
		entries := func(tx *Tx, all iter.Seq2[int, Key]) (got []Entry) {
			for i, key := range all {
				entry, _ := tx.Get(key, start)
				got = append(got, entry)
				tx.Put(key, Entry{FirstSeen: start, Expires: start.Add(day), Ref: uint64(i)})
			}
			return got
		}
		var want []Entry
		must(t, f.View(func(tx *Tx) { want = entries(tx, slices.All(keys)) }))
		must(t, unix.Fadvise(int(f.file.handle.Fd()), 0, 0, unix.FADV_DONTNEED))
		for _, cache := range []string{"cold", "warm"} {
			must(t, f.View(func(tx *Tx) {
				if !slices.Equal(entries(tx, tx.Prefetch(keys)), want) {
					t.Errorf("%d keys get other entries from a %s cache", count, cache)
				}
			}))
		}
	}
}

func TestDamageThatAnyGoroutineOfPrefetchMeetsFailsTheTransaction(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(maxSearches))
	const count = maxSearches * minShare
	for _, at := range []int{0, count - 1} {
		f := testFixture(t)
		f.fill(0, 3000, day)
		damaged := keyOf(5)
		data, err := os.ReadFile(f.path)
		must(t, err)
		// Freed pages may have copies of the key too.
		for offset := range len(data) - keySize {
			if bytes.HasPrefix(data[offset:], damaged[:]) {
				_, err := f.file.handle.WriteAt([]byte{^damaged[keySize-1]}, int64(offset+keySize-1))
				must(t, err)
			}
		}
		keys := make([]Key, count)
		for i := range keys {
			keys[i] = keyOf(-1 - i)
		}
		keys[at] = damaged
		err = f.Update(func(tx *Tx) {
			for _, key := range tx.Prefetch(keys) {
				tx.Get(key, start)
			}
		})
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("with the key at %d: got %v, want %v", at, err, ErrDamaged)
		}
	}
}
