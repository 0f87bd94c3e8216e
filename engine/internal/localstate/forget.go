package localstate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// forgetting dismisses the undelivered entries of the records that a request forgets. Their sender
// is about to send them again, after which a replay of the entries would bill them twice.
//
// Each record dismisses one entry at most, since its key may have entries from several windows.
// The entries are searched before the commit, which then reads only those found and any newer ones.
type forgetting struct {
	decider *decide.Decider
	scan    *errorScan
	// candidates are the request's records as they were sent.
	candidates *decide.Candidates
	// byText and byKey hold the indexes of the request's records.
	byText map[textHash][]int
	byKey  map[store.Key][]int
	// values are those of the undelivered log that had a match.
	values    []uint64
	dismissed int64
}

type textHash [sha256.Size]byte

// hashOf includes the metadata, since records with the same text may have different IDs in a header.
func hashOf(text []byte, metadata string) textHash {
	return sha256.Sum256(append([]byte(metadata), bytes.TrimSpace(text)...))
}

// match is an entry, and those of the request's records that could stand for it.
type match struct {
	id        int64
	records   []int
	closeness closeness
	// key is the entry's.
	key entryKey
}

// closeness orders matches, the best first.
type closeness int

const (
	sameTextAndWindow closeness = iota
	sameText
	sameKeyAndWindow
	sameExpiredKey
)

func (f *forgetting) match(tx *store.Tx, e *storedEntry, now time.Time) (m match, ok bool) {
	if e.isResolved {
		return m, false
	}
	k := findKey(f.decider, tx, e, now)
	switch withText := f.byText[hashOf(e.text(), e.record.Metadata)]; {
	case withText != nil && k.holder == thisRecord:
		m = match{e.id, withText, sameTextAndWindow, k}
	case withText != nil:
		m = match{e.id, withText, sameText, k}
	case k.holder == thisRecord:
		// A replayed conflict or a change of key gives a key several accepted records, and one of them does not stand for another.
		records := slices.DeleteFunc(slices.Clone(f.byKey[k.key]), func(i int) bool {
			digest, isBilled := f.decider.BilledDigest(f.candidates, i, k.remembered, tx, now)
			return isBilled && digest != k.digest || !slices.Contains(slices.Collect(f.candidates.AllKeys(i)), k.remembered)
		})
		m = match{e.id, records, sameKeyAndWindow, k}
	case k.holder == nobody:
		m = match{e.id, f.byKey[k.key], sameExpiredKey, k}
	}
	return m, len(m.records) > 0
}

func (d *Durable) prepareForget(ctx context.Context, p *pending) (err error) {
	f := &forgetting{decider: d.decider, candidates: p.candidates, byText: map[textHash][]int{}, byKey: map[store.Key][]int{}}
	for i, r := range p.request.Records {
		if text, err := r.AppendJSON(nil); err == nil {
			hash := hashOf(text, r.Metadata)
			f.byText[hash] = append(f.byText[hash], i)
		}
	}
	for i := range p.request.Records {
		for key := range p.candidates.AllKeys(i) {
			f.byKey[key] = append(f.byKey[key], i)
		}
	}
	f.scan, err = newErrorScan(d.commits)
	if err != nil {
		return err
	}
	records, now := slices.Clone(p.request.Records), d.options.Now()
	err = f.scan.run(ctx, undeliveredLog, ErrorQuery{}, d.commits.View, func(tx *store.Tx, values values) {
		for number, entries := range values {
			for i := range entries {
				if m, ok := f.match(tx, &entries[i], now); ok {
					f.values = append(f.values, number)
					m.restoreRow(records)
				}
			}
		}
	})
	if err != nil {
		return err
	}
	p.forgetting = f
	p.candidates, err = d.decider.KeysFor(ctx, decide.Forget, records, nil)
	return err
}

// restoreRow turns records back into the CSV row that the error output showed as their JSON,
// because the key to forget is the row's.
func (m match) restoreRow(records []record.Record) {
	if row := m.key.record; m.closeness <= sameText && row.Header != nil {
		for _, i := range m.records {
			records[i] = record.Record{Header: row.Header, Bytes: bytes.Clone(row.Bytes), Metadata: row.Metadata}
		}
	}
}

// dismissEntries runs in the request's commit, before the keys are forgotten.
func (f *forgetting) dismissEntries(tx *store.Tx, now time.Time) {
	numbers := slices.Compact(f.values)
	for number := f.scan.ends[undeliveredLog]; number < tx.Span(undeliveredLog).End; number++ {
		numbers = append(numbers, number)
	}
	if len(numbers) == 0 {
		return
	}
	f.scan.resolved.catchUp(tx)
	found := func(yield func(uint64, []storedEntry) bool) {
		for _, number := range numbers {
			value, _ := tx.Read(undeliveredLog, number) // It has no entries if they have been resolved and deleted since.
			if !yield(number, f.scan.decode(tx, undeliveredLog, value)) {
				return
			}
		}
	}
	chosen, c, r := f.choose(tx, found, now), readCounters(tx), resolver{log: undeliveredLog}
	for number, entries := range found {
		r.pass(number, entries, func(e *storedEntry) bool {
			if chosen[e.id] {
				c.Outbox.dismiss(e.verdict.Code)
			}
			return chosen[e.id]
		})
	}
	f.dismissed = int64(len(chosen))
	appendRanges(tx, now, r.ranges)
	c.write(tx)
}

// choose gives each record its closest entry, or the newest of several, and returns their IDs.
func (f *forgetting) choose(tx *store.Tx, found values, now time.Time) map[int64]bool {
	var matches []match
	for _, entries := range found {
		for i := range entries {
			if m, ok := f.match(tx, &entries[i], now); ok {
				matches = append(matches, match{id: m.id, records: m.records, closeness: m.closeness})
			}
		}
	}
	slices.SortFunc(matches, func(a, b match) int { return cmp.Or(cmp.Compare(a.closeness, b.closeness), cmp.Compare(b.id, a.id)) })
	chosen, used := map[int64]bool{}, map[int]bool{}
	for _, m := range matches {
		if i := slices.IndexFunc(m.records, func(record int) bool { return !used[record] }); i >= 0 {
			chosen[m.id], used[m.records[i]] = true, true
		}
	}
	return chosen
}

// finishForget runs after the commit, so the request has succeeded whatever happens here.
func (d *Durable) finishForget(f *forgetting) {
	if f.dismissed == 0 {
		return
	}
	d.options.Log.Info("the error entries of forgotten records were dismissed", "dismissed", f.dismissed)
	if err := d.reclaimResolved(); err != nil {
		d.options.Log.Warn("the space of resolved error entries cannot be reclaimed yet", "error", err)
	}
}
