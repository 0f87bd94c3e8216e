package store

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// snapshot is what a store held at one commit. Runs and the values of logs never change, so
// it needs only that they are not deleted until it ends: see pinned.go.
//
// It keeps no bbolt transaction open while its reader is slow. During one, bbolt does not
// reuse the pages that later commits take from the file's end, so each commit would grow the file.
type snapshot struct {
	store *Store
	head  head
	// meta holds the meta bucket, and runs the live runs, both in key order.
	meta []pair
	runs []*run
}

// snapshotChunk is about how much a snapshot reads of a log, and writes, at a time.
const snapshotChunk = 256 << 10

// Snapshot writes a file that holds the live data as of the last commit, to the writer that
// start returns when told the file's size. It verifies what it copies. Commits go on meanwhile.
func (s *Store) Snapshot(start func(size int64) io.Writer) error {
	if !s.durable() {
		return errors.New("a scratch store has no snapshot")
	}
	snap, err := s.pin()
	if err != nil {
		return err
	}
	defer s.unpin(snap)
	// The first page says where the last is, so the pages are counted first.
	var counted pageWriter
	if err := snap.write(&counted, 0); err != nil {
		return err
	}
	written := pageWriter{out: bufio.NewWriterSize(start(int64(counted.pages)*pageSize), snapshotChunk)}
	if err := snap.write(&written, counted.pages); err != nil {
		return err
	}
	if written.pages != counted.pages {
		return fmt.Errorf("%w: a snapshot of %d pages took %d", errBug, counted.pages, written.pages)
	}
	return nil
}

// newSnapshot is called under mu, so it sees no commit that is not yet synced.
func newSnapshot(s *Store) (*snapshot, error) {
	snap := &snapshot{store: s, head: s.head}
	for n := range s.root.all() {
		snap.runs = append(snap.runs, n.runs...)
	}
	slices.SortFunc(snap.runs, func(a, b *run) int { return cmp.Compare(a.ID, b.ID) })
	return snap, snap.view(func(tx *bolt.Tx) error {
		for _, c := range cells {
			data, err := getMeta(tx, c)
			if err != nil {
				return err
			}
			snap.meta = append(snap.meta, pair{key: []byte(c), value: seal(data, c.address())})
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

func (snap *snapshot) write(w *pageWriter, pages uint64) error {
	w.begin(pages)
	var buckets []pair
	for log := range Log(logs) {
		bucket, err := snap.writeLog(w, log)
		if err != nil {
			return err
		}
		buckets = append(buckets, bucket)
	}
	meta := bucketWriter{pages: w}
	for _, p := range snap.meta {
		meta.add(p)
	}
	runs := bucketWriter{pages: w}
	for _, r := range snap.runs {
		bucket, err := snap.writeRun(w, r)
		if err != nil {
			return err
		}
		runs.add(bucket)
	}
	w.leaf(append(buckets, meta.finish(metaBucket, 0), runs.finish(runsBucket, 0)))
	return w.flush()
}

func (snap *snapshot) writeLog(w *pageWriter, log Log) (pair, error) {
	bucket := bucketWriter{pages: w}
	for left := snap.head.Logs[log]; left.Len() > 0; {
		values, err := snap.readChunk(log, left)
		if err != nil {
			return pair{}, err
		}
		for _, sealed := range values {
			for key, part := range parts(uint64Key(left.Start), sealed) {
				bucket.add(pair{key: key, value: part})
			}
			left.Start++
		}
		if err := w.flush(); err != nil {
			return pair{}, err
		}
	}
	return bucket.finish(log.bucket(), 0), nil
}

// readChunk returns the first values of a span, verified, and with their checksums.
func (snap *snapshot) readChunk(log Log, span Span) (values [][]byte, err error) {
	err = snap.view(func(tx *bolt.Tx) error {
		bucket, size := tx.Bucket(log.bucket()), 0
		for number := span.Start; number < span.End && size < snapshotChunk; number++ {
			sealed := getParts(bucket, uint64Key(number))
			if _, err := unseal(sealed, log.address(number)); err != nil {
				return err
			}
			values, size = append(values, sealed), size+elementSize+len(sealed)
		}
		snap.store.file.noteRead(tx, int64(size))
		return nil
	})
	return values, err
}

// writeRun puts two blocks in each page whatever their sizes, so counting a run's pages reads none of them.
func (snap *snapshot) writeRun(w *pageWriter, r *run) (pair, error) {
	blocks := make([][]byte, r.Blocks)
	if w.out != nil {
		if err := snap.readBlocks(r, blocks); err != nil {
			return pair{}, err
		}
	}
	bucket, size := bucketWriter{pages: w, leafPairs: 2}, 0
	for key, value := range r.pairs(blocks) {
		bucket.add(pair{key: key, value: value})
		size += len(value)
	}
	return bucket.finish(uint64Key(r.ID), uint64(size)), w.flush()
}

// readBlocks fills in a run's blocks, verified, and with their checksums.
func (snap *snapshot) readBlocks(r *run, blocks [][]byte) error {
	return snap.view(func(tx *bolt.Tx) error {
		reader := blockReader{file: snap.store.file, tx: tx}
		for slot := range r.Blocks {
			sealed, err := reader.find(r, slot)
			if err != nil {
				return err
			}
			if _, err := unseal(sealed, r.address(slot)); err != nil {
				return err
			}
			blocks[slot] = bytes.Clone(sealed)
		}
		return nil
	})
}
