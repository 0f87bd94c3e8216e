package batch

import (
	"errors"
	"fmt"
	"os"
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
		"cut.csv.zst": "it has next to no bytes",
		"[":           "history: [: syntax error",
	} {
		enter(t, before)
		_, err := Run(t.Context(), allFields, Job{Inputs: []string{"in.ndjson"}, History: []string{history}, Output: "out"})
		if err == nil || !strings.Contains(err.Error(), want) || !cmp.Equal(present(t), before) {
			t.Errorf("got %v and %q, want %s", err, present(t), want)
		}
	}
}

func TestHistoryThatCouldNotServeIsRefused(t *testing.T) {
	before := tree{"in.csv": "id,qty\n2,6\n", "billed.csv": "id,quantity\n2,6\n", "cut.csv.gz": "\x1f"}
	for want, job := range map[string]Job{
		`in.csv: its columns ["id" "qty"] are not those of the history, ["id" "quantity"]`: {History: []string{"b*"}, Output: "out"},
		"billed.csv is both an input and an output":                                        {History: []string{"billed.csv"}, Output: "billed.csv"},
		"cut off": {History: []string{"cut*"}},
	} {
		enter(t, before)
		job.Inputs = []string{"in.csv"}
		if _, err := Run(t.Context(), allFields, job); err == nil || !strings.Contains(err.Error(), want) || !cmp.Equal(present(t), before) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnOutputReadsBackAsHistory(t *testing.T) {
	for _, text := range []string{"sep=;\nid;Cost, net, EUR\ne1;5,5,0\n", "sep=;\nid;Cost, net\ne1;5,5\n", "Usage report\n\nid,qty\ne1,5\n"} {
		enter(t, tree{"in.csv": text})
		for night, accepted := range []int64{1, 0, 0} {
			job := Job{Inputs: []string{"in.csv"}, History: []string{"out/*"}, Output: fmt.Sprint("out/", night, ".csv")}
			if result, err := Run(t.Context(), allFields, job); err != nil || result.Accepted != accepted {
				t.Errorf("%q, night %d: %+v, %v", text, night, result, err)
			}
		}
	}
}

func TestARedirectedStreamIsKnownAsItsFile(t *testing.T) {
	enter(t, tree{"a.csv": "id,n\n1,2\n"})
	file, err := os.OpenFile("a.csv", os.O_RDWR|os.O_APPEND, 0)
	must(t, err)
	defer file.Close()
	for _, job := range []Job{{Inputs: []string{"a.csv"}, Output: Standard, Stdout: file}, {Inputs: []string{Standard}, Stdin: file, Output: "a.csv"}} {
		if _, err := Run(t.Context(), allFields, job); !errors.Is(err, ErrSameFile) {
			t.Errorf("%+v: got %v", job, err)
		}
	}
}
