// Package conformance_test runs the same timelines through batch, HTTP and Kafka, and expects the
// same output, error entries and ledger from each. It drives them through exported APIs.
//
// To add a case, add it to a file in testdata/cases; [testCase] describes the fields.
// To add a source, write a function that plays a timeline, and list it in [sources].
package conformance_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/testhook"
)

// timeout is how long a test waits for a source before it fails.
const timeout = 2 * time.Minute

func TestMain(m *testing.M) {
	// The brokers share a busy process with all the cases. If one counted as hung, a request would
	// get 503 and be sent again, and its records would be duplicates that the case does not have.
	testhook.BrokerProbeInterval = timeout / 4
	m.Run()
}

// source is one way of giving records to the engine.
type source struct {
	// kind is batch, http or kafka. variant distinguishes the sources of one kind.
	kind, variant string
	// play sends the case's records, and returns where they ended up.
	play func(*testing.T, testCase) outcome
	// outputsJSON is set if the source turns CSV rows and binary-mode CloudEvents into JSON objects.
	outputsJSON bool
}

func (s source) name() string { return s.kind + "-" + s.variant }

var sources = []source{
	{kind: "batch", variant: "files", play: playBatch},
	{kind: "http", variant: "request-per-step", play: playHTTP, outputsJSON: true},
	{kind: "http", variant: "restart-per-record", play: playHTTPWithRestarts, outputsJSON: true},
	{kind: "http", variant: "on-kafka", play: playHTTPOnKafka, outputsJSON: true},
	{kind: "kafka", variant: "partitioned-by-key", play: playKafkaByKey},
	{kind: "kafka", variant: "repartitioned", play: playKafkaRepartitioned},
}

// outcome is the contents of the output and the error output, in order of arrival.
type outcome struct {
	Output []string
	Errors []errorEntry
	// Ledger is nil unless the rule has one.
	Ledger ledgerRows
}

// errorEntry is the part of an error entry that all sources have in common.
type errorEntry struct {
	// Position counts the records of the whole timeline from 0.
	Position           int
	Code               engine.Code
	Message            string
	Record             string
	FirstSeen, Expires time.Time
	Passed             bool
}

func entryOf(t *testing.T, position int, r engine.Rejection) errorEntry {
	t.Helper()
	parse := func(text string) time.Time {
		if text == "" {
			return time.Time{}
		}
		parsed, err := time.Parse(time.RFC3339, text)
		must(t, err)
		return parsed
	}
	return errorEntry{position, r.Code, r.Message, r.Record + string(r.RecordBase64), parse(r.FirstSeen), parse(r.Expires), r.Passed}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readYAML[T any](t *testing.T, path string) (items []T) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, yaml.UnmarshalStrict(data, &items))
	if len(items) == 0 {
		t.Fatalf("%s is empty", path)
	}
	return items
}

func TestCases(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/cases/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no case files: %v", err)
	}
	var cases []testCase
	for _, path := range paths {
		cases = append(cases, readYAML[testCase](t, path)...)
	}
	runAll(t, cases)
}

// runAll runs many cases at once. They mostly wait, since a Kafka meter commits only twice a second,
// and t.Parallel would run no more of them than there are cores.
func runAll(t *testing.T, cases []testCase) {
	t.Helper()
	var running sync.WaitGroup
	slots := make(chan struct{}, 24)
	for _, c := range cases {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(c.Name, c.run)
		})
	}
	running.Wait()
}

func (c testCase) run(t *testing.T) {
	t.Helper()
	must(t, c.validate())
	// The cases do not fix the wording of messages, but all sources must agree on it.
	messages := make([][]string, len(sources))
	var running sync.WaitGroup
	for i, s := range sources {
		running.Go(func() {
			t.Run(s.name(), func(t *testing.T) {
				if reason := c.CannotRun[s.kind] + c.CannotRun[s.name()]; reason != "" {
					t.Skip(reason)
				}
				messages[i] = c.check(t, s, s.play(t, c))
			})
		})
	}
	running.Wait()
	messages = slices.DeleteFunc(messages, func(m []string) bool { return m == nil })
	for _, other := range messages {
		if diff := cmp.Diff(messages[0], other); diff != "" && !t.Failed() {
			t.Errorf("the sources give different messages:\n%s", diff)
		}
	}
}

// check compares an outcome with what the case expects, and returns the messages of its error entries.
func (c testCase) check(t *testing.T, s source, got outcome) (messages []string) {
	t.Helper()
	for i, entry := range got.Errors {
		messages = append(messages, entry.Message)
		if entry.Message == "" {
			t.Errorf("the entry of record %d has no message", entry.Position)
		}
		if !c.hasClock() && isDuplicate(entry.Code) {
			// The times are those of the run, so the case cannot state them.
			if entry.FirstSeen.IsZero() || !entry.Expires.After(entry.FirstSeen) {
				t.Errorf("record %d repeats a key that lasts from %v to %v", entry.Position, entry.FirstSeen, entry.Expires)
			}
			got.Errors[i].FirstSeen, got.Errors[i].Expires = time.Time{}, time.Time{}
		}
	}
	if diff := cmp.Diff(c.expected(s), got, cmpopts.IgnoreFields(errorEntry{}, "Message")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	return messages
}

// A spec that is refused never reaches a source, so it is refused for all of them.
func TestRefusedSpecs(t *testing.T) {
	type refusal struct {
		Spec    rawSpec `json:"spec"`
		Mention string  `json:"mention"`
	}
	for _, r := range readYAML[refusal](t, "testdata/refused.yaml") {
		if _, err := r.Spec.compile(""); err == nil || r.Mention == "" || !strings.Contains(err.Error(), r.Mention) {
			t.Errorf("%s: got %v, want an error that mentions %q", r.Spec, err, r.Mention)
		}
	}
}
