package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"
)

// open writes nothing to an existing file until all of its index and journal have
// been verified and its label accepted.
func (s *Store) open(path string, options Options) (err error) {
	s.file, err = openFile(path, options.MustExist, s.hooks)
	if err != nil {
		return err
	}
	s.file.minFree, s.mayHaveUnpinned = s.sizes.MinFree, true
	var label []byte
	err = s.file.view(func(tx *bolt.Tx) (err error) {
		label, err = s.load(tx)
		return err
	})
	if err == nil && options.Loaded != nil {
		options.Loaded(s.times())
	}
	if err == nil && options.Relabel != nil {
		err = s.relabel(label, options.Relabel)
	}
	if err != nil {
		s.dropRuns()
		return errors.Join(err, s.file.close())
	}
	return nil
}

// Times describe a file that is being opened. Both are zero if it is new.
type Times struct {
	// LastWrite is when it was last written, by the clock without any recent jump ahead.
	LastWrite time.Time
	// LastExpiry is a time by which all its entries have expired.
	LastExpiry time.Time
}

func (s *Store) times() (t Times) {
	last := s.active.keepAll
	for n := range s.root.all() {
		for _, r := range n.runs {
			last = max(last, r.KeepAll)
		}
	}
	if last != never {
		t.LastExpiry = time.UnixMicro(last).UTC()
	}
	if s.head.Clock != never {
		t.LastWrite = time.UnixMicro(s.head.Clock).UTC()
	}
	return t
}

func (s *Store) load(tx *bolt.Tx) (label []byte, err error) {
	s.format, err = loadFormat(tx)
	if err != nil {
		return nil, err
	}
	s.head, err = loadHead(tx)
	if err != nil {
		return nil, err
	}
	s.clock.resume(s.head.Clock)
	if err := s.replayJournal(tx); err != nil {
		return nil, err
	}
	if err := s.loadRuns(tx); err != nil {
		return nil, err
	}
	if err := errors.Join(checkRunNames(tx, obsoleteBucket), checkRunNames(tx, pinnedBucket)); err != nil {
		return nil, err
	}
	s.file.obsolete = obsoleteBytes(tx)
	s.metadata, err = getMeta(tx, metadataKey)
	if err != nil {
		return nil, err
	}
	return getMeta(tx, labelKey)
}

func (s *Store) replayJournal(tx *bolt.Tx) error {
	for number := s.head.Logs[journal].Start; number < s.head.Logs[journal].End; number++ {
		value, err := journal.read(tx, number)
		if err != nil {
			return err
		}
		block := decodeBlock(value.Data)
		for i := range block.len() {
			s.active.add(block.item(i))
		}
	}
	s.active.commit(0)
	return nil
}

// loadersAtOnce keeps a disk busy, since the indexes are scattered over the file.
const loadersAtOnce = 16

func (s *Store) loadRuns(tx *bolt.Tx) error {
	var ids []uint64
	err := tx.Bucket(runsBucket).ForEach(func(name, _ []byte) error {
		if len(name) != 8 {
			return fmt.Errorf("%w: %x is not a run ID", ErrDamaged, name)
		}
		id := binary.BigEndian.Uint64(name)
		if len(ids) > 0 && id <= ids[len(ids)-1] {
			return fmt.Errorf("%w: run %d is listed out of order", ErrDamaged, id)
		}
		ids = append(ids, id)
		return nil
	})
	if err != nil {
		return err
	}
	if uint64(len(ids)) != s.head.Runs {
		return fmt.Errorf("%w: it holds %d of its %d runs", ErrDamaged, len(ids), s.head.Runs)
	}
	var loaders errgroup.Group
	for share := range slices.Chunk(ids, len(ids)/loadersAtOnce+1) {
		loaders.Go(func() error { return s.file.view(func(tx *bolt.Tx) error { return s.loadShare(tx, share) }) })
	}
	return loaders.Wait()
}

func (s *Store) loadShare(tx *bolt.Tx, ids []uint64) error {
	loader := runLoader{blocks: s.file.blockReader(tx)}
	for _, id := range ids {
		r, err := loader.load(id)
		if err != nil {
			return err
		}
		s.mu.Lock()
		s.addRun(r)
		s.mu.Unlock()
	}
	return nil
}

func (s *Store) relabel(old []byte, relabel func(label, metadata []byte) ([]byte, error)) error {
	label, err := relabel(old, s.metadata)
	if err != nil || bytes.Equal(label, old) {
		return err
	}
	return s.write(freeingWrite, s.head.Reserve, func(tx *bolt.Tx, _ *head) error { return putMeta(tx, labelKey, label) })
}
