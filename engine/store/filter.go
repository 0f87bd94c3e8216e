package store

import (
	"encoding/binary"
	"math/bits"
)

// filter is a blocked Bloom filter: a key sets one bit in each of the eight words
// of one line, so a probe costs a single cache miss. It is stored as it is held,
// which a library's filter could not promise from one version to the next.
type filter []byte

const (
	filterLineSize = 32
	// keysPerFilterLine spends two bytes a key, and lets about one absent key in 800 by.
	keysPerFilterLine = 16
)

func newFilter(keys int) filter {
	return make(filter, (keys/keysPerFilterLine+1)*filterLineSize)
}

// line picks by the key's prefix, less the leading bits that all keys of a run share.
func (f filter) line(key Key, shared int) *[filterLineSize]byte {
	i, _ := bits.Mul64(prefixOf(key)<<shared, uint64(len(f)/filterLineSize))
	return (*[filterLineSize]byte)(f[i*filterLineSize:])
}

// probe is the bits that a key sets in its line, two 32-bit words at a time.
type probe [4]uint64

// probeOf needs no hash function: the key is one.
func probeOf(key Key) (p probe) {
	for i := range p {
		p[i] = 1<<(key[8+2*i]%32) | 1<<(32+key[9+2*i]%32)
	}
	return p
}

func (f filter) add(key Key, shared int) {
	line := f.line(key, shared)
	for i, mask := range probeOf(key) {
		binary.LittleEndian.PutUint64(line[8*i:], binary.LittleEndian.Uint64(line[8*i:])|mask)
	}
}

func (f filter) mayHold(key Key, shared int, p *probe) bool {
	line := f.line(key, shared)
	var unset uint64
	for i, mask := range p {
		unset |= mask &^ binary.LittleEndian.Uint64(line[8*i:])
	}
	return unset == 0
}
