package store

import (
	"bytes"
	"encoding/binary"
	"math"
	"sort"

	bolt "go.etcd.io/bbolt"
)

// A run's bucket never changes, so its pages stay where they are. Reading a block's page
// from the file is as quick as descending bbolt's trees to it, and unlike bbolt's mapping it
// does not add the page to the process's memory, which would grow to the size of the file.

// leaf is a page that holds a run's blocks, from the one in firstSlot on.
type leaf struct{ firstSlot, page uint32 }

// deepestBucket is far more than a run needs, and stops a damaged page from leading to itself.
const deepestBucket = 8

// blockReader reads runs' blocks, one at a time.
type blockReader struct {
	file *file
	tx   *bolt.Tx
	last page
}

func (b *blockReader) pages() uint64 { return uint64(b.tx.Size() / pageSize) }

// bucket returns nil if the run is lost.
func (b *blockReader) bucket(r *run) *bolt.Bucket {
	bucket := b.tx.Bucket(runsBucket).Bucket(uint64Key(r.ID))
	if bucket == nil && b.tx.Bucket(pinnedBucket) != nil {
		return b.tx.Bucket(pinnedBucket).Bucket(uint64Key(r.ID))
	}
	return bucket
}

// read returns a block, verified. It is valid until the next call.
func (b *blockReader) read(r *run, slot uint32) (block, error) {
	sealed, err := b.find(r, slot)
	if err != nil {
		return block{}, err
	}
	data, err := unseal(sealed, r.address(slot))
	if err != nil {
		return block{}, err
	}
	return decodeBlock(data), nil
}

// find returns nil if the block is lost.
func (b *blockReader) find(r *run, slot uint32) (sealed []byte, err error) {
	key := [4]byte(slotKey(slot))
	if len(r.leaves) == 0 {
		if bucket := b.bucket(r); bucket != nil {
			sealed = bucket.Get(slotKey(slot))
		}
		return sealed, nil
	}
	i := int(slot / 2)
	if i+1 >= len(r.leaves) || r.leaves[i].firstSlot > slot || r.leaves[i+1].firstSlot <= slot {
		i = max(0, sort.Search(len(r.leaves), func(i int) bool { return r.leaves[i].firstSlot > slot })-1)
	}
	p, err := b.page(uint64(r.leaves[i].page))
	for i := 0; p.is(leafPage) && i < p.count(); i++ {
		if pair, _ := p.pair(i); bytes.Equal(pair.key, key[:]) {
			return pair.value, nil
		}
	}
	return nil, err
}

func (b *blockReader) page(id uint64) (_ page, err error) {
	if start := b.file.start; (id+1)*pageSize <= uint64(len(start)) {
		if p := page(start[id*pageSize:][:pageSize]); p.overflow() == 0 {
			return p, nil
		}
	}
	if b.last == nil || b.last.id() != id {
		if b.last, err = readPage(b.file.handle, id, b.pages(), b.last); err != nil {
			b.last = nil
		}
	}
	return b.last, err
}

// locate finds the leaves of a run that has been committed. A run that it gives none is read
// through bbolt: one so small that it has no page of its own, or so far into the file that
// its pages' numbers do not fit.
func (b *blockReader) locate(r *run) (err error) {
	if bucket := b.bucket(r); bucket != nil && bucket.Root() != 0 && b.pages() <= math.MaxUint32 {
		r.leaves, err = b.leavesUnder(leaf{page: uint32(bucket.Root())})
	}
	return err
}

// leavesUnder goes down a level at a time. All leaves are equally deep, so it reads only the first.
func (b *blockReader) leavesUnder(root leaf) ([]leaf, error) {
	level := []leaf{root}
	for range deepestBucket {
		var next []leaf
		for _, parent := range level {
			p, err := readPage(b.file.handle, uint64(parent.page), b.pages(), nil)
			if err != nil {
				return nil, err
			}
			if !p.is(branchPage) {
				return level, nil
			}
			for i := range p.count() {
				key, id, ok := p.child(i)
				if !ok || len(key) < 4 {
					return nil, badPage(p.id(), "is malformed")
				}
				if slot := binary.BigEndian.Uint32(key); slot != indexSlot {
					next = append(next, leaf{slot, uint32(id)})
				}
			}
		}
		level = next
	}
	return nil, badPage(uint64(root.page), "is malformed")
}
