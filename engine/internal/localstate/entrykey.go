package localstate

import (
	"context"
	"slices"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// entryKey is the key of an undelivered entry's record.
type entryKey struct {
	// key is the current rule's, if that gives the record one. remembered, which may be a previous rule's, is the holder's.
	key, remembered store.Key
	holder          holder
	// firstSeen is when the holder was accepted.
	firstSeen time.Time
	// record is the entry's, in the form that has the key.
	record record.Record
	// digest is that of its conflict fields, if the key is remembered.
	digest uint64
	// isSuperseded is set if a previous rule remembers this record, and the current rule has since accepted another with its key.
	isSuperseded bool
}

// holder says for which record a key is remembered.
type holder int

const (
	// keyless is for a record that has no key.
	keyless holder = iota
	// nobody holds a key that has expired or been forgotten.
	nobody
	thisRecord
	laterRecord
)

func findKey(decider *decide.Decider, tx *store.Tx, e *storedEntry, now time.Time) entryKey {
	forms := []record.Record{e.record.Record}
	if e.isFormat1() {
		if row, ok := format1Row(e.record.Bytes); ok {
			forms = append(forms, row)
		}
	}
	candidates, _ := decider.KeysFor(context.Background(), decide.Forget, forms, nil) // Only a context can fail it.
	k := entryKey{holder: keyless, record: forms[0]}
	for i, form := range forms {
		keys := slices.Collect(candidates.AllKeys(i))
		if len(keys) > 0 && k.holder == keyless {
			k = entryKey{key: keys[len(keys)-1], holder: nobody, record: form}
		}
		for _, key := range keys {
			entry, found := tx.Get(key, now)
			if !found {
				continue
			}
			digest, _ := decider.BilledDigest(candidates, i, key, tx, now)
			k = entryKey{key: keys[len(keys)-1], remembered: key, holder: thisRecord, firstSeen: entry.FirstSeen, record: form, digest: digest}
			if !entry.FirstSeen.After(e.accepted()) {
				if current, hasKey := candidates.Key(i); hasKey && current != key {
					other, _ := tx.Get(current, now)
					k.isSuperseded = other.FirstSeen.After(e.accepted())
				}
				return k
			}
			k.holder = laterRecord
		}
		if k.holder == laterRecord {
			break
		}
	}
	return k
}

// isFormat1 reports whether an undelivered entry was made by the first release.
func (e *storedEntry) isFormat1() bool { return e.origin.accepted == 0 }

// accepted returns when an undelivered entry's record was accepted. Format 1 knows only when it was refused.
func (e *storedEntry) accepted() time.Time {
	if e.isFormat1() {
		return e.at
	}
	return time.UnixMicro(e.origin.accepted)
}
