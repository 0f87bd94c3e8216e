package boltpage

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"os"
	"slices"
	"sort"

	bolt "go.etcd.io/bbolt"
)

// Reader reads values straight from the file, from buckets that never change and whose keys
// start with big-endian uint32s. That is as quick as descending bbolt's tree. Unlike a read through
// bbolt's memory map, it does not add the page to the process's resident memory, which would
// otherwise grow to the size of the file.
//
// A Reader is for one goroutine.
type Reader struct {
	// File is the file that Tx belongs to.
	File *os.File
	// Tx must be open while the Reader is in use.
	Tx *bolt.Tx
	// Mapped may hold the start of File. Pages within it are read without a system call.
	Mapped []byte
	// OnlyCached makes Get fail instead of waiting for the disk. The page is then read in the background.
	OnlyCached bool

	// last is nil, or the page in buffer.
	last, buffer page
}

// Index says where in the file a bucket's values are. It stays valid, across transactions,
// until the bucket is changed or deleted.
type Index struct{ leaves []leaf }

// leaf is a page that holds the values from firstKey on.
type leaf struct{ firstKey, page uint32 }

// Empty reports whether the bucket could not be indexed, and must be read through bbolt.
func (x Index) Empty() bool { return len(x.leaves) == 0 }

// Bytes returns the memory that the index takes.
func (x Index) Bytes() int { return cap(x.leaves) * 8 }

// Split returns the pages that may have keys below a key, and those that may have the others.
// The first have memory of their own, so that the caller can keep them alone.
func (x Index) Split(key uint32) (below, rest Index) {
	n := sort.Search(len(x.leaves), func(i int) bool { return x.leaves[i].firstKey >= key })
	return Index{slices.Clone(x.leaves[:n])}, Index{x.leaves[max(n-1, 0):]}
}

// maxDepth is far more than a bucket needs, and stops a damaged page from leading to itself.
const maxDepth = 8

// Index locates the keys of a committed bucket. The result is empty if the bucket
// is too small to have a page of its own, or if the file has more than 2^32 pages.
func (r *Reader) Index(bucket *bolt.Bucket) (Index, error) {
	if bucket.Root() == 0 || r.pages() > math.MaxUint32 {
		return Index{}, nil
	}
	// This goes down a level at a time. All leaves are equally deep, so it reads only the first.
	level := []leaf{{page: uint32(bucket.Root())}}
	for range maxDepth {
		var next []leaf
		for _, parent := range level {
			p, err := r.page(uint64(parent.page))
			if err != nil {
				return Index{}, err
			}
			if !p.is(branchPage) {
				return Index{level}, nil
			}
			next = slices.Grow(next, p.count())
			for i := range p.count() {
				key, id, ok := p.child(i)
				if !ok || len(key) < 4 {
					return Index{}, badPage(p.id(), "is malformed")
				}
				next = append(next, leaf{binary.BigEndian.Uint32(key), uint32(id)})
			}
		}
		level = next
	}
	return Index{}, badPage(uint64(bucket.Root()), "is malformed")
}

// Get returns a key's value, or nil if it has none. The value is valid until the next call.
// The index must not be empty.
func (r *Reader) Get(index Index, key uint32) ([]byte, error) {
	// Most buckets have the keys from zero on, two to a page, so that is tried before a search.
	leaves, i := index.leaves, int(key/2)
	if i+1 >= len(leaves) || leaves[i].firstKey > key || leaves[i+1].firstKey <= key {
		i = max(0, sort.Search(len(leaves), func(i int) bool { return leaves[i].firstKey > key })-1)
	}
	var encoded [4]byte
	binary.BigEndian.PutUint32(encoded[:], key)
	p, err := r.page(uint64(leaves[i].page))
	for i := 0; p.is(leafPage) && i < p.count(); i++ {
		if pair, _ := p.pair(i); bytes.Equal(pair.key, encoded[:]) {
			return pair.value, nil
		}
	}
	return nil, err
}

// AppendValues appends the values of the keys that start with a prefix, in order.
func (r *Reader) AppendValues(values []byte, index Index, prefix []byte) ([]byte, error) {
	r.ReadAhead(index)
	for _, l := range index.leaves {
		p, err := r.page(uint64(l.page))
		if err != nil {
			return nil, err
		}
		for i := 0; p.is(leafPage) && i < p.count(); i++ {
			if pair, _ := p.pair(i); bytes.HasPrefix(pair.key, prefix) {
				values = append(values, pair.value...)
			}
		}
	}
	return values, nil
}

// maxReadAhead is the number of pages in the smallest window that Linux is commonly set to read ahead.
const maxReadAhead = 32

// ReadAhead starts reading all the pages of an index in the background.
func (r *Reader) ReadAhead(index Index) {
	for rest := index.leaves; len(rest) > 0; {
		n := 1
		for n < min(len(rest), maxReadAhead) && rest[n].page == rest[n-1].page+1 {
			n++
		}
		willNeed(r.File, int64(rest[0].page)*Size, int64(n)*Size)
		rest = rest[n:]
	}
}

func (r *Reader) pages() uint64 { return uint64(r.Tx.Size() / Size) }

func (r *Reader) page(id uint64) (page, error) {
	if (id+1)*Size <= uint64(len(r.Mapped)) {
		if p := page(r.Mapped[id*Size:][:Size]); p.overflow() == 0 {
			return p, nil
		}
	}
	if r.last != nil && r.last.id() == id {
		return r.last, nil
	}
	var from io.ReaderAt = r.File
	if r.OnlyCached {
		from = pageCache{r.File}
	}
	p, err := readPage(from, id, r.pages(), r.buffer)
	if err != nil {
		r.last = nil
		return nil, err
	}
	r.last, r.buffer = p, p
	return p, nil
}
