package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheTraffic(t *testing.T) {
	const records = 20_000
	var size, resends int
	var age float64
	lines := map[string]string{}
	for position := range records {
		if got := distinct(position); got != len(lines) {
			t.Fatalf("distinct(%d) = %d, but there were %d ids", position, got, len(lines))
		}
		line := ndjson.appendRecord(nil, position)
		var record struct{ ID string }
		if err := json.Unmarshal(line, &record); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		event, resent := eventAt(position)
		if first, seen := lines[record.ID]; seen != resent || seen && first != string(line) {
			t.Fatalf("record %d, resent: %t, is %s after %q", position, resent, line, first)
		}
		if resent {
			resends, age = resends+1, age+float64(event)/float64(len(lines))
		}
		lines[record.ID], size = string(line), size+len(line)
	}
	if resends != records/10 {
		t.Errorf("%d of %d records are resent", resends, records)
	}
	if mean := age / float64(resends); mean < 0.48 || mean > 0.52 {
		t.Errorf("resent events come from %.2f of the way through the past on average, want half", mean)
	}
	if mean := float64(size) / records; mean < 216 || mean > 218 {
		t.Errorf("a line has %.1f bytes on average, want 217", mean)
	}
}

func TestVariedEventsAreAsLargeAndSeldomAlike(t *testing.T) {
	const records = 5000
	size, layouts := 0, map[string]bool{}
	for position := range records {
		line := varied.appendRecord(nil, position)
		event, _ := eventAt(position)
		var record struct{ ID string }
		if err := json.Unmarshal(line, &record); err != nil || record.ID != uuid(event) {
			t.Fatalf("%s: %v", line, err)
		}
		size, layouts[variedLine(event)] = size+len(line), true
	}
	if mean := float64(size) / records; mean < 213 || mean > 221 || len(layouts) < distinct(records)*9/10 {
		t.Errorf("a line has %.1f bytes on average, want about 217; there are %d layouts", mean, len(layouts))
	}
}

// Figures from different days compare only if the traffic stays the same.
func TestTheTrafficIsFixed(t *testing.T) {
	for f, want := range map[format]string{
		ndjson: `{"id":"18e4c6fb-9b50-485f-a530-9f6e07af1d6c","time":"2026-05-18T00:15:00.000Z","source":"eu-west","customer":"c-235","type":"embedding","data":{"model":"small","input":5283,"output":971,"cost":0.5222,"cached":false}}`,
		csv:    `18e4c6fb-9b50-485f-a530-9f6e07af1d6c,2026-05-18T00:15:00.000Z,eu-west,c-235,embedding,small,5283,971,0.5222,false`,
	} {
		if got := string(f.appendRecord(nil, 1_000_000)); got != want+"\n" {
			t.Errorf("got %swant %s", got, want)
		}
	}
}

func TestAnswersMustAgree(t *testing.T) {
	writing := func(output string) contender {
		path := filepath.Join(t.TempDir(), "output")
		if err := os.WriteFile(path, []byte(output), 0o600); err != nil {
			t.Fatal(err)
		}
		return contender{"a program", 2, func() (trial, error) {
			a, err := readOutput(path, ndjson)
			return trial{answer: a}, err
		}}
	}
	for _, c := range []struct {
		product, peer string
		agree         bool
	}{
		{"a\nb\n", "a\nb\n", true},
		{"a\nb\n", "b\na\n", false},
		{"a\nb\n", "a\n", false},
		{"a\nb\na\n", "a\nb\na\n", false},
	} {
		if _, err := compare(1, writing(c.product), writing(c.peer)); (err == nil) != c.agree {
			t.Errorf("%q and %q: got %v", c.product, c.peer, err)
		}
	}
}

func TestTargets(t *testing.T) {
	for goal, want := range map[target]string{
		{}:              "|  |  |",
		atMost(6):       "| at most 6 s | yes |",
		atMost(5):       "| at most 5 s | **no** |",
		atLeast(6):      "| at least 6 s | yes |",
		atLeast(7):      "| at least 7 s | **no** |",
		ratioAtLeast(3): "| at least 3× | yes |",
		ratioAtLeast(4): "| at least 4× | **no** |",
		ratioAtMost(2):  "| at most 2× | **no** |",
	} {
		got := table{rows: []row{{"time", seconds, sample{1200, 1, 6}, "peer", sample{2}, goal}}}.String()
		want = "| time | 6 s (1–1,200) | peer | 2 s | 3× " + want + "\n"
		if !strings.HasSuffix(got, want) {
			t.Errorf("got\n%swant it to end in\n%s", got, want)
		}
	}
}

func TestARatioComparesFiguresOfTheSameRound(t *testing.T) {
	if got := (row{product: sample{10, 40, 21}, peer: sample{5, 20, 30}}).ratio(); got != 2 {
		t.Errorf("got %v, want 2", got)
	}
}

func TestARecordThatArrivesTwiceFailsTheDeliveryBenchmark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := &slowReceiver{want: 2, arrived: map[string]bool{}, done: make(chan struct{})}
		post := func(record string) {
			to.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(record)))
		}
		post("a")
		time.Sleep(time.Second)
		post("b")
		want := trial{answer: answer{accepted: 2}, elapsed: time.Second + 2*receiverLatency, latency: receiverLatency.Seconds()}
		if got, err := to.result(); got != want || err != nil {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
		post("a")
		if _, err := to.result(); err == nil {
			t.Error("the repeat went unnoticed")
		}
	})
}
