package boltpage

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func TestReaderAgreesWithBbolt(t *testing.T) {
	for name, test := range map[string]struct{ values, size, depth int }{
		"one leaf":                {20, 100, 1},
		"two values in each leaf": {41, HalfPage - 4, 2},
		"many values in a leaf":   {1000, 50, 2},
		"leaves of several pages": {20, 3 * Size, 2},
		"two levels of branches":  {1000, HalfPage - 4, 3},
	} {
		t.Run(name, func(t *testing.T) {
			db := writtenByBolt(t, test.values, test.size)
			compareWithBolt(t, db, test.values, test.depth)

			var copied bytes.Buffer
			must(t, Write(func(int64) io.Writer { return &copied }, fillWith(test.values, test.size)))
			compareWithBolt(t, openBolt(t, tempFile(t, copied.Bytes())), test.values, test.depth)
		})
	}
}

func compareWithBolt(t *testing.T, db *bolt.DB, values, depth int) {
	t.Helper()
	data := contents(t, db)
	must(t, db.View(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(bucketName)
		if got := bucket.Stats().Depth; got != depth {
			t.Fatalf("the tree has %d levels, and the case is meant for %d", got, depth)
		}
		for _, mapped := range [][]byte{nil, data[:len(data)/2], data} {
			reader := Reader{File: openFile(t, db.Path()), Tx: tx, Mapped: mapped}
			index, err := reader.Index(bucket)
			must(t, err)
			// The key after the last has no value.
			for n := range values + 1 {
				got, err := reader.Get(index, uint32(n))
				if want := bucket.Get(keyOf(n)); err != nil || !bytes.Equal(got, want) || (got == nil) != (n == values) {
					t.Fatalf("with %d bytes mapped, value %d has %d bytes (%v), and through bbolt %d", len(mapped), n, len(got), err, len(want))
				}
			}
		}
		return nil
	}))
}

func indexOf(t *testing.T, db *bolt.DB, file *os.File, end uint32) (index Index, err error) {
	t.Helper()
	must(t, db.View(func(tx *bolt.Tx) error {
		reader := Reader{File: file, Tx: tx}
		index, err = reader.Index(tx.Bucket(bucketName))
		index, _ = index.Split(end)
		return nil
	}))
	return index, err
}

func TestAnIndexHoldsOnlyThePagesThatItNeeds(t *testing.T) {
	for name, test := range map[string]struct {
		values, size int
		end          uint32
		want         int
	}{
		"a bucket with no page of its own": {2, 10, 2, 0},
		"keys from the end on":             {40, HalfPage - 4, 10, 5},
	} {
		db := writtenByBolt(t, test.values, test.size)
		index, err := indexOf(t, db, openFile(t, db.Path()), test.end)
		if err != nil || len(index.leaves) != test.want || index.Empty() != (test.want == 0) {
			t.Errorf("%s: got %d leaves (%v), want %d", name, len(index.leaves), err, test.want)
		}
	}
}

func TestABranchThatLeadsToItselfIsDamage(t *testing.T) {
	db := writtenByBolt(t, 6, HalfPage-4)
	data := contents(t, db)
	branch := firstPage(t, data, branchPage)
	for i := range branch.count() {
		native.PutUint64(branch[headerSize+i*elementSize+8:], branch.id())
	}
	if _, err := indexOf(t, db, openFile(t, tempFile(t, data)), math.MaxUint32); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v, want %v", err, ErrDamaged)
	}
}
