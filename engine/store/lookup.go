package store

import "slices"

func (tx *Tx) find(key Key) (itemValue, bool) {
	if !tx.last.isFor(key) {
		value, found := tx.search(key)
		tx.last = result{key, value, true, found}
	}
	return tx.last.value, tx.last.found
}

// result is what a search for a key has found. The zero value is for no key.
type result struct {
	key            Key
	value          itemValue
	isValid, found bool
}

func (r *result) isFor(key Key) bool { return r.isValid && r.key == key }

// search goes from the newest entries to the oldest.
func (tx *Tx) search(key Key) (s itemValue, found bool) {
	if s, found := tx.store.active.find(key); found {
		return s, true
	}
	if s, found := tx.store.frozen.find(key); found || tx.err != nil {
		return s, found
	}
	if tx.inRuns.isFor(key) {
		return tx.inRuns.value, tx.inRuns.found
	}
	s, found, tx.err = tx.store.root.search(&tx.blocks, key, nil)
	return s, found
}

// search searches the runs of a node and its descendants that are newer than until, or all of them if that is nil.
func (n *node) search(blocks *blockReader, key Key, until *run) (s itemValue, found bool, err error) {
	probe := probeOf(key)
	for ; n != nil; n = n.toward(key) {
		for i, filter := range slices.Backward(n.filters) {
			if until != nil && n.runs[i] == until {
				return itemValue{}, false, nil
			}
			if !filter.line(key, n.bits()).mayHold(&probe) {
				continue
			}
			s, found, err = n.runs[i].find(blocks, key)
			if found || err != nil {
				return s, found, err
			}
		}
	}
	return itemValue{}, false, nil
}
