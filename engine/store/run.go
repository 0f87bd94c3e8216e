package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	bolt "go.etcd.io/bbolt"

	"metering.dev/dedup/engine/store/internal/boltpage"
)

// run is an immutable set of entries in key order. Its blocks stay on disk; its
// index, which is all of this struct, is also in memory.
type run struct {
	runHeader
	// fences holds the last key of each block.
	fences []Key
	filter filter
	// pages says where the blocks are in the file. It is not stored, but rebuilt when the run is loaded.
	pages boltpage.Index
}

// runHeader is encoded field by field, so the fields' sizes and order are part of the file's format.
type runHeader struct {
	ID   uint64
	Node nodeID
	// Age orders the runs of one node: the higher, the newer.
	Age             uint64
	Entries, Blocks uint32
	// At the time KeepHalf about half of the entries may be deleted, and at KeepAll all of them.
	KeepHalf, KeepAll int64
}

// indexSlot is the key of a run's index, after those of its blocks.
const indexSlot = 1<<32 - 1

// newRun is a run that is not yet written, and has no ID.
type newRun struct {
	run    *run
	blocks [][]byte
}

// buildRun packs items, which are in key order and not empty.
func buildRun(at nodeID, age uint64, items []item, blockSize int) newRun {
	d := newRun{run: &run{
		runHeader: runHeader{Node: at, Age: age, Entries: uint32(len(items)), KeepHalf: medianKeepUntil(items), KeepAll: items[0].keepUntil()},
		filter:    newFilter(len(items)),
	}}
	for i := range items {
		d.run.filter.add(items[i].key, at.bits())
		d.run.KeepAll = max(d.run.KeepAll, items[i].keepUntil())
	}
	for rest := items; len(rest) > 0; {
		var block []byte
		block, rest = cutBlock(rest, blockSize)
		d.blocks = append(d.blocks, block)
		d.run.fences = append(d.run.fences, items[len(items)-len(rest)-1].key)
	}
	d.run.Blocks, d.run.fences = uint32(len(d.blocks)), slices.Clone(d.run.fences)
	return d
}

// medianKeepUntil samples the first items, since key order is random with respect to time.
func medianKeepUntil(items []item) int64 {
	sample := make([]int64, min(len(items), 255))
	for i := range sample {
		sample[i] = items[i].keepUntil()
	}
	slices.Sort(sample)
	return sample[len(sample)/2]
}

func (d newRun) put(tx *bolt.Tx, id uint64) error {
	d.run.ID = id
	bucket, err := tx.Bucket(runsBucket).CreateBucket(uint64Key(id))
	if err != nil {
		return err
	}
	stored := make([][]byte, len(d.blocks))
	for i, block := range d.blocks {
		stored[i] = appendChecksum(block, d.run.address(uint32(i)))
	}
	size, err := putAll(bucket, d.run.pairs(stored))
	return errors.Join(err, bucket.SetSequence(size))
}

// pairs yields what a run's bucket holds, in key order: its blocks with their checksums, then its index.
func (r *run) pairs(blocks [][]byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for i, block := range blocks {
			if !yield(slotKey(uint32(i)), block) {
				return
			}
		}
		index, _ := binary.Append(nil, binary.LittleEndian, r.runHeader) // It fails only for a type of no fixed size.
		for _, fence := range r.fences {
			index = append(index, fence[:]...)
		}
		parts(slotKey(indexSlot), appendChecksum(append(index, r.filter...), r.address(indexSlot)))(yield)
	}
}

// runLoader reads the indexes of runs.
type runLoader struct {
	blocks blockReader
	// stored is reused, or opening a file would leave as much garbage as it has indexes.
	stored []byte
}

func (l *runLoader) load(id uint64) (*run, error) {
	r := &run{runHeader: runHeader{ID: id}}
	if err := l.read(r); err != nil {
		return nil, err
	}
	index, err := verifyChecksum(l.stored, r.address(indexSlot))
	if err != nil {
		return nil, err
	}
	n, err := binary.Decode(index, binary.LittleEndian, &r.runHeader)
	if err != nil {
		return nil, fmt.Errorf("%w: the index of run %d: %w", ErrDamaged, id, err)
	}
	r.fences = make([]Key, r.Blocks)
	for i := range r.fences {
		r.fences[i] = Key(index[n+i*keySize:])
	}
	r.filter = bytes.Clone(index[n+len(r.fences)*keySize:])
	return r, nil
}

// read locates a run's blocks, and puts its index in stored, which is empty if there is none.
func (l *runLoader) read(r *run) error {
	indexPages, err := l.blocks.locate(r)
	switch {
	case err != nil:
	case !indexPages.Empty():
		l.stored, err = l.blocks.pages.AppendValues(l.stored[:0], indexPages, slotKey(indexSlot))
	case l.blocks.bucket(r) != nil:
		l.stored = getParts(l.blocks.bucket(r), slotKey(indexSlot))
	default:
		l.stored = nil
	}
	return err
}

// indexBytes counts the memory that the allocator has rounded up too.
func (r *run) indexBytes() int64 {
	return int64(cap(r.filter) + cap(r.fences)*keySize + r.pages.Bytes())
}

func slotKey(slot uint32) []byte { return binary.BigEndian.AppendUint32(nil, slot) }

func (r *run) address(slot uint32) address { return address{kindRun, r.ID, slot} }

func (r *run) find(blocks *blockReader, key Key) (s itemValue, found bool, err error) {
	// Keys are uniformly distributed, so the guess is seldom more than a block or two out.
	i := spread(key, r.Node.bits(), len(r.fences))
	for i > 0 && compareKeys(key, r.fences[i-1]) <= 0 {
		i--
	}
	for compareKeys(key, r.fences[i]) > 0 {
		i++
		if i == len(r.fences) {
			return s, false, nil
		}
	}
	block, err := blocks.read(r, uint32(i))
	if err == nil {
		s, found = block.find(key)
	}
	return s, found, err
}

func (r *run) appendItems(items []item, blocks *blockReader) ([]item, error) {
	items = slices.Grow(items, int(r.Entries))
	blocks.readAhead(r)
	for slot := range r.Blocks {
		block, err := blocks.read(r, slot)
		if err != nil {
			return nil, err
		}
		items = block.appendItems(items)
	}
	return items, nil
}
