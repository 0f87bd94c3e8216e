package decide

import (
	"slices"
	"time"

	"metering.dev/dedup/engine/internal/ledger"
	"metering.dev/dedup/engine/key"
)

// Candidates are records that have been validated, and wait for their keys to be looked up.
type Candidates struct {
	// Verdicts has an element for each record. A record without a key, such as an
	// invalid one, has its verdict already, unless the age limit rejects it. [Decider.Decide] fills in the others.
	Verdicts []Verdict
	// Keys[i] is the key of the record at Indexes[i].
	Keys    []key.Fingerprint
	Indexes []int
	// Usage has a line for each record, if the rule has a ledger.
	Usage ledger.Usage
	// Delays are those of the duplicates that [Decider.Decide] has found.
	Delays Delays

	action Action
	// previous has an element for each previous rule that the Decider looks up.
	previous []previousKeys
	// arrivals has an element for each key, if the rule reads arrival times from the records.
	arrivals []time.Time
	// details has an element for each record, if the rule has conflict fields or an age limit.
	details []detail
	// conflicts holds those that have been found, by their records' indexes.
	conflicts map[int]ConflictID
	// asNumber and asText combine the [key.Extractor.Numbers] of the records that have keys.
	asNumber, asText uint64
}

// detail is what a verdict needs of a record besides its key.
type detail struct {
	// timestamp is the age limit's, in Unix microseconds.
	timestamp               int64
	digest                  uint64
	hasTimestamp, hasDigest bool
}

// Conflict identifies the record with an index, if its verdict is [Conflict].
func (c *Candidates) Conflict(index int) ConflictID { return c.conflicts[index] }

// Append adds undecided candidates that the same Decider has read for the same action. It must have no previous rules.
func (c *Candidates) Append(other *Candidates) {
	for _, index := range other.Indexes {
		c.Indexes = append(c.Indexes, len(c.Verdicts)+index)
	}
	c.Verdicts, c.Keys = append(c.Verdicts, other.Verdicts...), append(c.Keys, other.Keys...)
	c.arrivals, c.details = append(c.arrivals, other.arrivals...), append(c.details, other.details...)
	for i := range other.Usage.Len() {
		c.Usage.Append(&other.Usage, i)
	}
	c.asNumber, c.asText = c.asNumber|other.asNumber, c.asText|other.asText
}

// DropInvalid removes the keys of undecided records that have been given an error code since they were read.
func (c *Candidates) DropInvalid() {
	kept := 0
	for i, index := range c.Indexes {
		if c.Verdicts[index].Code != Accepted {
			continue
		}
		c.Keys[kept], c.Indexes[kept] = c.Keys[i], index
		if c.arrivals != nil {
			c.arrivals[kept] = c.arrivals[i]
		}
		kept++
	}
	c.Keys, c.Indexes = c.Keys[:kept], c.Indexes[:kept]
	if c.arrivals != nil {
		c.arrivals = slices.Delete(c.arrivals, kept, len(c.arrivals))
	}
}
