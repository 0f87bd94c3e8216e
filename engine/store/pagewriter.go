package store

import (
	"bufio"
	"slices"
)

// bbolt can write only to a file, and a volume need not have room for a second copy of the
// state. So a snapshot's pages are written here, front to back, each before its parent.

// pageWriter numbers and writes the pages of a new bbolt file.
type pageWriter struct {
	// out is nil if pages are only counted. After a failure it takes nothing more.
	out   *bufio.Writer
	pages uint64
}

// begin writes the pages that start a file of so many pages. Its last must be the root.
func (w *pageWriter) begin(pages uint64) {
	const freelist = 2
	for commit := range uint64(2) {
		meta := metaPage{Magic: boltMagic, Version: boltVersion, PageSize: pageSize, Root: pages - 1, Freelist: freelist, Pages: pages, Commit: commit}
		meta.Checksum = meta.sum()
		w.page(metaPageKind, 0, meta.encode())
	}
	w.page(freelistPage, 0)
}

var padding [pageSize]byte

// page writes a page, and any that it overflows into, and returns its number.
func (w *pageWriter) page(kind uint16, count int, parts ...[]byte) (id uint64) {
	size := pageHeaderSize
	for _, part := range parts {
		size += len(part)
	}
	overflow := (size - 1) / pageSize
	id, w.pages = w.pages, w.pages+1+uint64(overflow)
	if w.out == nil {
		return id
	}
	header := native.AppendUint64(w.out.AvailableBuffer(), id)
	header = native.AppendUint16(native.AppendUint16(header, kind), uint16(count))
	w.write(native.AppendUint32(header, uint32(overflow)))
	w.write(parts...)
	w.write(padding[:(1+overflow)*pageSize-size])
	return id
}

func (w *pageWriter) write(parts ...[]byte) {
	for _, part := range parts {
		_, _ = w.out.Write(part) // A failure stays, and flush returns it.
	}
}

// flush returns the first failure.
func (w *pageWriter) flush() error {
	if w.out == nil {
		return nil
	}
	return w.out.Flush()
}

// link is an element of a branch: a page, and the first key under it.
type link struct {
	firstKey []byte
	page     uint64
}

// leaf writes the elements, then their keys and values. Each element says how far on its key is.
func (w *pageWriter) leaf(pairs []pair) (l link) {
	elements, parts := make([]byte, 0, len(pairs)*elementSize), make([][]byte, 1, 1+2*len(pairs))
	next := cap(elements)
	for _, p := range pairs {
		flags := 0
		if p.isBucket {
			flags = bucketElement
		}
		for _, field := range [...]int{flags, next - len(elements), len(p.key), len(p.value)} {
			elements = native.AppendUint32(elements, uint32(field))
		}
		parts, next = append(parts, p.key, p.value), next+len(p.key)+len(p.value)
	}
	if parts[0] = elements; len(pairs) > 0 {
		l.firstKey = pairs[0].key
	}
	l.page = w.page(leafPage, len(pairs), parts...)
	return l
}

func (w *pageWriter) branch(links []link) link {
	var elements, keys []byte
	for i, l := range links {
		elements = native.AppendUint32(elements, uint32((len(links)-i)*elementSize+len(keys)))
		elements = native.AppendUint64(native.AppendUint32(elements, uint32(len(l.firstKey))), l.page)
		keys = append(keys, l.firstKey...)
	}
	return link{links[0].firstKey, w.page(branchPage, len(links), elements, keys)}
}

// branchElements fit in a page with the longest keys, those of a log's parts.
const branchElements = (pageSize - pageHeaderSize) / (elementSize + 12)

// bucketWriter writes a bucket whose pairs come in key order. It holds one page of each level.
type bucketWriter struct {
	pages *pageWriter
	// leafPairs, if set, is the most pairs in a leaf.
	leafPairs int

	pairs []pair
	size  int
	// levels are the unwritten branches, lowest first.
	levels [][]link
}

// add keeps the pair's bytes until its leaf is written.
func (b *bucketWriter) add(p pair) {
	size := elementSize + len(p.key) + len(p.value)
	if len(b.pairs) > 0 && (len(b.pairs) == b.leafPairs || pageHeaderSize+b.size+size > pageSize) {
		b.endLeaf()
	}
	b.pairs, b.size = append(b.pairs, p), b.size+size
}

func (b *bucketWriter) endLeaf() {
	b.link(0, b.pages.leaf(b.pairs))
	b.pairs, b.size = b.pairs[:0], 0
}

func (b *bucketWriter) link(level int, l link) {
	if level == len(b.levels) {
		b.levels = append(b.levels, nil)
	}
	b.levels[level] = append(b.levels[level], l)
	if links := b.levels[level]; len(links) > branchElements {
		// Two stay for the next branch, since bbolt panics at one with a single child.
		written := len(links) - 2
		b.link(level+1, b.pages.branch(links[:written]))
		b.levels[level] = slices.Delete(links, 0, written)
	}
}

// finish writes the rest, and returns the pair that stands for the bucket in its parent.
func (b *bucketWriter) finish(name []byte, sequence uint64) pair {
	b.endLeaf()
	level := 0
	for ; len(b.levels[level]) > 1; level++ {
		b.link(level+1, b.pages.branch(b.levels[level]))
	}
	return pair{name, native.AppendUint64(native.AppendUint64(nil, b.levels[level][0].page), sequence), true}
}
