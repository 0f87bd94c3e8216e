package batch

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"metering.dev/dedup/engine"
)

func TestHistoryIsOnlyRemembered(t *testing.T) {
	enter(t, tree{
		"out/mon.csv":    "n;id\n1;a\n1;a\n1;a;spoilt\n",
		"out/sun.ndjson": `{"id":"b","n":"2"}`,
		"out/tue.csv":    "id,n\nc,3\n",
		"in.csv":         "id,n\na,1\nb,2\nc,3\n",
	})
	job := Job{Inputs: []string{"in.csv"}, History: []string{"out/*", "gone.csv", "gone/*"}, Output: "./out/tue.csv", Errors: "out/errors"}
	for range 2 {
		result, err := Run(t.Context(), allFields, job)
		must(t, err)
		want := Result{
			Summary: engine.Summary{Records: 3, Accepted: 1, Duplicates: 2},
			History: engine.Summary{Records: 4, Accepted: 2, Duplicates: 1, Invalid: 1}, HistoryFiles: 2,
		}
		if diff := cmp.Diff(want, result); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		got := present(t)
		if got["out/tue.csv"] != "id,n\nc,3\n" || strings.Count(got["out/errors"], "\n") != 2 || !strings.Contains(got["out/errors"], `"line":2,"index":0`) {
			t.Errorf("got %q", got)
		}
	}
	job.History = nil
	if result, err := Run(t.Context(), allFields, job); err != nil || result.Accepted != 3 {
		t.Errorf("the next run remembers the history: %+v, %v", result, err)
	}
}

func TestHistoryThatCannotBeReadFailsTheRun(t *testing.T) {
	before := tree{"in.ndjson": "{}", "cut.json": "[{},", "text.ndjson": "no\nrecords\n", "cut.csv.zst": ""}
	for history, want := range map[string]string{
		"cut.json":    "cut.json: line 1: the array that opens on line 1 is cut off",
		"text.ndjson": "text.ndjson: none of this history's 2 records is valid",
		"cut.csv.zst": "it has no bytes",
		"[":           "history: [: syntax error",
	} {
		enter(t, before)
		_, err := Run(t.Context(), allFields, Job{Inputs: []string{"in.ndjson"}, History: []string{history}, Output: "out"})
		if err == nil || !strings.Contains(err.Error(), want) || !cmp.Equal(present(t), before) {
			t.Errorf("got %v and %q, want %s", err, present(t), want)
		}
	}
}
