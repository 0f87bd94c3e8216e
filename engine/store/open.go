package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// open writes nothing to an existing file until all of its index and journal have
// been verified and its label accepted.
func (s *Store) open(path string, options Options) (err error) {
	if s.file, err = openFile(path, options.MustExist); err != nil {
		return err
	}
	var label []byte
	err = s.file.view(func(tx *bolt.Tx) (err error) {
		label, err = s.load(tx)
		return err
	})
	if err == nil && options.Relabel != nil {
		err = s.relabel(label, options.Relabel)
	}
	if err != nil {
		return errors.Join(err, s.file.close())
	}
	return nil
}

func (s *Store) load(tx *bolt.Tx) (label []byte, err error) {
	if err := checkFormat(tx); err != nil {
		return nil, err
	}
	if s.head, err = loadHead(tx); err != nil {
		return nil, err
	}
	s.clock.resume(s.head.Clock)
	if err := s.replayJournal(tx); err != nil {
		return nil, err
	}
	if err := s.loadRuns(tx); err != nil {
		return nil, err
	}
	if s.note, err = getMeta(tx, noteCell); err != nil {
		return nil, err
	}
	return getMeta(tx, labelCell)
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

func (s *Store) loadRuns(tx *bolt.Tx) error {
	loaded := map[uint64]bool{}
	err := tx.Bucket(runsBucket).ForEach(func(name, _ []byte) error {
		id := binary.BigEndian.Uint64(name)
		if loaded[id] {
			return fmt.Errorf("%w: run %d is listed twice", ErrDamaged, id)
		}
		r, err := loadRun(&blockReader{file: s.file, tx: tx}, id)
		if err == nil {
			s.root.add(r)
			loaded[id] = true
		}
		return err
	})
	if err == nil && uint64(len(loaded)) != s.head.Runs {
		return fmt.Errorf("%w: it holds %d of its %d runs", ErrDamaged, len(loaded), s.head.Runs)
	}
	return err
}

func (s *Store) relabel(old []byte, relabel func(label, note []byte) ([]byte, error)) error {
	label, err := relabel(old, s.note)
	if err != nil || bytes.Equal(label, old) {
		return err
	}
	return s.write(freeing, s.head.Reserve, func(tx *bolt.Tx, _ *head) error { return putMeta(tx, labelCell, label) })
}
