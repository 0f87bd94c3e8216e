package store

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// stamps are an entry's times, in microseconds since 1970.
type stamps struct {
	firstSeen, expires int64
	// keep is when the entry's space may be reclaimed. It is later than expires if
	// the entry hides an older one that lasts longer, which must never resurface.
	keep int64
	ref  int64
}

type item struct {
	key Key
	stamps
}

// prefixOf returns a key's first 64 bits, which place it in the tree and in filters.
func prefixOf(key Key) uint64 { return binary.BigEndian.Uint64(key[:8]) }

func compareKeys(a, b Key) int {
	if c := cmp.Compare(prefixOf(a), prefixOf(b)); c != 0 {
		return c
	}
	return cmp.Compare(binary.BigEndian.Uint64(a[8:]), binary.BigEndian.Uint64(b[8:]))
}

// table holds in memory the entries that are in the journal and not yet in a run.
type table struct {
	entries map[Key]stamps
	// written counts journal entries, of which a key that is reset has many.
	written int
	// keepAll is when all entries may be reclaimed.
	keepAll int64

	// Freezing sets the sequence number after the table's last commit, and the age
	// of its runs. That is the next run ID, which is above every earlier age.
	journalEnd, age uint64
}

func newTable() *table { return &table{entries: map[Key]stamps{}, keepAll: never} }

// count takes note of entries that have been committed.
func (t *table) count(items ...item) {
	t.written += len(items)
	for i := range items {
		t.keepAll = max(t.keepAll, items[i].keep)
	}
}

func (t *table) halfExpired(horizon int64) bool {
	live := 0
	for _, s := range t.entries {
		if s.keep > horizon {
			live++
		}
	}
	return 2*live <= t.written
}

// sorted returns the entries that must be kept beyond the horizon, in key order.
func (t *table) sorted(horizon int64) []item {
	items := make([]item, 0, len(t.entries))
	for key, s := range t.entries {
		if s.keep > horizon {
			items = append(items, item{key, s})
		}
	}
	slices.SortFunc(items, func(a, b item) int { return compareKeys(a.key, b.key) })
	return items
}
