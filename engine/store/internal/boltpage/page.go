package boltpage

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

const (
	headerSize  = 16
	elementSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	metaPageKind = 0x04
	freelistPage = 0x10
	// bucketElement marks an element of a leaf that is a bucket.
	bucketElement = 0x01
)

var native = binary.NativeEndian

// page is a bbolt page, followed by its overflow pages.
type page []byte

// readPage reads a page from a file that has the given number of pages. It reuses buffer if that is large enough.
func readPage(handle io.ReaderAt, id, pages uint64, buffer []byte) (page, error) {
	if id >= pages {
		return nil, badPage(id, "is outside the file")
	}
	p := page(slices.Grow(buffer[:0], Size)[:Size])
	if _, err := handle.ReadAt(p, int64(id)*Size); err != nil {
		return nil, err
	}
	overflow := p.overflow()
	switch {
	case p.id() != id:
		return nil, badPage(id, "has the number of another page")
	case id+overflow >= pages:
		return nil, badPage(id, "ends outside the file")
	case overflow == 0:
		return p, nil
	}
	p = slices.Grow(p, int(overflow)*Size)[:(1+overflow)*Size]
	_, err := handle.ReadAt(p[Size:], int64(id+1)*Size)
	return p, err
}

func badPage(id uint64, fault string) error {
	return fmt.Errorf("%w: page %d %s", ErrDamaged, id, fault)
}

func (p page) id() uint64 { return native.Uint64(p) }

func (p page) kind() uint16 { return native.Uint16(p[8:]) }

func (p page) count() int { return int(native.Uint16(p[10:])) }

func (p page) overflow() uint64 { return uint64(native.Uint32(p[12:])) }

// is reports whether the page is of a kind, and is long enough for its elements.
func (p page) is(kind uint16) bool {
	return len(p) >= headerSize && p.kind() == kind && headerSize+p.count()*elementSize <= len(p)
}

// child returns an element of a branch, and false if it is malformed.
func (p page) child(i int) (firstKey []byte, id uint64, ok bool) {
	element := p[headerSize+i*elementSize:]
	start := uint64(native.Uint32(element))
	end := start + uint64(native.Uint32(element[4:]))
	if end > uint64(len(element)) {
		return nil, 0, false
	}
	return element[start:end], native.Uint64(element[8:]), true
}

// firstKey returns nil if the page is empty or malformed.
func (p page) firstKey() (key []byte) {
	switch {
	case p.count() == 0:
	case p.is(branchPage):
		key, _, _ = p.child(0)
	case p.is(leafPage):
		first, _ := p.pair(0)
		key = first.key
	}
	return key
}

// pair is an element of a leaf.
type pair struct {
	key, value []byte
	isBucket   bool
}

// pair returns false if the element is malformed.
func (p page) pair(i int) (pair, bool) {
	element := p[headerSize+i*elementSize:]
	start := uint64(native.Uint32(element[4:]))
	keyEnd := start + uint64(native.Uint32(element[8:]))
	end := keyEnd + uint64(native.Uint32(element[12:]))
	if end > uint64(len(element)) {
		return pair{}, false
	}
	return pair{element[start:keyEnd], element[keyEnd:end], native.Uint32(element)&bucketElement != 0}, true
}
