package store

import "math/rand/v2"

// table holds in memory the entries that are in the journal and not yet in a run. Unlike a
// map it keeps every write in order, so its tail is both a commit's journal value and its undo log.
type table struct {
	items []item
	// The table is full at limit items, and is frozen a commit or so later. capacity allows for that.
	limit, capacity int
	// slots is a hash table of each key's newest item. It is probed linearly, and at most five
	// eighths full, so that the last commit into a table seldom makes it grow.
	slots []slot
	keys  int
	// multiplier is secret, so that no sender can search for keys that collide in the slots.
	multiplier uint64
	// keepAll is when all committed entries may be reclaimed.
	keepAll int64

	// These are set when the table is frozen. journalEnd is the journal's end after the table's last
	// commit. age is that of its runs: the next run ID, which is above every earlier age.
	journalEnd, age uint64
	// flushed counts the items that are in runs already.
	flushed int
}

// slot is empty if it is zero.
type slot struct {
	// hash lets most probes skip reading the item.
	hash uint32
	// number counts items from 1.
	number uint32
}

func newTable(limit int) *table {
	return &table{limit: limit, capacity: limit + limit/16, slots: make([]slot, 8), multiplier: rand.Uint64() | 1, keepAll: never} //nolint:gosec // The runtime's generator is ChaCha8.
}

// empty forgets everything, and keeps the memory.
func (t *table) empty() {
	clear(t.slots)
	t.items, t.keys, t.keepAll, t.flushed = t.items[:0], 0, never, 0
}

// home returns the first slot to probe for a key, and the key's hash.
func (t *table) home(key Key) (int, uint32) {
	hash := prefixOf(key) * t.multiplier >> 32
	return int(hash * uint64(len(t.slots)) >> 32), uint32(hash)
}

// touch brings the keys' slots into the processor's cache. It may be called on nil.
func (t *table) touch(keys []Key) (sum uint32) {
	for i := 0; t != nil && i < len(keys); i++ {
		home, _ := t.home(keys[i])
		sum += t.slots[home].number
	}
	return sum
}

// slotOf returns the key's slot or else the one that it would take, and the key's hash.
func (t *table) slotOf(key Key) (*slot, uint32) {
	for i, hash := t.home(key); ; i = (i + 1) & (len(t.slots) - 1) {
		if s := &t.slots[i]; s.number == 0 || s.hash == hash && t.items[s.number-1].key == key {
			return s, hash
		}
	}
}

// find may be called on nil.
func (t *table) find(key Key) (itemValue, bool) {
	if t != nil {
		if s, _ := t.slotOf(key); s.number > 0 {
			return t.items[s.number-1].itemValue, true
		}
	}
	return itemValue{}, false
}

// add returns what removeLast needs to undo it.
func (t *table) add(it item) (replaced slot) {
	if 8*t.keys >= 5*len(t.slots) {
		t.grow()
	}
	// Allocate the full capacity at once: untouched memory costs nothing, and growing in steps would touch several times as much.
	if len(t.items) == cap(t.items) && len(t.items) >= t.capacity/64 {
		t.items = append(make([]item, 0, max(t.capacity, len(t.items)/4*5+1)), t.items...)
	}
	t.items = append(t.items, it)
	return t.index(len(t.items))
}

func (t *table) index(number int) (replaced slot) {
	s, hash := t.slotOf(t.items[number-1].key)
	replaced, *s = *s, slot{hash, uint32(number)}
	if replaced.number == 0 {
		t.keys++
	}
	return replaced
}

// grow indexes the items in their order. No other key's probe then passes the last key's slot, so removeLast may empty it.
func (t *table) grow() {
	size := 2 * len(t.slots)
	for t.keys >= t.capacity/64 && 8*t.capacity > 5*size && size < 8*len(t.slots) {
		size *= 2
	}
	t.slots, t.keys = make([]slot, size), 0
	clear(t.slots) // New memory that is read before it is written takes two page faults instead of one.
	for i := range t.items {
		t.index(i + 1)
	}
}

func (t *table) removeLast(replaced slot) {
	s, _ := t.slotOf(t.items[len(t.items)-1].key)
	*s, t.items = replaced, t.items[:len(t.items)-1]
	if replaced.number == 0 {
		t.keys--
	}
}

// commit records that the items from the given index on will not be rolled back.
func (t *table) commit(from int) {
	for i := from; i < len(t.items); i++ {
		t.keepAll = max(t.keepAll, t.items[i].keepUntil())
	}
}

func (t *table) halfExpired(horizon int64) bool {
	live := 0
	for _, s := range t.slots {
		if s.number > 0 && t.items[s.number-1].keepUntil() > horizon {
			live++
		}
	}
	return 2*live <= len(t.items)
}
