package store

import (
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// bbolt writes its whole list of free pages at every commit, and the runs of one age expire
// together, so freeing them at once would slow each commit in proportion to the file. Once
// enough pages are free, a run that is done with waits in this bucket until its own are needed.
//
// A run's bucket has its size for a sequence number, and this one their sum. They serve only as estimates.
var spentBucket = []byte("spent")

// listed returns the bytes on bbolt's list of free pages.
func (f *file) listed() int64 { return int64(f.db.Stats().FreeAlloc) }

// retire takes runs out of the store, and frees them until twice the spare room is free.
func (f *file) retire(tx *bolt.Tx, old []*run) error {
	runs, free := tx.Bucket(runsBucket), f.listed()
	for ; len(old) > 0 && (free < 2*f.spare || !f.confined); old = old[1:] {
		size, err := f.delete(tx, runs, uint64Key(old[0].ID))
		if err != nil {
			return err
		}
		free += size
	}
	for _, r := range old {
		spent, err := tx.CreateBucketIfNotExists(spentBucket)
		if err != nil {
			return err
		}
		sum := spent.Sequence() + uint64(sizeOf(runs, uint64Key(r.ID)))
		if err := errors.Join(runs.MoveBucket(uint64Key(r.ID), spent), spent.SetSequence(sum)); err != nil {
			return err
		}
	}
	return nil
}

func sizeOf(parent *bolt.Bucket, name []byte) int64 {
	if bucket := parent.Bucket(name); bucket != nil {
		return max(1, int64(bucket.Sequence()))
	}
	return 1
}

func (f *file) delete(tx *bolt.Tx, parent *bolt.Bucket, name []byte) (size int64, err error) {
	size = sizeOf(parent, name)
	defer f.noteRead(tx, size) // To free its pages, bbolt reads them all.
	return size, parent.DeleteBucket(name)
}

func spentBytes(tx *bolt.Tx) int64 {
	if spent := tx.Bucket(spentBucket); spent != nil {
		return int64(spent.Sequence())
	}
	return 0
}

// mayRecycle is false during a snapshot, which would keep the freed pages from being used.
func (f *file) mayRecycle() bool { return f.spent > 0 && f.snapshots.Load() == 0 }

// needsRecycling may be called on nil.
func (f *file) needsRecycling() bool { return f != nil && f.mayRecycle() && f.listed() < f.spare }

// checkSpent makes sure that each spent run can be found when its turn comes.
func checkSpent(tx *bolt.Tx) error {
	spent := tx.Bucket(spentBucket)
	if spent == nil {
		return nil
	}
	return spent.ForEach(func(name, _ []byte) error {
		if spent.Bucket(name) == nil {
			return fmt.Errorf("%w: the spent run %x cannot be found", ErrDamaged, name)
		}
		return nil
	})
}

// nextSpent returns the names of spent runs that make up the spare room, or all that there are.
func (f *file) nextSpent(spent *bolt.Bucket) (names [][]byte, all bool) {
	cursor, room := spent.Cursor(), int64(0)
	name, _ := cursor.First()
	for ; name != nil && room <= f.spare; name, _ = cursor.Next() {
		names, room = append(names, name), room+sizeOf(spent, name)
	}
	return names, name == nil
}

// recycle frees some spent runs, in a commit of its own. The caller holds the store's lock.
func (f *file) recycle() error {
	f.db.MaxSize = int(f.size)
	err := f.commit(f.deleteSpent)
	if errors.Is(err, bolterrors.ErrMaxSizeReached) {
		return f.extend(1 << 20) // Even the reserve is gone.
	}
	return err
}

func (f *file) deleteSpent(tx *bolt.Tx) error {
	spent := tx.Bucket(spentBucket)
	names, all := f.nextSpent(spent)
	left := int64(spent.Sequence())
	for _, name := range names {
		size, err := f.delete(tx, spent, name)
		if err != nil {
			return err
		}
		left -= size
	}
	if all {
		return spent.SetSequence(0)
	}
	return spent.SetSequence(uint64(max(1, left)))
}

// recycle keeps some room free, so that commits seldom have to, and reports whether it had to.
func (s *Store) recycle() (bool, error) {
	s.mu.Lock()
	due := s.file.needsRecycling()
	s.mu.Unlock()
	if !due {
		return false, nil
	}
	// The pages have most likely left the cache, and commits need not wait while they come back.
	err := s.file.view(func(tx *bolt.Tx) error {
		spent := tx.Bucket(spentBucket)
		names, _ := s.file.nextSpent(spent)
		for _, name := range names {
			spent.Bucket(name).Stats()
		}
		return nil
	})
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		err = s.file.recycle()
	}
	return true, s.failed(err)
}
