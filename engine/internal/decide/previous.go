package decide

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// After a change of key, a Decider also looks up the keys of previous rules. It never adds or prolongs
// one of those, so the time at which the last of them expires is known from the start.

// LookUpToo makes the Decider recognise the keys of previous rules. Call it before any other method.
func (d *Decider) LookUpToo(rules []Rule) {
	for _, rule := range rules {
		d.previous = append(d.previous, New(rule))
		d.rule.previousFallbacks = append(d.rule.previousFallbacks, rule.Match.Fallbacks...)
	}
}

// PreviousRules returns those that [Decider.LookUpToo] was given.
func (d *Decider) PreviousRules() (rules []Rule) {
	for _, previous := range d.previous {
		rules = append(rules, previous.rule)
	}
	return rules
}

// MetadataBefore returns the metadata that a record would have had before the change of key, which may have added headers.
func (d *Decider) MetadataBefore(metadata string) string {
	if metadata == "" || len(d.previous) == 0 {
		return metadata
	}
	headers := maps.Collect(HeadersIn(metadata))
	return MetadataReadBy(Rule{previousFallbacks: d.rule.previousFallbacks}).Collect(func(name string) []byte { return headers[name] }, nil)
}

// previousKeys are the records' keys under one previous rule. keys[i] is that of the record at indexes[i].
type previousKeys struct {
	keys    []key.Fingerprint
	indexes []int
}

// addPreviousKeys covers the valid records, including those that the current rule accepts without a key.
// To be forgotten, a record need not be valid, since it may have been accepted before it needed a new field.
func (d *Decider) addPreviousKeys(ctx context.Context, c *Candidates, records []record.Record) error {
	for _, previous := range d.previous {
		r, pool := previous.reader(Forget)
		p := previousKeys{make([]key.Fingerprint, 0, len(records)), make([]int, 0, len(records))}
		for i := 0; i < len(records) && ctx.Err() == nil; i++ {
			// Under CompareMissing, all the records that have none of the old fields would share one key.
			if (c.Verdicts[i].Code == Accepted || c.action == Forget) && r.read(&records[i], nil) == nil && !r.fields.MissesAll() {
				p.keys, p.indexes = append(p.keys, r.key(nil)), append(p.indexes, i)
			}
		}
		pool.Put(r)
		if err := ctx.Err(); err != nil {
			return err
		}
		c.previous = append(c.previous, p)
	}
	return nil
}

// Key returns the key that the current rule gives the record at an index, if it gives it one.
func (c *Candidates) Key(index int) (store.Key, bool) {
	if i, found := slices.BinarySearch(c.Indexes, index); found {
		return c.Keys[i], true
	}
	return store.Key{}, false
}

// AllKeys yields the keys of the record at an index: those under previous rules, and then the current one.
func (c *Candidates) AllKeys(index int) iter.Seq[store.Key] {
	return func(yield func(store.Key) bool) {
		for _, p := range c.previous {
			if i, found := slices.BinarySearch(p.indexes, index); found && !yield(p.keys[i]) {
				return
			}
		}
		if key, ok := c.Key(index); ok {
			yield(key)
		}
	}
}

// rememberedBefore returns, for each record, whether a previous rule remembers it. It returns nil if none does.
func (c *Candidates) rememberedBefore(state State, now time.Time) (isRemembered []bool) {
	for _, p := range c.previous {
		for i, key := range state.Prefetch(p.keys) {
			if _, seen := state.Get(key, now); !seen || c.Verdicts[p.indexes[i]].Code != Accepted {
				continue
			}
			if isRemembered == nil {
				isRemembered = make([]bool, len(c.Verdicts))
			}
			isRemembered[p.indexes[i]] = true
		}
	}
	return isRemembered
}

// decideKeyless finds the duplicates among the records that the current rule accepts without a key.
func (d *Decider) decideKeyless(c *Candidates, isRemembered []bool, state State, now time.Time) {
	for index, is := range isRemembered {
		if is && c.Verdicts[index].Code == Accepted {
			d.repeatPrevious(c, index, state, now)
		}
	}
}

// repeatPrevious gives its verdict to a record that a previous rule remembers. The record is a conflict only if it
// differs from the first arrival of each of its keys, since otherwise it has been billed.
func (d *Decider) repeatPrevious(c *Candidates, index int, state State, now time.Time) {
	var first store.Entry
	var conflict ConflictID
	var expires time.Time
	isConflict := true
	for key := range c.AllKeys(index) {
		entry, seen := state.Get(key, now)
		if !seen {
			continue
		}
		id, conflicts := d.conflictWith(c, index, key, entry, state, now)
		if expires.IsZero() || isConflict && !conflicts {
			first, conflict, isConflict = entry, id, conflicts
		}
		expires = later(expires, entry.Expires)
	}
	// Once a record has been remembered under the current rule, it no longer depends on the previous one.
	if key, ok := c.Key(index); ok && (d.rule.Window.Reset || c.action == Remember) {
		current := d.carryOver(key, first, state, now)
		expires = later(expires, current.Expires)
		if !isConflict && conflict != (ConflictID{}) {
			conflict.under(key, current).markBilled(current, state)
		}
	}
	c.Verdicts[index] = DuplicateOf(first.FirstSeen, expires, d.rule.PassDuplicates)
	c.Delays.Observe(now.Sub(first.FirstSeen))
	if isConflict {
		d.setConflict(c, index, conflict)
	}
}

// carryOver stores a first arrival under the current rule's key, unless that key is remembered, and starts its timer.
func (d *Decider) carryOver(key store.Key, first store.Entry, state State, now time.Time) store.Entry {
	expires := d.entryAt(now).Expires
	entry, seen := state.Get(key, now)
	if !seen {
		entry = first
	}
	if !seen || d.rule.Window.Reset && expires.After(entry.Expires) {
		entry.Expires = expires
		state.Put(key, entry)
	}
	return entry
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
