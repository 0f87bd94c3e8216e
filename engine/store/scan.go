package store

import (
	"cmp"
	"iter"
	"time"
)

// Entries yields each key's newest entry, in no particular order, unless every entry that the key has had
// has expired by now. So an entry that has expired is yielded only if it cuts an earlier one short, as
// [Tx.Forget] does. The caller must not write meanwhile. A failed read ends the entries, and fails the transaction.
func (tx *Tx) Entries(now time.Time) iter.Seq2[Key, Entry] {
	return func(yield func(Key, Entry) bool) {
		for it, from := range tx.stored() {
			if it.keepUntil() <= now.UnixMicro() || tx.isHidden(it.key, from) {
				continue
			}
			if tx.err != nil || !yield(it.key, it.entry()) {
				return
			}
		}
	}
}

// holder is the table or the run that holds an item.
type holder struct {
	table *table
	run   *run
}

// stored yields the newest item of each key in each table and run. It holds one block at a time.
func (tx *Tx) stored() iter.Seq2[item, holder] {
	return func(yield func(item, holder) bool) {
		for _, t := range []*table{tx.store.active, tx.store.frozen} {
			for i := 0; t != nil && i < len(t.slots); i++ {
				if number := t.slots[i].number; number > 0 && !yield(t.items[number-1], holder{table: t}) {
					return
				}
			}
		}
		for n := range tx.store.root.all() {
			for _, r := range n.runs {
				if !tx.yieldRun(r, yield) {
					return
				}
			}
		}
	}
}

// yieldRun reports whether it has yielded all of a run's items.
func (tx *Tx) yieldRun(r *run, yield func(item, holder) bool) bool {
	var items []item
	tx.blocks.readAhead(r)
	for slot := uint32(0); slot < r.Blocks && tx.err == nil; slot++ {
		b, err := tx.blocks.read(r, slot)
		if err != nil {
			tx.err = err
			return false
		}
		// A look-up by the caller would overwrite the block.
		items = b.appendItems(items[:0])
		for _, it := range items {
			if !yield(it, holder{run: r}) {
				return false
			}
		}
	}
	return tx.err == nil
}

// isHidden reports whether something newer than the holder has the key.
func (tx *Tx) isHidden(key Key, in holder) bool {
	for _, t := range []*table{tx.store.active, tx.store.frozen} {
		if t != nil && t == in.table {
			return false
		}
		if _, found := t.find(key); found {
			return true
		}
	}
	_, found, err := tx.store.root.search(&tx.blocks, key, in.run)
	tx.err = cmp.Or(tx.err, err)
	return found
}
