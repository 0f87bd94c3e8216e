package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/window"
)

// KeySettings are the part of a rule that says how a record's key is computed, and when it expires. With them a meter
// can look up a rule that its manifest no longer has. They are stored as JSON, so their names are part of the state format.
type KeySettings struct {
	Fields         []string         `json:"fields,omitempty"`
	Ignore         []string         `json:"ignore,omitempty"`
	NumbersAsText  bool             `json:"numbersAsText,omitzero"`
	Trim           bool             `json:"trim,omitzero"`
	LowerCase      bool             `json:"lowerCase,omitzero"`
	CompareMissing bool             `json:"compareMissing,omitzero"`
	Fallbacks      []storedFallback `json:"fallbacks,omitempty"`
	EventTime      storedTimestamp  `json:"eventTime,omitzero"`
	Calendar       storedCalendar   `json:"calendar,omitzero"`
	Nanoseconds    int64            `json:"nanoseconds,omitzero"`
}

type storedFallback struct {
	Field      string `json:"field"`
	From       string `json:"from,omitzero"`
	Header     string `json:"header,omitzero"`
	MessageKey bool   `json:"messageKey,omitzero"`
}

type storedTimestamp struct {
	Field  string `json:"field"`
	Format string `json:"format"`
	Zone   string `json:"zone"`
}

type storedCalendar struct {
	Unit      window.Unit  `json:"unit"`
	Zone      string       `json:"zone"`
	WeekStart time.Weekday `json:"weekStart"`
}

// KeySettingsOf leaves out the fallbacks of fields that are not part of the key.
func KeySettingsOf(rule Rule) KeySettings {
	n := rule.Match.Normalize
	s := KeySettings{
		Fields: namesOf(rule.Match.Fields), Ignore: namesOf(rule.Match.Ignore), NumbersAsText: n.NumbersAsText, Trim: n.Trim, LowerCase: n.LowerCase,
		CompareMissing: rule.OnMissingField == CompareMissing, Nanoseconds: rule.Window.Duration.Nanoseconds(),
	}
	if t := rule.EventTime; t != nil {
		const separator = " in " // A pattern may hold this too, but a zone's name cannot.
		format := t.Format.String()
		at := strings.LastIndex(format, separator)
		s.EventTime = storedTimestamp{t.Field.String(), format[:at], format[at+len(separator):]}
	}
	if c := rule.Window.Calendar; c != nil {
		s.Calendar = storedCalendar{c.Unit, c.Zone.String(), c.WeekStart}
	}
	for _, f := range rule.Match.Fallbacks {
		if field := f.Field.String(); field == s.EventTime.Field || slices.Contains(s.Fields, field) {
			s.Fallbacks = append(s.Fallbacks, storedFallback{field, f.From.String(), f.Header, f.MessageKey})
		}
	}
	return s
}

// ReadsLike reports whether two rules of the same identity find a key's values in the same places.
func (s KeySettings) ReadsLike(other KeySettings) bool {
	return s.CompareMissing == other.CompareMissing && s.EventTime == other.EventTime && slices.Equal(s.Fallbacks, other.Fallbacks)
}

// Rule returns one that has these settings, and no others.
func (s KeySettings) Rule(epoch int) (Rule, error) {
	var failure error
	path := func(name string) key.Path {
		p, err := key.ParsePath(name)
		failure = errors.Join(failure, err)
		return p
	}
	zone := func(name string) *time.Location {
		z, err := window.LoadZone(name)
		failure = errors.Join(failure, err)
		return z
	}
	rule := Rule{Epoch: epoch, Window: window.Window{Duration: time.Duration(s.Nanoseconds)}}
	rule.Match.Normalize = key.Normalization{NumbersAsText: s.NumbersAsText, Trim: s.Trim, LowerCase: s.LowerCase}
	for _, name := range s.Fields {
		rule.Match.Fields = append(rule.Match.Fields, path(name))
	}
	for _, name := range s.Ignore {
		rule.Match.Ignore = append(rule.Match.Ignore, path(name))
	}
	for _, f := range s.Fallbacks {
		fallback := key.Fallback{Field: path(f.Field), Header: f.Header, MessageKey: f.MessageKey}
		if f.From != "" {
			fallback.From = path(f.From)
		}
		rule.Match.Fallbacks = append(rule.Match.Fallbacks, fallback)
	}
	if s.CompareMissing {
		rule.OnMissingField = CompareMissing
	}
	if c := s.Calendar; c.Unit != "" {
		rule.Window.Calendar = &window.Calendar{Unit: c.Unit, Zone: zone(c.Zone), WeekStart: c.WeekStart}
	}
	if t := s.EventTime; t.Field != "" {
		format, err := window.NewFormat(t.Format, zone(t.Zone), s.Calendar.Unit)
		failure = errors.Join(failure, err)
		rule.EventTime = &Timestamp{path(t.Field), format}
	}
	if failure != nil {
		return Rule{}, fmt.Errorf("reading the stored rule of stateEpoch %d: %w", epoch, failure)
	}
	return rule, nil
}

func namesOf(paths []key.Path) (names []string) {
	for _, path := range paths {
		names = append(names, path.String())
	}
	return names
}
