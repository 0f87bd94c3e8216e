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
	// A runSearch is worth a goroutine from minShare keys on. maxShare bounds its memory.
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
				s.searches[0].touched += s.active.touch(batch) + s.frozen.touch(batch)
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
		return slices.Clone(s.searches[0].find(&s.root, &tx.blocks, keys, start)), len(keys)
	}
	n := min(runtime.GOMAXPROCS(0), maxSearches, left/minShare)
	size := min(left, n*maxShare)
	var others sync.WaitGroup
	var found [maxSearches][]match
	var failures [maxSearches]error
	for i := 1; i < n; i++ {
		others.Go(func() {
			failures[i] = s.file.view(func(view *bolt.Tx) error {
				found[i] = s.searches[i].find(&s.root, new(s.file.blockReader(view)), keys[:start+size*(i+1)/n], start+size*i/n)
				return nil
			})
		})
	}
	defer others.Wait() // After a panic, the store's lock must not be released under them.
	found[0] = s.searches[0].find(&s.root, &tx.blocks, keys[:start+size/n], start)
	others.Wait()
	tx.err = cmp.Or(tx.err, cmp.Or(failures[:]...))
	return slices.Concat(found[:]...), start + size
}

// runSearch is the memory in which one goroutine searches the runs.
type runSearch struct {
	matches []match
	lines   []*filterLine
	// ends[i] is where the lines of a batch's i-th key end.
	ends [memoryBatch]int
	// touched uses what was read, so that the compiler does not remove the reads.
	touched uint32
}

// find returns the matches among the keys from start on. They are valid until the next call. It first reads only blocks
// that are cached, which starts the reads of all the others.
func (r *runSearch) find(root *node, blocks *blockReader, keys []Key, start int) []match {
	search := func(key Key) result {
		value, found, err := root.search(blocks, key, nil)
		return result{key, value, err == nil, found}
	}
	r.matches, blocks.pages.OnlyCached = r.matches[:0], len(keys)-start > 1
	for batch := range slices.Chunk(keys[start:], memoryBatch) {
		r.fetchLines(root, batch)
		from := 0
		for i, key := range batch {
			if anyMayHold(r.lines[from:r.ends[i]], key) {
				r.matches = append(r.matches, match{start + i, search(key)})
			}
			from = r.ends[i]
		}
		start += len(batch)
	}
	blocks.pages.OnlyCached = false
	for i, m := range r.matches {
		if !m.result.isValid {
			r.matches[i].result = search(m.result.key)
		}
	}
	return r.matches
}

// fetchLines lists each key's line in every filter along its path, and brings those into the processor's cache.
func (r *runSearch) fetchLines(root *node, keys []Key) {
	lines := r.lines[:0]
	for i, key := range keys {
		for n := root; n != nil; n = n.toward(key) {
			for _, filter := range n.filters {
				lines = append(lines, filter.line(key, n.bits()))
			}
		}
		r.ends[i] = len(lines)
	}
	var sum uint32
	for _, line := range lines {
		sum += uint32(line[0])
	}
	r.lines, r.touched = lines, sum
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
