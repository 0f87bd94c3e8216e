package store

import (
	"cmp"
	"encoding"
	"fmt"
	"iter"
	"math"
	"slices"
	"sort"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Tx reads and changes a store during [Store.Update], [Store.Release] or [Store.View].
type Tx struct {
	store *Store
	// bolt is nil while a scratch store has no file.
	bolt *bolt.Tx
	// err is the first failed read. It fails the whole commit.
	err error

	// replaced holds, for each item at the end of the active table, what its slot held before.
	replaced []slot

	appended [logs][]Value
	// trimmed counts values, and grown bytes.
	trimmed [logs]uint64
	grown   [logs]int64
	// metadata is nil unless it was set. draft is a later value that has not been encoded yet, or nil.
	metadata []byte
	draft    encoding.BinaryMarshaler
	reserve  int64
	format   uint64

	blocks blockReader
	// inRuns is what the runs hold for the key that Prefetch has just yielded.
	inRuns result
	// last saves Put from repeating the look-up of the Get before it.
	last result
}

// Get returns the key's entry, unless it has none or that has expired by now.
func (tx *Tx) Get(key Key, now time.Time) (Entry, bool) {
	s, found := tx.find(key)
	if !found || now.UnixMicro() >= s.expires {
		return Entry{}, false
	}
	return s.entry(), true
}

// Put replaces the key's entry.
func (tx *Tx) Put(key Key, entry Entry) {
	if entry.Tag != 0 {
		tx.UpgradeFormat()
	}
	tx.put(key, entry.FirstSeen.UnixMicro(), entry.Expires.UnixMicro(), int64(entry.Ref), entry.Tag)
}

// Forget removes the key's entry.
func (tx *Tx) Forget(key Key) {
	if s, found := tx.find(key); found {
		tx.put(key, s.firstSeen, math.MinInt64, 0, 0)
	}
}

// Written yields the entries that have been put, in their order.
func (tx *Tx) Written() iter.Seq2[Key, Entry] {
	return func(yield func(Key, Entry) bool) {
		for _, it := range tx.store.active.items[tx.firstWritten():] {
			if !yield(it.key, it.entry()) {
				return
			}
		}
	}
}

// Append adds a value to a log and returns its number. The caller must not use the value's data afterwards.
func (tx *Tx) Append(log Log, value Value) uint64 {
	if log >= firstFormatLogs {
		tx.UpgradeFormat()
	}
	tx.appended[log] = append(tx.appended[log], value)
	tx.grown[log] += value.size()
	return tx.Span(log).End - 1
}

// Span returns the range of values that a log holds.
func (tx *Tx) Span(log Log) Span {
	span := tx.store.head.Logs[log]
	return Span{span.Start + tx.trimmed[log], span.End + uint64(len(tx.appended[log])), span.Bytes + tx.grown[log]}
}

// Read returns a log's value, which the caller may keep but not change. It reports
// false if there is none of that number, or the transaction has failed.
func (tx *Tx) Read(log Log, number uint64) (value Value, ok bool) {
	span, stored := tx.Span(log), tx.store.head.Logs[log]
	switch {
	case tx.err != nil || number < span.Start || number >= span.End:
		return value, false
	case number >= stored.End:
		return tx.appended[log][number-stored.End], true
	default:
		value, tx.err = log.read(tx.bolt, number)
		tx.store.file.countMappedRead(tx.bolt, value.size())
		return value, tx.err == nil
	}
}

// Search returns the number of a log's first value for which fn is true, or the log's
// end. It is a binary search, so fn should be false up to some value and true from it.
func (tx *Tx) Search(log Log, fn func(Value) bool) uint64 {
	span := tx.Span(log)
	return span.Start + uint64(sort.Search(span.Len(), func(i int) bool {
		value, ok := tx.Read(log, span.Start+uint64(i))
		return !ok || fn(value)
	}))
}

// TrimFirst deletes a log's first value, and reports whether there was one.
func (tx *Tx) TrimFirst(log Log) bool {
	value, ok := tx.Read(log, tx.Span(log).Start)
	if ok {
		tx.trimmed[log]++
		tx.grown[log] -= value.size()
	}
	return ok
}

// Trim deletes a log's values before end.
func (tx *Tx) Trim(log Log, end uint64) {
	for more := true; more && tx.Span(log).Start < end; {
		more = tx.TrimFirst(log)
	}
}

// Horizon returns the time by which data must have expired before it is deleted. It is behind the clock, in
// case that is set back or has jumped ahead.
func (tx *Tx) Horizon() time.Time { return time.UnixMicro(tx.store.horizon()).UTC() }

// Note returns the caller's metadata: one small value, which is empty in a new store.
func (tx *Tx) Note() []byte {
	tx.encodeDraft()
	if tx.metadata != nil {
		return tx.metadata
	}
	return tx.store.metadata
}

// SetNote replaces the metadata, which should be short.
func (tx *Tx) SetNote(note []byte) { tx.metadata, tx.draft = append([]byte{}, note...), nil }

// SetDraftNote is [Tx.SetNote] for a value that is encoded only when it is needed. Updates that
// share a commit can then pass their counters on to each other, and only the last are encoded.
func (tx *Tx) SetDraftNote(note encoding.BinaryMarshaler) { tx.draft = note }

// DraftNote returns the value of [Tx.SetDraftNote], or nil once it has been encoded or replaced.
func (tx *Tx) DraftNote() encoding.BinaryMarshaler { return tx.draft }

func (tx *Tx) encodeDraft() {
	if tx.draft != nil {
		note, err := tx.draft.MarshalBinary()
		tx.SetNote(note)
		tx.err = cmp.Or(tx.err, err)
	}
}

// Reserve returns how many bytes are kept free for [Store.Release], in addition to what
// trimming needs.
func (tx *Tx) Reserve() int64 { return tx.reserve }

// SetReserve changes that reserve. An update fails with [ErrFull] if the disk cannot provide it.
func (tx *Tx) SetReserve(bytes int64) { tx.reserve = bytes }

// UpgradeFormat gives the file the latest format, so that older programs refuse it. Call it
// in the commit that first stores something that they would misread.
func (tx *Tx) UpgradeFormat() { tx.format = latestFormat }

// Fail is for a caller that has read an invalid value. It fails the whole commit with
// [ErrDamaged], and stops the store.
func (tx *Tx) Fail(err error) { tx.err = cmp.Or(tx.err, fmt.Errorf("%w: %w", ErrDamaged, err)) }

// Err returns the failure that will fail the transaction, or nil.
func (tx *Tx) Err() error { return tx.err }

func (tx *Tx) changed() bool {
	return len(tx.replaced) > 0 || tx.metadata != nil || tx.reserve != tx.store.head.Reserve || tx.format != tx.store.format ||
		tx.trimmed != [logs]uint64{} || slices.ContainsFunc(tx.appended[:], func(values []Value) bool { return len(values) > 0 })
}

func (tx *Tx) save(out *bolt.Tx, next *head) error {
	if written := tx.store.active.items[tx.firstWritten():]; len(written) > 0 {
		packing := packingOf(written)
		tx.appended[journal] = []Value{{Data: packing.encodeBlock(written)}}
	}
	for log := range Log(logs) {
		for _, value := range tx.appended[log] {
			if err := log.append(out, &next.Logs[log], value); err != nil {
				return err
			}
		}
		if err := log.trim(out, &next.Logs[log], tx.Span(log).Start, tx.store.pins); err != nil {
			return err
		}
	}
	if tx.format != tx.store.format {
		if err := putMeta(out, versionKey, uint64Key(tx.format)); err != nil {
			return err
		}
	}
	if tx.metadata != nil {
		return putMeta(out, metadataKey, tx.metadata)
	}
	return nil
}

func (tx *Tx) put(key Key, firstSeen, expires, ref int64, tag uint16) {
	keepUntil := expires
	if hidden, found := tx.find(key); found {
		keepUntil = hidden.keepUntil()
	}
	s := newItemValue(firstSeen, expires, keepUntil, ref, tag)
	tx.replaced = append(tx.replaced, tx.store.active.add(item{key, s}))
	tx.last.value, tx.last.found = s, true
}

func (tx *Tx) firstWritten() int { return len(tx.store.active.items) - len(tx.replaced) }

func (tx *Tx) rollBack() {
	for _, replaced := range slices.Backward(tx.replaced) {
		tx.store.active.removeLast(replaced)
	}
}
