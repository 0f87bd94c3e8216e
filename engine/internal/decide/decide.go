// Package decide is the deduplication logic that batch, HTTP and Kafka share. It does
// no I/O, and does not know where records come from. A source takes three steps:
//
//  1. [Decider.Keys] validates records and computes their keys. It needs no state, so
//     sources run it in parallel, outside any lock.
//  2. [Decider.Decide] looks the keys up in a [State], in order, and completes the verdicts.
//  3. [Route] sends each record to the [Destinations] that its verdict calls for.
//
// The source then commits the state and the destinations together.
package decide

import (
	"iter"
	"sync"
	"time"

	"metering.dev/dedup/engine/store"
)

// Decider applies one rule. It is safe for concurrent use.
type Decider struct {
	rule Rule
	// age is nil, and tag is zero, unless the rule has an age limit and conflict fields.
	age *ageCheck
	tag uint16
	// keyReaders are for the actions that ignore the age limit and the ledger.
	readers, keyReaders sync.Pool
	spellings           spellingLog
	// previous compute the keys of the previous rules.
	previous []*Decider
}

// New returns the Decider for a rule.
func New(rule Rule) *Decider {
	return &Decider{
		rule: rule, age: newAgeCheck(rule.AgeLimit), tag: tagOf(rule.ConflictFields),
		spellings: spellingLog{names: namesInKeyOrder(rule.Match.Fields), fields: Spellings{}},
	}
}

// Rule returns the rule that the Decider applies.
func (d *Decider) Rule() Rule { return d.rule }

// State is the remembered keys, as one transaction sees them. The methods are those of [store.Tx].
type State interface {
	Prefetch(keys []store.Key) iter.Seq2[int, store.Key]
	Get(key store.Key, now time.Time) (store.Entry, bool)
	Put(key store.Key, entry store.Entry)
	Forget(key store.Key)
}

// Decide gives each candidate its verdict, and puts the new keys in the state. The records
// arrive at now, unless the rule has read an arrival time from each.
func (d *Decider) Decide(c *Candidates, state State, now time.Time) {
	d.CheckAge(c, now)
	fresh, hasDigests := d.entryAt(now), d.tag != 0 && c.details != nil
	isRememberedBefore := c.rememberedBefore(state, now)
	for i, key := range state.Prefetch(c.Keys) {
		if c.arrivals != nil {
			now = c.arrivals[i]
			fresh = d.entryAt(now)
		}
		index := c.Indexes[i]
		if isRememberedBefore != nil && isRememberedBefore[index] {
			d.repeatPrevious(c, index, state, now)
			continue
		}
		verdict := &c.Verdicts[index]
		entry, seen := state.Get(key, now)
		if !seen {
			entry = fresh
			if hasDigests && c.details[index].hasDigest {
				entry.Ref, entry.Tag = c.details[index].digest, d.tag
			}
			state.Put(key, entry)
			verdict.Output = true
			continue
		}
		if d.rule.Window.Reset && fresh.Expires.After(entry.Expires) {
			entry.Expires = fresh.Expires
			state.Put(key, entry)
		}
		*verdict = DuplicateOf(entry.FirstSeen, entry.Expires, d.rule.PassDuplicates)
		c.Delays.Observe(now.Sub(entry.FirstSeen))
		if !hasDigests {
			continue
		}
		if id, conflicts := d.conflictWith(c, index, key, entry, state, now); conflicts {
			d.setConflict(c, index, id)
		}
	}
	d.decideKeyless(c, isRememberedBefore, state, now)
}

// entryAt returns the entry for a key that first arrives at the given time. The expiry is
// rounded as the store rounds it, so that it compares equal with one that is read back.
func (d *Decider) entryAt(arrival time.Time) store.Entry {
	return store.Entry{FirstSeen: arrival, Expires: d.rule.Window.Expiry(arrival).UTC().Truncate(time.Microsecond)}
}

// Apply carries out an action on the candidates. For [Lookup], the caller must then
// discard the changes to the state.
func (d *Decider) Apply(action Action, c *Candidates, state State, now time.Time) {
	if action == Forget {
		forget(c, state, now)
	} else {
		d.Decide(c, state, now)
	}
}

func forget(c *Candidates, state State, now time.Time) {
	for i, v := range c.Verdicts {
		if v.Code == Accepted {
			c.Verdicts[i] = Forgotten(false)
		}
	}
	forgetKeys(c, c.Keys, c.Indexes, state, now)
	for _, p := range c.previous {
		forgetKeys(c, p.keys, p.indexes, state, now)
	}
}

func forgetKeys(c *Candidates, keys []store.Key, indexes []int, state State, now time.Time) {
	for i, key := range state.Prefetch(keys) {
		if _, seen := state.Get(key, now); seen {
			state.Forget(key)
			c.Verdicts[indexes[i]] = Forgotten(true)
		}
	}
}
