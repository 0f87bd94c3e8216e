package decide

import (
	"fmt"
	"slices"
	"strings"

	"metering.dev/dedup/engine/internal/ledger"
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
	// ArrivalTime, if set, is the field from which a batch reads when each record arrived.
	ArrivalTime *Timestamp
	// PassDuplicates sends duplicates to the output as well as the error output.
	PassDuplicates bool
	// Epoch is the manifest's stateEpoch. Keys stored under another epoch never match.
	Epoch int
	// CSV says how to read CSV inputs.
	CSV record.CSVOptions
	// RecordsIn is as in [record.Options].
	RecordsIn string
	// CloudEvents makes a source read a binary-mode CloudEvent as its structured form.
	CloudEvents bool
	// ConflictFields are the fields in which a duplicate must not differ from the first arrival.
	ConflictFields []key.Path
	// AgeLimit and Ledger are nil unless the manifest has them.
	AgeLimit *AgeLimit
	Ledger   *ledger.Rule
	// Previous, if set, is the rule that an HTTP meter had before its key changed. A record that
	// either rule remembers is a duplicate. A batch ignores it.
	Previous *Rule

	// previousFallbacks are those of all the previous rules that a [Decider] looks up.
	previousFallbacks []key.Fallback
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

// MissingFieldPolicy says what happens to a record whose match field is absent, null or empty.
type MissingFieldPolicy int

const (
	// RejectMissing sends the record to the error output.
	RejectMissing MissingFieldPolicy = iota
	// AcceptMissing passes the record on and remembers nothing.
	AcceptMissing
	// CompareMissing treats absence, null and empty as values.
	CompareMissing
)

// Compared returns what is compared of a record: Match, without the arrival time, which
// differs between the copies of one record.
func (r Rule) Compared() key.Match {
	match := r.Match
	if r.ArrivalTime != nil && len(match.Fields) == 0 {
		match.Ignore = slices.Concat(match.Ignore, fieldRead(r, r.ArrivalTime.Field).Paths)
	}
	return match
}

// Identity is the canonical text of the settings that define a key, except the epoch.
// It is hashed into every stored fingerprint, so its form must never change. That is why
// it does not use the String method of a window, which is meant for display.
func (r Rule) Identity() string {
	text := "fields=" + joinPaths(r.Match.Fields)
	if len(r.Match.Fields) == 0 {
		text = "fields=all ignore=" + joinPaths(r.Match.Ignore)
	}
	text += normalizationText(r.Match.Normalize)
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

// String is the canonical text of all the settings that decide verdicts: it is equal for two manifests that
// write them in different ways. It names a batch run, so a setting that the first release lacked appears only if it is set.
func (r Rule) String() string {
	text := fmt.Sprintf("%s epoch=%d missing=%d duration=%v reset=%t event=%v arrival=%v pass=%t",
		r.Identity(), r.Epoch, r.OnMissingField, r.Window.Duration, r.Window.Reset, r.EventTime, r.ArrivalTime, r.PassDuplicates)
	if len(r.ConflictFields) > 0 {
		text += " conflictFields=" + joinPaths(r.ConflictFields)
	}
	if a := r.AgeLimit; a != nil {
		text += fmt.Sprintf(" age=%v maxAge=%v maxAhead=%v", &a.Timestamp, a.MaxAge, a.MaxAhead)
	}
	return text + InputSettings(r)
}

// InputSettings is the canonical text of the settings that say how to read a record, each after a
// space. It ends a batch run's name, so a setting appears only if it is set.
func InputSettings(r Rule) (text string) {
	if r.CSV.IsSet() {
		text += " " + r.CSV.String()
	}
	if r.CloudEvents {
		text += " cloudEvents"
	}
	if r.RecordsIn != "" {
		text += fmt.Sprintf(" recordsIn=%+q", r.RecordsIn)
	}
	if len(r.Match.Fallbacks) > 0 {
		text += fmt.Sprintf(" fallbacks=%v", r.Match.Fallbacks)
	}
	return text
}

func normalizationText(n key.Normalization) string {
	var names []string
	if n.LowerCase {
		names = append(names, "LowerCase")
	}
	if n.NumbersAsText {
		names = append(names, "NumbersAsText")
	}
	if n.Trim {
		names = append(names, "Trim")
	}
	if names == nil {
		return ""
	}
	return " normalize=[" + strings.Join(names, ",") + "]"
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
