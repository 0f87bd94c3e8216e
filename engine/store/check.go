package store

import (
	"bytes"
	"fmt"
	"os"
)

// This file reads bbolt's own structure before bbolt does. It trusts its pages, so
// damage there could make it loop, exhaust memory, overwrite a page that is in use,
// or quietly go back one commit.

// pageWalk checks that each page is well formed and has exactly one owner.
type pageWalk struct {
	handle *os.File
	owned  []bool
	// leaves is how many more leaves of plain values may be read. The rest are only
	// counted, and their values' checksums must do.
	leaves  int
	skipped bool
	free    int64
}

// checkPages returns the bytes on the list of free pages.
func checkPages(handle *os.File, leaves int) (free int64, err error) {
	meta, err := readMeta(handle)
	if err != nil {
		return 0, err
	}
	info, err := handle.Stat()
	if err != nil {
		return 0, err
	}
	if want := int64(meta.Pages) * pageSize; info.Size() < want {
		return 0, fmt.Errorf("%w: it is cut off at %d of %d bytes", ErrDamaged, info.Size(), want)
	}
	w := pageWalk{handle: handle, owned: make([]bool, meta.Pages), leaves: leaves}
	if _, err := w.tree(meta.Root, nil); err != nil {
		return 0, err
	}
	if err := w.freelist(meta.Freelist); err != nil {
		return 0, err
	}
	for id := 2; id < len(w.owned) && !w.skipped; id++ {
		if !w.owned[id] {
			return 0, badPage(uint64(id), "is neither in use nor free")
		}
	}
	return w.free, nil
}

func (w *pageWalk) own(id uint64) error {
	if id < 2 || id >= uint64(len(w.owned)) || w.owned[id] {
		return badPage(id, "is outside the file, or has two owners")
	}
	w.owned[id] = true
	return nil
}

func (w *pageWalk) read(id uint64) (page, error) {
	if err := w.own(id); err != nil {
		return nil, err
	}
	p, err := readPage(w.handle, id, uint64(len(w.owned)), nil)
	for i := 1; i < len(p)/pageSize && err == nil; i++ {
		err = w.own(id + uint64(i))
	}
	return p, err
}

// tree checks the pages under one, and reports whether that is a leaf of plain values.
// Unless it is a root, its parent lists it under a key.
func (w *pageWalk) tree(id uint64, listedAs []byte) (plain bool, err error) {
	p, err := w.read(id)
	if err != nil {
		return false, err
	}
	// bbolt finds a changed page in its parent by the page's first key.
	if listedAs != nil && !bytes.Equal(p.firstKey(), listedAs) {
		return false, badPage(id, "does not start with the key that its parent has for it")
	}
	if !p.is(branchPage) || p.count() == 0 {
		w.leaves--
		return w.leaf(id, p)
	}
	var previous []byte
	for i := range p.count() {
		key, child, ok := p.child(i)
		switch {
		case !ok || bytes.Compare(previous, key) >= 0:
			err = badPage(id, "is malformed")
		case plain && w.leaves <= 0:
			w.skipped, err = true, w.own(child)
		default:
			plain, err = w.tree(child, key)
		}
		if err != nil {
			return false, err
		}
		previous = key
	}
	return false, nil
}

func (w *pageWalk) leaf(id uint64, p page) (plain bool, err error) {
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
		if previous = pair.key; pair.isBucket {
			plain = false
			if err := w.bucket(id, pair.value); err != nil {
				return false, err
			}
		}
	}
	return plain, nil
}

// bucket checks a bucket's root page, which a small bucket holds in its own value.
func (w *pageWalk) bucket(id uint64, value []byte) (err error) {
	const headerSize = 16
	switch {
	case len(value) < headerSize:
		return badPage(id, "is malformed")
	case native.Uint64(value) == 0:
		_, err = w.leaf(id, value[headerSize:])
	default:
		_, err = w.tree(native.Uint64(value), nil)
	}
	return err
}

func (w *pageWalk) freelist(id uint64) error {
	p, err := w.read(id)
	if err != nil {
		return err
	}
	ids, count := p[pageHeaderSize:], uint64(p.count())
	if count == 0xffff { // Then the count is the first item.
		ids, count = ids[8:], native.Uint64(ids)
	}
	if p.kind() != freelistPage || count > uint64(len(ids)/8) {
		return badPage(id, "is malformed")
	}
	w.free = int64(count) * pageSize
	for i := range count {
		if err := w.own(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}
