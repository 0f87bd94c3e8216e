package store

import (
	"bytes"
	"errors"
	"os"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// closedFixture returns a closed store with runs and a journal, and its file's bytes.
func closedFixture(t *testing.T) (*fixture, []byte) {
	t.Helper()
	f := testFixture(t)
	f.fill(0, 1100, day)
	size := f.pages() * pageSize
	must(t, f.Close())
	data, err := os.ReadFile(f.path)
	must(t, err)
	return f, data[:size]
}

func wantRefusedUntouched(t *testing.T, path string, options Options, want error) {
	t.Helper()
	before, err := os.ReadFile(path)
	must(t, err)
	if _, err := Open(path, options); !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
		t.Errorf("the file was changed (%v)", err)
	}
}

func flipped(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 0xff
	return data
}

func TestADamagedFileIsRefusedUntouched(t *testing.T) {
	f, sound := closedFixture(t)
	for name, data := range map[string][]byte{
		"empty":                  {},
		"text":                   bytes.Repeat([]byte("not a database\n"), 1000),
		"cut off":                sound[:len(sound)/2],
		"first meta page":        flipped(sound, 64),
		"second meta page":       flipped(sound, pageSize+64),
		"zeroed past meta pages": append(bytes.Clone(sound[:2*pageSize]), make([]byte, len(sound))...),
	} {
		t.Run(name, func(t *testing.T) {
			must(t, os.WriteFile(f.path, data, 0o600))
			wantRefusedUntouched(t, f.path, Options{}, ErrDamaged)
		})
	}
}

func TestLostValuesAndOtherFormatsAreRefusedUntouched(t *testing.T) {
	f, sound := closedFixture(t)
	first := func(b *bolt.Bucket) []byte {
		name, _ := b.Cursor().First()
		return name
	}
	for name, test := range map[string]struct {
		change func(*bolt.Tx) error
		want   error
	}{
		"a newer format":     {func(tx *bolt.Tx) error { return putVersion(tx, formatVersion+1) }, ErrNewerFormat},
		"another program's":  {func(tx *bolt.Tx) error { return tx.DeleteBucket(metaBucket) }, ErrDamaged},
		"a lost head":        {func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Delete(headKey) }, ErrDamaged},
		"a lost label":       {func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Delete(labelKey) }, ErrDamaged},
		"a lost run":         {func(tx *bolt.Tx) error { return tx.Bucket(runsBucket).DeleteBucket(first(tx.Bucket(runsBucket))) }, ErrDamaged},
		"a lost last commit": {func(tx *bolt.Tx) error { return tx.Bucket(journalBucket).Delete(uint64Key(f.head.JournalEnd - 1)) }, ErrDamaged},
		"a commit in another's place": {func(tx *bolt.Tx) error {
			journal := tx.Bucket(journalBucket)
			return journal.Put(uint64Key(f.head.JournalEnd-1), bytes.Clone(journal.Get(first(journal))))
		}, ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			must(t, os.WriteFile(f.path, sound, 0o600))
			db, err := bolt.Open(f.path, 0o600, nil)
			must(t, err)
			must(t, errors.Join(db.Update(test.change), db.Close()))
			wantRefusedUntouched(t, f.path, Options{}, test.want)
		})
	}
}

func TestALockedFileIsRefusedUntouched(t *testing.T) {
	wantRefusedUntouched(t, testFixture(t).path, Options{}, ErrLocked)
}

func TestARefusedLabelLeavesTheFileUntouched(t *testing.T) {
	f, _ := closedFixture(t)
	refusal := errors.New("refused")
	wantRefusedUntouched(t, f.path, Options{Relabel: func([]byte) ([]byte, error) { return nil, refusal }}, refusal)
}

func TestADamagedBlockStopsTheStore(t *testing.T) {
	f, sound := closedFixture(t)
	key := keyOf(0)
	other := key
	other[15] ^= 1
	// The key is in a block alone, not in an index as a fence, so the file opens.
	must(t, os.WriteFile(f.path, bytes.ReplaceAll(sound, key[:], other[:]), 0o600))
	f.open(small)
	if _, err := count(f.Store, 0, 1, start); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v, want %v", err, ErrDamaged)
	}
	if err := f.Update(func(tx *Tx) { tx.Put(keyOf(-1), Entry{}) }); !errors.Is(err, ErrDamaged) {
		t.Errorf("a later write got %v, want %v", err, ErrDamaged)
	}
}
