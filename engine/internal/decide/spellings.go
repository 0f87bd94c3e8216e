package decide

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"metering.dev/dedup/engine/internal/warning"
	"metering.dev/dedup/engine/key"
)

// Spellings says, for each match field that has held numbers, how they were written. The name
// is empty if whole records are compared. A streaming meter stores it as JSON.
type Spellings map[string]Spelling

// Spelling holds the Unix times until which there may be keys with the field as a JSON number,
// and as text. Those two never match, so a meter that has both is likely to pass duplicates.
type Spelling struct {
	Number int64 `json:"number,omitzero"`
	Text   int64 `json:"text,omitzero"`
}

// spellingLog is the part of a [Decider] that notices numbers that arrive in both spellings.
type spellingLog struct {
	// names are in the order of the bits of [key.Extractor.Numbers].
	names []string

	mu     sync.Mutex
	fields Spellings
}

func namesInKeyOrder(fields []key.Path) []string {
	if len(fields) == 0 {
		return []string{""}
	}
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.String()
	}
	slices.Sort(names)
	return names
}

// Observe warns about the candidates' fields that have arrived both as numbers and as text. If the
// action stores keys, it remembers their spellings, and reports whether that changed [Decider.Spellings].
func (d *Decider) Observe(action Action, c *Candidates, now time.Time) (warnings []warning.Warning, isChanged bool) {
	if c.asNumber|c.asText == 0 {
		return nil, false
	}
	// Rounding up makes a change, which a meter has to store, rare.
	until := d.rule.Window.Expiry(now).Truncate(time.Hour).Add(time.Hour).Unix()
	log := &d.spellings
	log.mu.Lock()
	defer log.mu.Unlock()
	for i, name := range log.names {
		if (c.asNumber|c.asText)&(1<<i) == 0 {
			continue
		}
		s := log.fields[name]
		if c.asNumber&(1<<i) != 0 {
			s.Number = max(s.Number, until)
		}
		if c.asText&(1<<i) != 0 {
			s.Text = max(s.Text, until)
		}
		if min(s.Number, s.Text) > now.Unix() {
			warnings = append(warnings, d.numberAndText(name))
		}
		if s != log.fields[name] && (action == Deduplicate || action == Remember) {
			log.fields[name], isChanged = s, true
		}
	}
	return warnings, isChanged
}

// Warnings returns one for each field that has ever been observed in both spellings.
func (d *Decider) Warnings() (warnings []warning.Warning) {
	fields := d.Spellings()
	for _, name := range d.spellings.names {
		if s := fields[name]; s.Number != 0 && s.Text != 0 {
			warnings = append(warnings, d.numberAndText(name))
		}
	}
	return warnings
}

// Spellings returns a copy of what has been observed.
func (d *Decider) Spellings() Spellings {
	d.spellings.mu.Lock()
	defer d.spellings.mu.Unlock()
	return maps.Clone(d.spellings.fields)
}

// RestoreSpellings adds what an earlier process has observed under the same rule.
func (d *Decider) RestoreSpellings(stored Spellings) {
	d.spellings.mu.Lock()
	defer d.spellings.mu.Unlock()
	maps.Copy(d.spellings.fields, stored)
}

func (d *Decider) numberAndText(field string) warning.Warning {
	message := fmt.Sprintf("the match field %q has arrived both as a JSON number and as text, such as a CSV cell", field)
	if field == "" {
		message = "records have arrived both as JSON with numbers and as CSV, whose cells are text"
	}
	if d.rule.Match.Normalize.NumbersAsText {
		message += `, and even under NumbersAsText 7.0 does not match "7.0": if these are the same events, export such numbers in their shortest form, as "7"`
	} else {
		message += `, and 7 does not match "7": if these are the same events, write match.normalize: [NumbersAsText] (a streaming meter then needs a new stateEpoch, and forgets its keys unless it has previousRule)`
	}
	return warning.Warning{Kind: warning.NumberAndText, Message: message}
}
