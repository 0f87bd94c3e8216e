package localstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// ErrNoKey refuses to explain a record from which the rule cannot compute a key.
var ErrNoKey = errors.New("the record has no key")

// keyMatcher recognises the records that have one key.
type keyMatcher struct {
	decider *decide.Decider
	key     store.Key
}

// KeyOf returns the key under which a record is explained. The record needs only the fields of its key.
func KeyOf(rule decide.Rule, r record.Record) (store.Key, error) {
	m, err := newKeyMatcher(rule, r)
	return m.key, err
}

func newKeyMatcher(rule decide.Rule, r record.Record) (keyMatcher, error) {
	// These read other fields, and would deny a key to a record that is too old.
	rule.ConflictFields, rule.AgeLimit, rule.Ledger = nil, nil, nil
	if rule.OnMissingField == decide.AcceptMissing {
		rule.OnMissingField = decide.RejectMissing // Its verdict names the field.
	}
	m := keyMatcher{decider: decide.New(rule)}
	candidates := m.candidates([]record.Record{r})
	switch verdict := candidates.Verdicts[0]; verdict.Code {
	case decide.Accepted:
		m.key = candidates.Keys[0]
		return m, nil
	case decide.MissingTimestamp, decide.InvalidTimestamp:
		return m, fmt.Errorf("%w: %s; this meter's keys include the calendar window of that timestamp, so give the event's own time, in the format that it was sent in",
			ErrNoKey, verdict.Message)
	default:
		return m, fmt.Errorf("%w: %s", ErrNoKey, verdict.Message)
	}
}

// ruleThatKnows returns the rule by which to explain a record. As for a verdict, a previous rule that remembers it
// comes first. Failing a live key, an expired one tells more than none.
func (d *Durable) ruleThatKnows(r record.Record) (rule decide.Rule, keyed keyMatcher, err error) {
	rule = d.decider.Rule()
	keyed, err = newKeyMatcher(rule, r)
	previous := d.decider.PreviousRules()
	if len(previous) == 0 {
		return rule, keyed, err
	}
	now := d.options.Now()
	viewErr := d.commits.View(func(tx *store.Tx) {
		var latest store.Entry
		if err == nil {
			latest, _ = tx.Get(keyed.key, beforeAnyExpiry)
		}
		for _, p := range previous {
			m, noKey := newKeyMatcher(p, r)
			if noKey != nil {
				continue
			}
			entry, _ := tx.Get(m.key, beforeAnyExpiry)
			if entry.Expires.After(now) || entry.Expires.After(latest.Expires) {
				rule, keyed, err, latest = p, m, nil, entry
			}
			if entry.Expires.After(now) {
				return
			}
		}
	})
	return rule, keyed, cmp.Or(viewErr, err)
}

// untimed returns the rule without its calendar, under which a record whose timestamp cannot be read still has a key.
func untimed(rule decide.Rule) decide.Rule {
	rule.EventTime, rule.Window.Calendar = nil, nil
	return rule
}

func (m keyMatcher) candidates(records []record.Record) *decide.Candidates {
	candidates, _ := m.decider.Keys(context.Background(), records, nil) // Only a context can fail it.
	return candidates
}

// indexes returns those of the records that have the key.
func (m keyMatcher) indexes(records []record.Record) (found []int) {
	if len(records) == 0 {
		return nil
	}
	candidates := m.candidates(records)
	for i, key := range candidates.Keys {
		if key == m.key {
			found = append(found, candidates.Indexes[i])
		}
	}
	return found
}
