package boltpage

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// pageWalk checks that each page is well formed and is referred to exactly once.
type pageWalk struct {
	handle *os.File
	pages  uint64
	// seen has a bit for each page that something refers to.
	seen []atomic.Uint64
	// leaves is how many more leaves without nested buckets may be read. The rest are only marked as seen.
	leaves  atomic.Int64
	skipped atomic.Bool
	free    int64
	// helpers check the buckets within a top-level bucket.
	helpers errgroup.Group
}

// walkersAtOnce keeps a disk busy, since each bucket's pages are somewhere else.
const walkersAtOnce = 16

// Verify checks the structure of a file that nobody is writing, and returns the bytes on its freelist.
// It should run before bbolt writes to the file. bbolt trusts its pages, so damage could make
// it loop, exhaust memory, overwrite a page that is in use, or silently go back one commit.
//
// Verify reads both meta pages, every branch and the freelist. To be quick on a large
// file, it stops reading pages of values after about maxLeaves, which go to the top-level buckets in the
// order of their names. It does not check the values themselves.
func Verify(handle *os.File, maxLeaves int) (free int64, err error) {
	meta, err := readMeta(handle)
	if err != nil {
		return 0, err
	}
	info, err := handle.Stat()
	if err != nil {
		return 0, err
	}
	if want := int64(meta.Pages) * Size; info.Size() < want {
		return 0, fmt.Errorf("%w: it is cut off at %d of %d bytes", ErrDamaged, info.Size(), want)
	}
	w := pageWalk{handle: handle, pages: meta.Pages, seen: make([]atomic.Uint64, meta.Pages/64+1)}
	w.leaves.Store(int64(maxLeaves))
	w.helpers.SetLimit(walkersAtOnce)
	_, err = w.tree(meta.Root, nil, 0)
	if err := cmp.Or(err, w.helpers.Wait()); err != nil {
		return 0, err
	}
	if err := w.freelist(meta.Freelist); err != nil {
		return 0, err
	}
	for id := uint64(2); id < w.pages && !w.skipped.Load(); id++ {
		if w.seen[id/64].Load()&(1<<(id%64)) == 0 {
			return 0, badPage(id, "is neither in use nor free")
		}
	}
	return w.free, nil
}

func (w *pageWalk) markSeen(id uint64) error {
	if id >= 2 && id < w.pages {
		bit := uint64(1) << (id % 64)
		before := w.seen[id/64].Or(bit)
		if before&bit == 0 {
			return nil
		}
	}
	return badPage(id, "is outside the file, or is referred to twice")
}

func (w *pageWalk) read(id uint64) (page, error) {
	if err := w.markSeen(id); err != nil {
		return nil, err
	}
	p, err := readPage(w.handle, id, w.pages, nil)
	for i := 1; i < len(p)/Size && err == nil; i++ {
		err = w.markSeen(id + uint64(i))
	}
	return p, err
}

// tree checks a page and those under it, and reports whether it is a leaf without nested buckets.
// listedAs is the key that its parent has for it, or nil for a root. depth counts the buckets around it.
func (w *pageWalk) tree(id uint64, listedAs []byte, depth int) (plain bool, err error) {
	p, err := w.read(id)
	if err != nil {
		return false, err
	}
	// bbolt finds a changed page in its parent by the page's first key.
	if listedAs != nil && !bytes.Equal(p.firstKey(), listedAs) {
		return false, badPage(id, "does not start with the key that its parent has for it")
	}
	if !p.is(branchPage) || p.count() == 0 {
		w.leaves.Add(-1)
		return w.leaf(id, p, depth)
	}
	var previous []byte
	for i := range p.count() {
		key, child, ok := p.child(i)
		switch {
		case !ok || bytes.Compare(previous, key) >= 0:
			err = badPage(id, "is malformed")
		case plain && w.leaves.Load() <= 0:
			w.skipped.Store(true)
			err = w.markSeen(child)
		default:
			plain, err = w.tree(child, key, depth)
		}
		if err != nil {
			return false, err
		}
		previous = key
	}
	return false, nil
}

func (w *pageWalk) leaf(id uint64, p page, depth int) (plain bool, err error) {
	if !p.is(leafPage) {
		return false, badPage(id, "is malformed")
	}
	plain = true
	var previous []byte
	for i := range p.count() {
		pair, ok := p.pair(i)
		if !ok || bytes.Compare(previous, pair.key) >= 0 {
			return false, badPage(id, "is malformed")
		}
		previous = pair.key
		if pair.isBucket {
			plain = false
			if err := w.bucket(id, pair.value, depth+1); err != nil {
				return false, err
			}
		}
	}
	return plain, nil
}

// bucket checks a bucket's root page, which a small bucket holds in its own value.
func (w *pageWalk) bucket(id uint64, value []byte, depth int) (err error) {
	const bucketHeaderSize = 16
	switch {
	case len(value) < bucketHeaderSize:
		return badPage(id, "is malformed")
	case native.Uint64(value) == 0:
		_, err = w.leaf(id, value[bucketHeaderSize:], depth)
	default:
		check := func() error {
			_, err := w.tree(native.Uint64(value), nil, depth)
			return err
		}
		isStarted := depth > 1 && w.helpers.TryGo(check)
		if !isStarted {
			err = check()
		}
	}
	return err
}

func (w *pageWalk) freelist(id uint64) error {
	p, err := w.read(id)
	if err != nil {
		return err
	}
	ids, count := p[headerSize:], uint64(p.count())
	if count == 0xffff { // Then the count is the first item.
		ids, count = ids[8:], native.Uint64(ids)
	}
	if p.kind() != freelistPage || count > uint64(len(ids)/8) {
		return badPage(id, "is malformed")
	}
	w.free = int64(count) * Size
	for i := range count {
		if err := w.markSeen(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}
