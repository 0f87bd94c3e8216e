package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
)

// This file reads bbolt's own structure before bbolt does. It trusts its pages, so
// damage there could make it loop, exhaust memory, overwrite a page that is in use,
// or quietly go back one commit.

type metaPage struct {
	Magic, Version, PageSize, Flags uint32
	Root, Sequence, Freelist        uint64
	Pages, Commit, Checksum         uint64
}

// readMeta returns the newer meta page, and insists that both are sound. Each lies
// within one sector, so no power cut tears it.
func readMeta(handle *os.File) (newest metaPage, err error) {
	for page := range int64(2) {
		var meta metaPage
		data := make([]byte, binary.Size(meta))
		if _, err := handle.ReadAt(data, page*pageSize+pageHeaderSize); err != nil {
			return meta, fmt.Errorf("%w: it is empty or cut off: %w", ErrDamaged, err)
		}
		hash := fnv.New64a()
		hash.Write(data[:len(data)-8])
		if _, err := binary.Decode(data, native, &meta); err != nil || hash.Sum64() != meta.Checksum {
			return meta, fmt.Errorf("%w, or is another program's: meta page %d fails its checksum", ErrDamaged, page)
		}
		if meta.Commit >= newest.Commit {
			newest = meta
		}
	}
	return newest, nil
}

// pageWalk checks that each page is well formed and has exactly one owner.
type pageWalk struct {
	handle *os.File
	owned  []bool
	// leaves is how many more leaves of plain values may be read. The rest are only
	// counted, and their values' checksums must do.
	leaves  int
	skipped bool
}

func checkPages(handle *os.File, leaves int) error {
	meta, err := readMeta(handle)
	if err != nil {
		return err
	}
	info, err := handle.Stat()
	if err != nil {
		return err
	}
	if want := int64(meta.Pages) * pageSize; info.Size() < want {
		return fmt.Errorf("%w: it is cut off at %d of %d bytes", ErrDamaged, info.Size(), want)
	}
	w := pageWalk{handle: handle, owned: make([]bool, meta.Pages), leaves: leaves}
	if _, err := w.tree(meta.Root); err != nil {
		return err
	}
	if err := w.freelist(meta.Freelist); err != nil {
		return err
	}
	for id := 2; id < len(w.owned) && !w.skipped; id++ {
		if !w.owned[id] {
			return badPage(uint64(id), "is neither in use nor free")
		}
	}
	return nil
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
func (w *pageWalk) tree(id uint64) (plain bool, err error) {
	p, err := w.read(id)
	if err != nil {
		return false, err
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
			plain, err = w.tree(child)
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
		_, err = w.tree(native.Uint64(value))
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
	for i := range count {
		if err := w.own(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}
