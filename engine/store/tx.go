package store

import (
	"math"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Tx reads and changes a store during [Store.Update].
type Tx struct {
	store *Store
	// bolt is nil while a scratch store has no file.
	bolt *bolt.Tx
	// err is the first failed read. It fails the whole commit.
	err error

	written []item
	undo    []undo

	// last saves Put from repeating the look-up of the Get before it.
	last struct {
		item
		valid, found bool
	}
}

// undo restores what the active table held before a write.
type undo struct {
	item
	held bool
}

// Get returns the key's entry, unless it has none or that has expired by now.
func (tx *Tx) Get(key Key, now time.Time) (Entry, bool) {
	s, found := tx.find(key)
	if !found || now.UnixMicro() >= s.expires {
		return Entry{}, false
	}
	return Entry{FirstSeen: time.UnixMicro(s.firstSeen).UTC(), Expires: time.UnixMicro(s.expires).UTC()}, true
}

// Put replaces the key's entry.
func (tx *Tx) Put(key Key, entry Entry) {
	tx.put(key, stamps{firstSeen: entry.FirstSeen.UnixMicro(), expires: entry.Expires.UnixMicro()})
}

// Forget removes the key's entry.
func (tx *Tx) Forget(key Key) {
	if s, found := tx.find(key); found {
		tx.put(key, stamps{firstSeen: s.firstSeen, expires: math.MinInt64})
	}
}

func (tx *Tx) put(key Key, s stamps) {
	s.keep = s.expires
	if hidden, found := tx.find(key); found {
		s.keep = max(s.keep, hidden.keep)
	}
	entries := tx.store.active.entries
	previous, held := entries[key]
	entries[key] = s
	tx.undo = append(tx.undo, undo{item{key, previous}, held})
	tx.written = append(tx.written, item{key, s})
	tx.last.stamps, tx.last.found = s, true
}

func (tx *Tx) find(key Key) (stamps, bool) {
	if !tx.last.valid || tx.last.key != key {
		tx.last.key, tx.last.valid = key, true
		tx.last.stamps, tx.last.found = tx.search(key)
	}
	return tx.last.stamps, tx.last.found
}

func (tx *Tx) search(key Key) (s stamps, found bool) {
	if s, found = tx.store.active.entries[key]; found {
		return s, true
	}
	if frozen := tx.store.frozen; frozen != nil {
		if s, found = frozen.entries[key]; found {
			return s, true
		}
	}
	if tx.err == nil {
		s, found, tx.err = tx.store.root.find(tx.bolt, key)
	}
	return s, found
}

func (tx *Tx) rollBack() {
	entries := tx.store.active.entries
	for _, u := range slices.Backward(tx.undo) {
		if u.held {
			entries[u.key] = u.stamps
		} else {
			delete(entries, u.key)
		}
	}
}
