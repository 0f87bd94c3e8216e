package decide

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"time"

	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/store"
)

// Under a rule with ConflictFields, a key's entry has their digest as its Ref. Its Tag says which fields
// those were, so that a digest is never compared with one of other fields.

// tagOf returns the tag of a list of conflict fields, which is zero only if there are none. Tags are stored,
// so they must never change.
func tagOf(fields []key.Path) uint16 {
	if len(fields) == 0 {
		return 0
	}
	hash := sha256.Sum256([]byte("dedup conflict fields 1\n" + joinPaths(fields)))
	return max(binary.BigEndian.Uint16(hash[:]), 1)
}

// ConflictID is what all the copies of one conflicting record have in common.
type ConflictID struct {
	Key store.Key
	// FirstSeen, in Unix microseconds, and FirstDigest are those of the key's first arrival. Once the key has
	// expired or been forgotten, the same record is another conflict or none.
	FirstSeen           int64
	FirstDigest, Digest uint64
}

// A conflict's marker is an entry that is stored like a key, and expires with the key. It says that the
// conflict has been reported, or else, if it has this Ref, that its record has been billed after all.
const billed = 1

// marker returns the marker's key. It ends as the record's key does, which puts both in one Kafka partition.
func (id ConflictID) marker() store.Key {
	text := append(append(make([]byte, 0, 64), "dedup conflict 1\n"...), id.Key[:]...)
	text = binary.BigEndian.AppendUint64(text, uint64(id.FirstSeen)) //nolint:gosec // Only the bits matter.
	hash := sha256.Sum256(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(text, id.FirstDigest), id.Digest))
	copy(hash[8:], id.Key[8:])
	return store.Key(hash[:])
}

// beforeAnyExpiry finds an entry that has expired, but not one that has been forgotten.
var beforeAnyExpiry = time.UnixMicro(math.MinInt64 / 2)

// First returns the entry of the first arrival, even if it has expired. It reports false
// if the key has been forgotten, deleted or accepted again.
func (id ConflictID) First(state State) (store.Entry, bool) {
	entry, found := state.Get(id.Key, beforeAnyExpiry)
	return entry, found && entry.FirstSeen.UnixMicro() == id.FirstSeen && entry.Ref == id.FirstDigest
}

// IsBilled reports whether the conflict has been replayed or remembered.
func (id ConflictID) IsBilled(state State, now time.Time) bool {
	marker, found := state.Get(id.marker(), now)
	return found && marker.Ref == billed
}

// IsReported reports whether the conflict has arrived, as far as the state shows. Dismissing its entry does not change that.
func (id ConflictID) IsReported(state State, now time.Time) bool {
	_, found := state.Get(id.marker(), now)
	return found
}

// MarkReported notes that the conflict has an error entry, and reports whether it had none.
func (id ConflictID) MarkReported(state State, now time.Time) (isNew bool) {
	marker := id.marker()
	if _, found := state.Get(marker, now); found {
		return false
	}
	first, _ := id.First(state)
	first.Ref = 0
	state.Put(marker, first)
	return true
}

// UnmarkReported lets the next copy of a conflict that has not been billed have an error entry again.
func (id ConflictID) UnmarkReported(state State) { state.Forget(id.marker()) }

// MarkBilled makes the copies of a conflict, which is the record at an index, duplicates. It restarts the timer
// of the current rule's key, so that they are remembered for as long as those of any accepted record.
func (d *Decider) MarkBilled(c *Candidates, index int, id ConflictID, state State, now time.Time) {
	first, _ := id.First(state)
	if key, hasKey := c.Key(index); key != id.Key {
		id.markBilled(first, state) // Its key is a previous rule's.
		if !hasKey {
			return
		}
		first = d.carryOver(key, first, state, now)
		id = id.under(key, first)
	}
	if expires := d.entryAt(now).Expires; expires.After(first.Expires) {
		first.Expires = expires
		state.Put(id.Key, first)
	}
	id.markBilled(first, state)
}

func (id ConflictID) markBilled(first store.Entry, state State) {
	first.Ref = billed
	state.Put(id.marker(), first)
	state.Put(anyConflictOf(id.Key, id.FirstSeen, id.FirstDigest).marker(), first)
}

// under returns the ID that the same record has as a conflict with another key's first arrival.
func (id ConflictID) under(key store.Key, first store.Entry) ConflictID {
	return ConflictID{key, first.FirstSeen.UnixMicro(), first.Ref, id.Digest}
}

// RepeatsOnly reports whether the record at an index has the conflict's key, and has been accepted under no other.
func (id ConflictID) RepeatsOnly(c *Candidates, index int, state State, now time.Time) (hasKey bool) {
	for key := range c.AllKeys(index) {
		if entry, seen := state.Get(key, now); key != id.Key && seen && entry.FirstSeen.UnixMicro() != id.FirstSeen {
			return false
		}
		hasKey = hasKey || key == id.Key
	}
	return hasKey
}

// anyConflictOf stands for all of a key's conflicts. No real one has the digest of the first arrival.
func anyConflictOf(key store.Key, firstSeen int64, firstDigest uint64) ConflictID {
	return ConflictID{key, firstSeen, firstDigest, firstDigest}
}

// HasBilledConflict reports whether any conflict with a key's first arrival has been replayed or remembered.
func HasBilledConflict(state State, key store.Key, first store.Entry) bool {
	return anyConflictOf(key, first.FirstSeen.UnixMicro(), first.Ref).IsBilled(state, beforeAnyExpiry)
}

// BilledDigest returns the digest of the record at an index. It reports whether a record with that digest is
// known to have been accepted under the key: as its first arrival, or as a conflict that has been billed.
func (d *Decider) BilledDigest(c *Candidates, index int, key store.Key, state State, now time.Time) (digest uint64, isBilled bool) {
	if d.tag == 0 {
		return 0, false
	}
	digest = c.details[index].digest
	first, found := state.Get(key, now)
	id := ConflictID{key, first.FirstSeen.UnixMicro(), first.Ref, digest}
	return digest, found && first.Tag == d.tag && (first.Ref == digest || id.IsBilled(state, now))
}

// conflictWith is given a duplicate and the entry of its key, and reports whether they conflict.
// It also returns the ID of a conflict that has been billed, and so no longer is one.
func (d *Decider) conflictWith(c *Candidates, index int, key store.Key, first store.Entry, state State, now time.Time) (id ConflictID, conflicts bool) {
	if d.tag == 0 || first.Tag != d.tag {
		return id, false
	}
	detail := &c.details[index]
	if !detail.hasDigest || first.Ref == detail.digest {
		return id, false
	}
	id = ConflictID{key, first.FirstSeen.UnixMicro(), first.Ref, detail.digest}
	markerKey := id.marker()
	marker, found := state.Get(markerKey, now)
	if found && first.Expires.After(marker.Expires) {
		marker.Expires = first.Expires
		state.Put(markerKey, marker)
	}
	return id, !found || marker.Ref != billed
}

// setConflict changes the verdict on a duplicate.
func (d *Decider) setConflict(c *Candidates, index int, id ConflictID) {
	if c.conflicts == nil {
		c.conflicts = map[int]ConflictID{}
	}
	duplicate := c.Verdicts[index]
	c.Verdicts[index], c.conflicts[index] = ConflictOf(duplicate.FirstSeen, duplicate.Expires, d.rule.PassDuplicates), id
}
