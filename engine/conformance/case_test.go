package conformance_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/manifest"
)

// testCase is a rule, and a timeline of records with the verdict that each must get.
type testCase struct {
	Name string `json:"name"`
	// Spec is a Deduplicator's spec, without the mode and the settings of any one source.
	Spec rawSpec `json:"spec"`
	// CSVHeader, if set, makes the records CSV rows under this header. Otherwise they are JSON.
	CSVHeader string `json:"csvHeader"`
	// CannotRun gives, for a source or a whole kind of source, the reason why it cannot run the case.
	CannotRun map[string]string `json:"cannotRun"`
	Steps     []step            `json:"steps"`
	// Ledger is required if the spec has one.
	Ledger ledgerRows `json:"ledger"`
}

// step is the records that arrive at one instant.
type step struct {
	// At is the processing time. A case with only one step may leave it out, if time does not matter.
	At time.Time `json:"at"`
	// Restart stops the meter before the step, and starts a new one on the state that it left.
	Restart bool `json:"restart"`
	// Spec, if set, replaces the case's from this step on. It needs Restart, and only an HTTP meter can run it.
	Spec    *rawSpec     `json:"spec"`
	Records []testRecord `json:"records"`
}

type testRecord struct {
	// Send is the record's text.
	Send string `json:"send"`
	// Padding, if set, replaces the "..." in Send with that many bytes.
	Padding int `json:"padding"`
	// Headers arrive with the record. They are named as in HTTP, and on Kafka "ce-" becomes "ce_".
	Headers map[string]string `json:"headers"`
	// MessageKey is the key of the record's Kafka message.
	MessageKey string `json:"messageKey"`
	// Want is ACCEPTED or an error code.
	Want engine.Code `json:"want"`
	// FirstSeen and Expires are required for a duplicate, unless the step has no time.
	FirstSeen time.Time `json:"firstSeen"`
	Expires   time.Time `json:"expires"`
	// Passed marks a duplicate that is in the output too.
	Passed bool `json:"passed"`
	// Copy marks a conflict that repeats an earlier one, and so gets no entry of its own in an HTTP meter's error output.
	Copy bool `json:"copy"`
	// AsJSON is how a CSV row or a binary-mode CloudEvent is output by a source that outputs JSON.
	// The event's error entries hold that form too.
	AsJSON string `json:"asJSON"`
}

const (
	accepted engine.Code = "ACCEPTED"
	// keptOfLargeRecord is how many bytes of a record that is too large are in its error entry.
	keptOfLargeRecord = 1024
)

func (r testRecord) text() string {
	if r.Padding == 0 {
		return r.Send
	}
	return strings.Replace(r.Send, "...", strings.Repeat("x", r.Padding), 1)
}

func (c testCase) has(matches func(testRecord) bool) bool {
	return slices.ContainsFunc(c.Steps, func(s step) bool { return slices.ContainsFunc(s.Records, matches) })
}

func isDuplicate(code engine.Code) bool { return code == engine.Duplicate || code == engine.Conflict }

func (c testCase) hasClock() bool { return !c.Steps[0].At.IsZero() }

// time is what the clock of a streaming meter shows during the step.
func (s step) time() time.Time {
	if s.At.IsZero() {
		return time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	}
	return s.At
}

// validate refuses a case that would check less than it seems to.
func (c testCase) validate() error {
	if len(c.Steps) == 0 {
		return errors.New("the case has no steps")
	}
	for name, reason := range c.CannotRun {
		if reason == "" || !slices.ContainsFunc(sources, func(s source) bool { return name == s.kind || name == s.name() }) {
			return fmt.Errorf("cannotRun must name a source and give a reason: got %q and %q", name, reason)
		}
	}
	for i, s := range c.Steps {
		if len(s.Records) == 0 || s.At.IsZero() && len(c.Steps) > 1 || s.Restart && i == 0 {
			return fmt.Errorf("step %d needs records, a time unless it is the only step, and an earlier step if it restarts", i)
		}
		if s.Spec != nil && !s.Restart {
			return fmt.Errorf("step %d has a spec, so it must restart", i)
		}
	}
	return nil
}

func (c testCase) expected(s source) (want outcome) {
	want.Ledger = c.Ledger
	position := 0
	for _, step := range c.Steps {
		for _, r := range step.Records {
			text := r.text()
			switch isOutput := r.Want == accepted || r.Passed; {
			case isOutput && r.AsJSON != "" && s.outputsJSON:
				want.Output = append(want.Output, r.AsJSON)
			case isOutput:
				want.Output = append(want.Output, text)
			case r.Want == engine.RecordTooLarge:
				text = text[:keptOfLargeRecord]
			}
			if r.AsJSON != "" && c.CSVHeader == "" {
				text = r.AsJSON
			}
			if r.Want != accepted {
				want.Errors = append(want.Errors, errorEntry{
					Position: position, Code: r.Want, Record: text, FirstSeen: r.FirstSeen, Expires: r.Expires, Passed: r.Passed,
				})
			}
			position++
		}
	}
	return want
}

// rawSpec is a spec that is left for package manifest to parse.
type rawSpec struct{ json.RawMessage }

func (s rawSpec) String() string { return string(s.RawMessage) }

// compile returns the spec's rule. If arrivalTimeField is set, it is the rule of a batch that replays a timeline.
func (s rawSpec) compile(arrivalTimeField v1alpha1.FieldName) (engine.Rule, error) {
	found, err := manifest.Parse(fmt.Appendf(nil, "apiVersion: dedup.metering.dev/v1alpha1\nkind: Deduplicator\nspec: %s", s.RawMessage))
	if err != nil {
		return engine.Rule{}, err
	}
	spec := found[0].Spec
	if arrivalTimeField != "" {
		spec.Mode, spec.Batch = v1alpha1.ModeBatch, &v1alpha1.Batch{ArrivalTimeField: arrivalTimeField}
	}
	return manifest.Compile(spec)
}

func (c testCase) rule(t *testing.T) engine.Rule {
	t.Helper()
	rule, err := c.Spec.compile("")
	must(t, err)
	return rule
}
