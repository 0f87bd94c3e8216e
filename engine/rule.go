package engine

import (
	"fmt"
	"slices"
	"strings"

	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/window"
)

// Rule says which records are duplicates. Package manifest makes one from a
// Deduplicator, and refuses the combinations that make no sense.
type Rule struct {
	Match          key.Match
	OnMissingField MissingFieldPolicy
	Window         window.Window
	// EventTime, if set, places records in calendar windows by their own timestamps.
	EventTime *Timestamp
	// ArrivalTime, if set, gives each record of a batch its own clock.
	ArrivalTime *Timestamp
	// PassDuplicates sends duplicates to the output as well as the error output.
	PassDuplicates bool
	// Epoch keeps apart the keys that were stored under another.
	Epoch int
	// CSV says how to read CSV inputs.
	CSV record.CSVOptions
}

// Timestamp is a field that holds a time.
type Timestamp struct {
	Field  key.Path
	Format window.Format
}

// String describes the field and its format. It may be called on nil.
func (t *Timestamp) String() string {
	if t == nil {
		return "none"
	}
	return fmt.Sprintf("%q as %v", t.Field, t.Format)
}

// MissingFieldPolicy is the fate of a record whose match field is absent, null or empty.
type MissingFieldPolicy int

const (
	// RejectMissing sends the record to the error output.
	RejectMissing MissingFieldPolicy = iota
	// AcceptMissing passes the record on and remembers nothing.
	AcceptMissing
	// CompareMissing treats absence, null and empty as values.
	CompareMissing
)

// Compared returns what is compared of a record: Match, less the arrival time, which
// differs between the copies of one record.
func (r Rule) Compared() key.Match {
	match := r.Match
	if r.ArrivalTime != nil && len(match.Fields) == 0 {
		match.Ignore = append(slices.Clip(match.Ignore), r.ArrivalTime.Field)
	}
	return match
}

// Identity is the canonical text of all that decides what a key is, but for the
// epoch. It is hashed into every stored fingerprint, so its form must never change,
// and it borrows no text that is meant for display.
func (r Rule) Identity() string {
	text := "fields=" + joinPaths(r.Match.Fields)
	if len(r.Match.Fields) == 0 {
		text = "fields=all ignore=" + joinPaths(r.Match.Ignore)
	}
	if r.EventTime != nil {
		text += " time=event"
	} else {
		text += " time=processing"
	}
	calendar := r.Window.Calendar
	if calendar == nil {
		return text + " window=rolling"
	}
	text += " window=" + string(calendar.Unit) + " zone=" + calendar.Zone.String()
	if calendar.Unit == window.Week {
		text += " start=" + calendar.WeekStart.String()
	}
	return text
}

// String is the canonical text of the whole rule: equal for rules that judge alike,
// however their manifests were spelt.
func (r Rule) String() string {
	text := fmt.Sprintf("%s epoch=%d missing=%d duration=%v reset=%t event=%v arrival=%v pass=%t",
		r.Identity(), r.Epoch, r.OnMissingField, r.Window.Duration, r.Window.Reset, r.EventTime, r.ArrivalTime, r.PassDuplicates)
	if r.CSV.IsSet() {
		text += " " + r.CSV.String()
	}
	return text
}

// strconv.Quote would not do: what it escapes changes with the Unicode version.
var pathEscapes = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `]`, `\]`)

func joinPaths(paths []key.Path) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = pathEscapes.Replace(path.String())
	}
	slices.Sort(names)
	return "[" + strings.Join(names, ",") + "]"
}
