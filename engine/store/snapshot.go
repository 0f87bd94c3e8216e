package store

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	bolt "go.etcd.io/bbolt"

	"metering.dev/dedup/engine/store/internal/boltpage"
)

// snapshot is what a store held at one commit. Runs and the values of logs never change, so
// it needs only that they are not deleted until it ends: see pinned.go.
//
// It keeps no bbolt transaction open while its reader is slow. During one, bbolt does not
// reuse the pages that later commits take from the file's end, so each commit would grow the file.
type snapshot struct {
	store *Store
	head  head
	// meta holds the value of each of metaKeys, with its checksum.
	meta [len(metaKeys)][]byte
	// runs are the live runs, by ID.
	runs []*run
}

// snapshotChunk is about how much a snapshot reads of a log at a time.
const snapshotChunk = 256 << 10

// Snapshot writes a file that holds the live data as of the last commit, and verifies what it copies.
// It calls start with the file's size to get the writer. Commits continue meanwhile.
func (s *Store) Snapshot(start func(size int64) io.Writer) error {
	return s.SnapshotWithNote(start, func(note []byte) ([]byte, error) { return note, nil })
}

// SnapshotWithNote is [Store.Snapshot], but edit changes the copy's metadata (see [Tx.Note]).
func (s *Store) SnapshotWithNote(start func(size int64) io.Writer, edit func(note []byte) ([]byte, error)) error {
	if !s.durable() {
		return errors.New("a scratch store has no snapshot")
	}
	snap, err := s.pin()
	if err != nil {
		return err
	}
	defer s.unpin(snap)
	stored := &snap.meta[slices.Index(metaKeys[:], metadataKey)]
	note, err := edit((*stored)[:len(*stored)-checksumSize])
	if err != nil {
		return err
	}
	*stored = appendChecksum(note, metadataKey.address())
	return boltpage.Write(start, snap.write)
}

// newSnapshot is called under mu, so it sees no commit that is not yet synced.
func newSnapshot(s *Store) (*snapshot, error) {
	snap := &snapshot{store: s, head: s.head}
	for n := range s.root.all() {
		snap.runs = append(snap.runs, n.runs...)
	}
	slices.SortFunc(snap.runs, func(a, b *run) int { return cmp.Compare(a.ID, b.ID) })
	return snap, snap.view(func(tx *bolt.Tx) error {
		for i, c := range metaKeys {
			data, err := getMeta(tx, c)
			if err != nil {
				return err
			}
			snap.meta[i] = appendChecksum(data, c.address())
		}
		return nil
	})
}

func (snap *snapshot) holds(runID uint64) bool {
	_, found := slices.BinarySearchFunc(snap.runs, runID, func(r *run, id uint64) int { return cmp.Compare(r.ID, id) })
	return found
}

func (snap *snapshot) view(fn func(*bolt.Tx) error) error {
	if err := snap.store.Err(); err != nil {
		return err
	}
	return snap.store.failed(snap.store.file.view(fn))
}

func (snap *snapshot) write(root *boltpage.Bucket) error {
	for log := range Log(logs) {
		if !snap.head.has(log) {
			continue
		}
		if err := snap.writeLog(root.Begin(log.bucket()), log); err != nil {
			return err
		}
	}
	meta, runs := root.Begin(metaBucket), root.Begin(runsBucket)
	for i, c := range metaKeys {
		meta.Put([]byte(c), snap.meta[i])
	}
	for _, r := range snap.runs {
		if err := snap.writeRun(runs.Begin(uint64Key(r.ID)), r); err != nil {
			return err
		}
	}
	meta.End()
	runs.End()
	return nil
}

func (snap *snapshot) writeLog(bucket *boltpage.Bucket, log Log) error {
	for left := snap.head.Logs[log]; left.Len() > 0; {
		values, err := snap.readChunk(log, left)
		if err != nil {
			return err
		}
		for _, stored := range values {
			for key, part := range parts(uint64Key(left.Start), stored) {
				bucket.Put(key, part)
			}
			left.Start++
		}
		if err := bucket.Flush(); err != nil {
			return err
		}
	}
	bucket.End()
	return nil
}

// readChunk returns the first values of a span, verified, and with their checksums.
func (snap *snapshot) readChunk(log Log, span Span) (values [][]byte, err error) {
	err = snap.view(func(tx *bolt.Tx) error {
		bucket, size := tx.Bucket(log.bucket()), 0
		for number := span.Start; number < span.End && size < snapshotChunk; number++ {
			stored := getParts(bucket, uint64Key(number))
			if _, err := verifyChecksum(stored, log.address(number)); err != nil {
				return err
			}
			values, size = append(values, stored), size+boltpage.SizeOf(nil, stored)
		}
		snap.store.file.countMappedRead(tx, int64(size))
		return nil
	})
	return values, err
}

// writeRun puts two blocks in each page whatever their sizes, so a run can be measured without reading it.
func (snap *snapshot) writeRun(bucket *boltpage.Bucket, r *run) error {
	blocks := make([][]byte, r.Blocks)
	if !bucket.Measuring() {
		if err := snap.readBlocks(r, blocks); err != nil {
			return err
		}
	}
	bucket.MaxPerPage = 2
	for key, value := range r.pairs(blocks) {
		bucket.Put(key, value)
		bucket.Sequence += uint64(len(value))
	}
	bucket.End()
	return bucket.Flush()
}

// readBlocks fills in a run's blocks, verified, and with their checksums.
func (snap *snapshot) readBlocks(r *run, blocks [][]byte) error {
	return snap.view(func(tx *bolt.Tx) error {
		reader := snap.store.file.blockReader(tx)
		reader.readAhead(r)
		for slot := range r.Blocks {
			stored, err := reader.find(r, slot)
			if err != nil {
				return err
			}
			if _, err := verifyChecksum(stored, r.address(slot)); err != nil {
				return err
			}
			blocks[slot] = bytes.Clone(stored)
		}
		return nil
	})
}
