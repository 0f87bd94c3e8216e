package engine_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/batch"
	"metering.dev/dedup/engine/manifest"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/server"
	"metering.dev/dedup/engine/window"
)

type example struct {
	Name   string          `json:"name"`
	Spec   json.RawMessage `json:"spec"`
	Format record.Format   `json:"format"`
	Input  string          `json:"input"`
	Want   string          `json:"want"`
	Refuse string          `json:"refuse"`
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(spec string) (v1alpha1.DeduplicatorSpec, engine.Rule, error) {
	found, err := manifest.Parse([]byte("apiVersion: dedup.metering.dev/v1alpha1\nkind: Deduplicator\nspec: " + spec))
	if err != nil {
		return v1alpha1.DeduplicatorSpec{}, engine.Rule{}, err
	}
	rule, err := manifest.Compile(found[0].Spec)
	return found[0].Spec, rule, err
}

func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/cases/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no case files: %v", err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		var examples []example
		must(t, yaml.UnmarshalStrict(data, &examples))
		for _, e := range examples {
			t.Run(e.Name, e.run)
		}
	}
}

func (e example) run(t *testing.T) {
	spec, rule, err := compile(string(e.Spec))
	if e.Refuse != "" {
		if err == nil || !strings.Contains(err.Error(), e.Refuse) {
			t.Errorf("got %v, want a refusal that holds %q", err, e.Refuse)
		}
		return
	}
	must(t, err)
	e.Format = cmp.Or(e.Format, record.NDJSON)
	t.Run("batch", func(t *testing.T) { e.runBatch(t, rule) })
	t.Run("streaming", func(t *testing.T) { e.runStreaming(t, spec) })
}

// lines splits the input into its header, if any, and its records.
func (e example) lines() (header string, records []string) {
	records = slices.Collect(strings.Lines(e.Input))
	if e.Format == record.CSV {
		return records[0], records[1:]
	}
	return "", records
}

func (e example) runBatch(t *testing.T, rule engine.Rule) {
	t.Helper()
	var output bytes.Buffer
	errorsPath := filepath.Join(t.TempDir(), "errors.ndjson")
	result, err := batch.Run(t.Context(), rule, batch.Job{
		Inputs: []string{batch.Standard}, Format: e.Format, Output: batch.Standard, Errors: errorsPath,
		Stdin: strings.NewReader(e.Input), Stdout: &output,
	})
	must(t, err)
	entries, err := os.ReadFile(errorsPath)
	must(t, err)

	header, records := e.lines()
	got := slices.Repeat([]string{"OK"}, int(result.Records))
	for line := range bytes.Lines(entries) {
		var entry engine.Rejection
		must(t, json.Unmarshal(line, &entry))
		got[entry.Index] = string(entry.Code)
		if want := strings.TrimRight(records[entry.Index], "\r\n"); entry.Record != want {
			t.Errorf("entry %d holds %q, want %q", entry.Index, entry.Record, want)
		}
	}
	if strings.Join(got, " ") != e.Want {
		t.Fatalf("got %v, want %s", got, e.Want)
	}
	want := []byte(strings.TrimPrefix(header, "\ufeff"))
	for i, verdict := range got {
		if verdict == "OK" || verdict == "DUPLICATE" && rule.PassDuplicates {
			want = append(want, records[i]...)
		}
	}
	if !bytes.Equal(output.Bytes(), want) {
		t.Errorf("the output is %q, want %q", output.String(), want)
	}
}

var arrivalTime = regexp.MustCompile(`^(?:\{"at":")?([^",]+)`)

// runStreaming posts each record at its arrival time, to a meter that has just restarted.
func (e example) runStreaming(t *testing.T, spec v1alpha1.DeduplicatorSpec) {
	t.Helper()
	replay := spec.Batch != nil
	if replay && spec.Match == nil {
		spec.Match = &v1alpha1.Match{IgnoreFields: []v1alpha1.FieldName{spec.Batch.ArrivalTimeField}}
	}
	spec.Mode, spec.Batch = v1alpha1.ModeStreaming, nil
	rule, err := manifest.Compile(spec)
	must(t, err)
	iso, err := window.NewFormat(window.ISO8601, time.UTC, window.Day)
	must(t, err)

	dir, now := t.TempDir(), time.Date(2026, 5, 18, 9, 0, 0, 0, time.UTC)
	header, records := e.lines()
	var got []string
	for _, line := range records {
		if replay {
			now, err = iso.Parse([]byte(arrivalTime.FindStringSubmatch(line)[1]))
			must(t, err)
		}
		meter, err := engine.Open(dir, rule, engine.Options{Now: func() time.Time { return now }})
		must(t, err)
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/records", strings.NewReader(header+line))
		request.Header.Set("Content-Type", fmt.Sprint("application/", e.Format))
		response := httptest.NewRecorder()
		server.New(meter, server.Options{}).ServeHTTP(response, request)
		must(t, meter.Close())

		var answer struct {
			engine.Summary
			Rejected []engine.Rejection `json:"rejected"`
		}
		must(t, json.Unmarshal(response.Body.Bytes(), &answer))
		got = append(got, slices.Repeat([]string{"OK"}, int(answer.Accepted))...)
		for _, entry := range answer.Rejected {
			got = append(got, string(entry.Code))
		}
	}
	if strings.Join(got, " ") != e.Want {
		t.Errorf("got %v, want %s", got, e.Want)
	}
}
