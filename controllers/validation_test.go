package controllers

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/manifest"
)

// TestSpecs checks that the API server and engine/manifest accept and refuse the same
// specs.
func TestSpecs(t *testing.T) {
	type row struct {
		Case       string          `json:"case"`
		Name       string          `json:"name"`
		Spec       json.RawMessage `json:"spec"`
		Refused    string          `json:"refused"`
		EngineOnly bool            `json:"engineOnly"`
	}
	t.Parallel()
	var rows []row
	for _, prefix := range []string{"", "billing-", "csv-", "input-", "kafka-", "previous-rule-", "service-"} {
		rows = append(rows, readTable[row](t, prefix+"specs.yaml")...)
	}
	for _, row := range rows {
		t.Run(row.Case, func(t *testing.T) {
			f := newFixture(t)
			name, spec := cmp.Or(row.Name, meterName), string(row.Spec)
			_, err := validate(manifestOf(name, spec))
			f.checkAnswer("engine/manifest", err, row.Refused)

			if row.EngineOnly {
				f.checkStalls(spec, row.Refused)
				return
			}
			f.checkAnswer("the API server", admin.Create(t.Context(), f.document(name, spec), client.DryRunAll), row.Refused)
		})
	}
}

// checkStalls gives a serving meter a spec that only the controller can refuse.
func (f *fixture) checkStalls(spec, field string) {
	f.t.Helper()
	f.serve("{stateEpoch: 1}")
	before := get[appsv1.StatefulSet](f, meterName)

	f.setSpec(spec)
	f.await("Stalled", "InvalidSpec", field)
	f.awaitEvent("Warning", "InvalidSpec", field)
	equal(f, "StatefulSet version", get[appsv1.StatefulSet](f, meterName).ResourceVersion, before.ResourceVersion)

	f.setSpec("{stateEpoch: 1}")
	f.await("Ready", "Serving", "")
}

// TestChanges checks that the API server requires a new stateEpoch for exactly the edits
// that change the engine's keys.
func TestChanges(t *testing.T) {
	type row struct {
		Case    string          `json:"case"`
		From    json.RawMessage `json:"from"`
		To      json.RawMessage `json:"to"`
		NewKeys bool            `json:"newKeys"`
	}
	t.Parallel()
	for _, row := range readTable[row](t, "changes.yaml") {
		t.Run(row.Case, func(t *testing.T) {
			f := newFixture(t)
			from, to := string(row.From), string(row.To)
			before, err := validate(manifestOf(meterName, from))
			f.must(err)
			after, err := validate(manifestOf(meterName, to))
			f.must(err)
			equal(f, "the engine's keys change", before.Identity() != after.Identity(), row.NewKeys)
			_, err = manifest.CheckChange(f.parseSpec(from), f.parseSpec(to))
			equal(f, "dedup validate --previous refuses", err != nil, row.NewKeys)

			f.setSpec(from)
			if row.NewKeys {
				f.checkAnswer("the API server", f.trySpec(to), "spec.stateEpoch")
				to = strings.Replace(to, "{", "{stateEpoch: 1, ", 1)
			}
			f.setSpec(to)
		})
	}
}

// TestRefusedChanges checks that the API server and engine/manifest refuse the same edits:
// those that would lose a consumer group's keys, or have a wrong previousRule.
func TestRefusedChanges(t *testing.T) {
	type row struct {
		Case    string          `json:"case"`
		From    json.RawMessage `json:"from"`
		To      json.RawMessage `json:"to"`
		Refused string          `json:"refused"`
	}
	t.Parallel()
	for _, row := range append(readTable[row](t, "kafka-changes.yaml"), readTable[row](t, "previous-rule-changes.yaml")...) {
		t.Run(row.Case, func(t *testing.T) {
			f := newFixture(t)
			from, to := string(row.From), string(row.To)
			_, err := manifest.CheckChange(f.parseSpec(from), f.parseSpec(to))
			f.checkAnswer("engine/manifest", err, row.Refused)
			f.setSpec(from)
			f.checkAnswer("the API server", f.trySpec(to), row.Refused)
		})
	}
}

func TestBatchRuleChangesFreelyButItsModeCannot(t *testing.T) {
	f := newFixture(t)
	f.setSpec(batchSpec("1"))
	f.setSpec(strings.Replace(batchSpec("1"), "{", "{match: {ignoreFields: [sentAt]}, ", 1))
	f.checkAnswer("the API server", f.trySpec("{}"), "spec.mode")
}

// The schema's date-time admits lower-case letters, which Go's does not.
func TestUndecodableMeterStopsNoOther(t *testing.T) {
	const status = `{"status":{"runs":[{"name":"a","phase":"Running","startTime":"2026-05-18t04:00:00z"}]}}`
	f := newFixture(t)
	bad := f.document("bad", batchSpec("1"))
	f.must(admin.Create(t.Context(), bad))
	defer f.remove(bad)
	f.must(admin.Status().Patch(t.Context(), bad, client.RawPatch(types.MergePatchType, []byte(status))))
	if admin.Get(t.Context(), client.ObjectKeyFromObject(bad), &v1alpha1.Deduplicator{}) == nil {
		t.Fatal("the status was decoded")
	}
	f.serve("{}")
}

// Merely parsing this size would tie up a core, so the schema must refuse it by its pattern.
func TestTinyExponentIsRefusedUnparsed(t *testing.T) {
	f := newFixture(t)
	f.checkAnswer("the API server", f.trySpec(`{streaming: {storage: {size: "1e-999999999"}}}`), "spec.streaming.storage.size")
}

func TestSamples(t *testing.T) {
	f := newFixture(t)
	paths, err := filepath.Glob("../config/samples/*")
	if err != nil || len(paths) == 0 {
		t.Fatal("found no samples:", err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		f.must(err)
		_, err = validate(text)
		f.checkAnswer("engine/manifest, of "+path+",", err, "")

		var sample unstructured.Unstructured
		f.must(yaml.Unmarshal(text, &sample))
		sample.SetNamespace(f.namespace)
		f.checkAnswer("the API server, of "+path+",", admin.Create(t.Context(), &sample, client.DryRunAll), "")
	}
}

func (f *fixture) parseSpec(spec string) v1alpha1.DeduplicatorSpec {
	f.t.Helper()
	parsed, err := manifest.Parse(manifestOf(meterName, spec))
	f.must(err)
	return parsed[0].Spec
}

func validate(text []byte) (engine.Rule, error) {
	parsed, err := manifest.Parse(text)
	if err != nil {
		return engine.Rule{}, err
	}
	if len(parsed) != 1 {
		return engine.Rule{}, errors.New("want one Deduplicator")
	}
	return manifest.Validate(parsed[0])
}

// checkAnswer wants err to name exactly that field, or to be nil if there is none.
func (f *fixture) checkAnswer(validator string, err error, field string) {
	f.t.Helper()
	switch {
	case field == "" && err != nil:
		f.t.Errorf("%s refused: %v", validator, err)
	case field != "" && err == nil:
		f.t.Errorf("%s accepted, want %s refused", validator, field)
	case field != "" && !regexp.MustCompile(regexp.QuoteMeta(field)+`[:" ]`).MatchString(err.Error()):
		f.t.Errorf("%s did not name %s: %v", validator, field, err)
	}
}

func readTable[Row any](t *testing.T, name string) []Row {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	var rows []Row
	if err := yaml.UnmarshalStrict(text, &rows); err != nil || len(rows) == 0 {
		t.Fatalf("%s: %d rows, error %v", name, len(rows), err)
	}
	return rows
}
