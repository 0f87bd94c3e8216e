package store

import "encoding/binary"

// filter is a blocked Bloom filter: a key sets one bit in each of the eight words
// of one line, so a probe costs a single cache miss. Its bytes are part of the file's
// format, which a library's filter could not keep stable from one version to the next.
type filter []byte

type filterLine [filterLineSize]byte

const (
	filterLineSize = 32
	// keysPerFilterLine costs two bytes a key, and gives about one false positive in 800.
	keysPerFilterLine = 16
	heapPage          = 8 << 10
)

func newFilter(keys int) filter {
	size := (keys/keysPerFilterLine + 1) * filterLineSize
	// Go allocates a large slice in whole pages. The typical run's filter would otherwise just spill into a ninth.
	if spill := size % heapPage; size > 4*heapPage && spill < size/32 {
		size -= spill
	}
	// Unlike make, append sets the capacity to what was really allocated, which indexBytes reports.
	return append(filter{}, make(filter, size)...)
}

func (f filter) line(key Key, shared int) *filterLine {
	return (*filterLine)(f[spread(key, shared, len(f)/filterLineSize)*filterLineSize:])
}

// probe is the bits that a key sets in its line, two 32-bit words at a time.
type probe [4]uint64

// probeOf needs no hash function: the key is already a hash.
func probeOf(key Key) probe {
	word := func(i int) uint64 { return 1<<(key[8+2*i]%32) | 1<<(32+key[9+2*i]%32) }
	return probe{word(0), word(1), word(2), word(3)}
}

func (f filter) add(key Key, shared int) {
	line := f.line(key, shared)
	for i, mask := range probeOf(key) {
		binary.LittleEndian.PutUint64(line[8*i:], binary.LittleEndian.Uint64(line[8*i:])|mask)
	}
}

func (l *filterLine) mayHold(p *probe) bool {
	le := binary.LittleEndian
	return p[0]&^le.Uint64(l[0:8])|p[1]&^le.Uint64(l[8:16])|p[2]&^le.Uint64(l[16:24])|p[3]&^le.Uint64(l[24:32]) == 0
}
