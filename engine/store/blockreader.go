package store

import (
	bolt "go.etcd.io/bbolt"

	"metering.dev/dedup/engine/store/internal/boltpage"
)

// blockReader reads the blocks of runs, one at a time. A run's bucket never changes, so
// its blocks can be read straight from the file.
type blockReader struct {
	tx    *bolt.Tx
	pages boltpage.Reader
}

// blockReader may be called on nil, since a scratch store has no runs until it has a file.
func (f *file) blockReader(tx *bolt.Tx) blockReader {
	if f == nil {
		return blockReader{}
	}
	return blockReader{tx, boltpage.Reader{File: f.handle, Tx: tx, Mapped: f.start}}
}

// bucket returns nil if the run is missing.
func (b *blockReader) bucket(r *run) *bolt.Bucket {
	bucket := b.tx.Bucket(runsBucket).Bucket(uint64Key(r.ID))
	if bucket == nil && b.tx.Bucket(pinnedBucket) != nil {
		return b.tx.Bucket(pinnedBucket).Bucket(uint64Key(r.ID))
	}
	return bucket
}

// read returns a block whose checksum has been verified. It is valid until the next call.
func (b *blockReader) read(r *run, slot uint32) (block, error) {
	stored, err := b.find(r, slot)
	if err != nil {
		return block{}, err
	}
	data, err := verifyChecksum(stored, r.address(slot))
	if err != nil {
		return block{}, err
	}
	return decodeBlock(data), nil
}

// readAhead is for a caller that is about to read all of a run's blocks.
func (b *blockReader) readAhead(r *run) { b.pages.ReadAhead(r.pages) }

// find returns a block with its checksum, or nil if the block is missing.
func (b *blockReader) find(r *run, slot uint32) ([]byte, error) {
	if !r.pages.Empty() {
		return b.pages.Get(r.pages, slot)
	}
	if bucket := b.bucket(r); bucket != nil {
		return bucket.Get(slotKey(slot)), nil
	}
	return nil, nil
}

// locate finds where the blocks of a committed run are in the file, and returns where its index is.
func (b *blockReader) locate(r *run) (indexPages boltpage.Index, err error) {
	if bucket := b.bucket(r); bucket != nil {
		var all boltpage.Index
		all, err = b.pages.Index(bucket)
		r.pages, indexPages = all.Split(indexSlot)
	}
	return indexPages, err
}
