package store

import (
	"cmp"
	"iter"
	"runtime"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"
)

// A look-up mostly waits: for memory at each table and filter, and for the disk if a block is not cached. Waiting
// for many addresses takes little longer than for one, so keys are looked up in batches.
const (
	memoryBatch = 32
	// A search is worth a goroutine from minShare keys on. maxShare bounds the reads that it has in flight.
	minShare, maxShare = 256, 1024
	maxSearches        = 4
)

// Prefetch yields the keys in order. Calls of [Tx.Get] and [Tx.Put] for the key just yielded are faster.
func (tx *Tx) Prefetch(keys []Key) iter.Seq2[int, Key] {
	return func(yield func(int, Key) bool) {
		s := tx.store
		tx.replaced = slices.Grow(tx.replaced, len(keys))
		var matches []match
		for i, searched := 0, 0; i < len(keys); i++ {
			if i == searched {
				matches, searched = tx.searchAhead(keys, i)
			}
			if i%memoryBatch == 0 {
				batch := keys[i:min(i+memoryBatch, len(keys))]
				s.touched += s.active.touch(batch) + s.frozen.touch(batch)
			}
			if len(matches) > 0 && matches[0].index == i {
				tx.inRuns, matches = matches[0].result, matches[1:]
			} else {
				tx.inRuns = result{key: keys[i], isValid: tx.err == nil}
			}
			if !yield(i, keys[i]) {
				return
			}
		}
	}
}

// match is a key that passes some run's filter. Its result is not valid if a block could not be read.
type match struct {
	index  int
	result result
}

// searchAhead searches the runs for the keys from start up to an end that it chooses, on several cores if they are many.
func (tx *Tx) searchAhead(keys []Key, start int) (matches []match, end int) {
	s, left := tx.store, len(keys)-start
	if s.inRuns.entries == 0 {
		return nil, len(keys)
	}
	if left < 2*minShare {
		return s.root.findAll(&tx.blocks, keys, start), len(keys)
	}
	n := min(runtime.GOMAXPROCS(0), maxSearches, left/minShare)
	size := min(left, n*maxShare)
	var others sync.WaitGroup
	var found [maxSearches][]match
	var failures [maxSearches]error
	for i := 1; i < n; i++ {
		others.Go(func() {
			failures[i] = s.file.view(func(view *bolt.Tx) error {
				found[i] = s.root.findAll(new(s.file.blockReader(view)), keys[:start+size*(i+1)/n], start+size*i/n)
				return nil
			})
		})
	}
	defer others.Wait() // After a panic, the store's lock must not be released under them.
	found[0] = s.root.findAll(&tx.blocks, keys[:start+size/n], start)
	others.Wait()
	tx.err = cmp.Or(tx.err, cmp.Or(failures[:]...))
	return slices.Concat(found[:]...), start + size
}

// findAll returns the matches among the keys from start on. It first reads only the blocks that are cached,
// which starts the reads of all the others.
func (n *node) findAll(blocks *blockReader, keys []Key, start int) []match {
	search := func(key Key) result {
		value, found, err := n.search(blocks, key, nil)
		return result{key, value, err == nil, found}
	}
	filters, ok := filterBatches.Get().(*filterBatch)
	if !ok {
		filters = new(filterBatch)
	}
	defer filterBatches.Put(filters)
	matches := make([]match, 0, (len(keys)-start)/8)
	blocks.pages.OnlyCached = len(keys)-start > 1
	for batch := range slices.Chunk(keys[start:], memoryBatch) {
		filters.fetch(n, batch)
		for i, key := range batch {
			if anyMayHold(filters.lines[filters.starts[i]:filters.starts[i+1]], key) {
				matches = append(matches, match{start + i, search(key)})
			}
		}
		start += len(batch)
	}
	blocks.pages.OnlyCached = false
	for i, m := range matches {
		if !m.result.isValid {
			matches[i].result = search(m.result.key)
		}
	}
	return matches
}

// filterBatch has each key's line in every filter along its path. Those of the i-th key are lines[starts[i]:starts[i+1]].
type filterBatch struct {
	lines  []*filterLine
	starts [memoryBatch + 1]int
	// touched uses what was read, so that the compiler does not remove the reads.
	touched uint32
}

var filterBatches sync.Pool

// fetch lists the lines, and brings them into the processor's cache.
func (b *filterBatch) fetch(root *node, keys []Key) {
	lines := b.lines[:0]
	for i, key := range keys {
		for n := root; n != nil; n = n.toward(key) {
			for _, filter := range n.filters {
				lines = append(lines, filter.line(key, n.bits()))
			}
		}
		b.starts[i+1] = len(lines)
	}
	var sum uint32
	for _, line := range lines {
		sum += uint32(line[0])
	}
	b.lines, b.touched = lines, sum
}

func anyMayHold(lines []*filterLine, key Key) bool {
	probe := probeOf(key)
	for _, line := range lines {
		if line.mayHold(&probe) {
			return true
		}
	}
	return false
}
