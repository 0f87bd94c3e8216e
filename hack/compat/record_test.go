package compat

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	byID = "match: {type: SpecificFields, fields: [id]}"
	// journalEntries is how many writes the store gathers before it sorts them into runs, with
	// no memory limit, and runsPerMerge is how many times it does that before it merges.
	journalEntries, runsPerMerge = 1 << 18, 8
)

// ids returns a JSON line for each id from one number up to another.
func ids(from, to int) string {
	var lines []byte
	for id := from; id < to; id++ {
		lines = fmt.Appendf(lines, "{\"id\":%d}\n", id)
	}
	return string(lines)
}

// TestRecordTheState has a release's own program, with its own thresholds, write a fixture.
func TestRecordTheState(t *testing.T) {
	t.Parallel()
	source := sourceToRecord(t)
	dedup, dir := build(t, source, "./engine/cmd/dedup"), t.TempDir()
	var f fixture
	for i, rule := range earlierRules() {
		f.Earlier = append(f.Earlier, rememberUnder(t, dedup, dir, fmt.Sprintf("stateEpoch: %d, %s", i+1, rule)))
	}

	to := startReceiver(t)
	meter, stop := serve(t, dedup, byID+", rolling: {resetOnDuplicate: true}, "+deliveringTo(to.url), dir)
	freePages(t, meter, to)
	retries := []request{post("/v1/records", ids(-3, -1)+ids(-3, 0)+"{}\n\xff\n"+`{"id":"refuse me"}`).with("Idempotency-Key", "in a run")}
	meter.do(t, retries[0])
	meter.await(t, "/metrics", "\ndedup_outbox_records 0\n")
	keys := fillRuns(t, meter)

	to.down.Store(true)
	f.Waiting = append(strings.Fields(ids(keys, keys+8)), `{"id":"row","note":"a,b"}`)
	retries = append(retries,
		post("/v1/records", ids(keys-2, keys+8)).with("Idempotency-Key", "in the journal"),
		post("/v1/records", "id,note\nrow,\"a,b\"\nrow,again\n").with("Content-Type", "text/csv").with("Idempotency-Key", "rows"),
		post("/v1/forget", ids(10, 20)).with("Idempotency-Key", "forgetting"))
	to.inFlight.Store(nil)
	for _, r := range retries[1:] {
		meter.do(t, r)
	}
	f.InFlightKey = to.awaitAttempt(t)
	f.snapshot = meter.do(t, get("/v1/snapshot")).body
	stop()
	// The next start frees the obsolete runs, so the file is taken now.
	f.state = readFile(t, dir, stateFile)
	checkLayout(t, filepath.Join(dir, stateFile))

	// Without resetOnDuplicate, a look-up gives the expiry that is stored.
	f.Last = conversation{Spec: byID + ", " + deliveringTo(to.url), At: time.Now()}
	meter, stop = serve(t, dedup, f.Last.Spec, dir)
	for _, r := range append(retries, post("/v1/lookup", ids(-10, keys+20)), get("/v1/errors?limit=1000")) {
		f.Last.Exchanges = append(f.Last.Exchanges, meter.ask(t, r))
	}
	f.Stats = meter.ask(t, get("/v1/stats"))
	stop()
	if !t.Failed() {
		f.write(t, fmt.Sprintf("testdata/state-%.7s.tar.zst", filepath.Base(source)))
	}
}

// earlierRules covers each part of a rule that enters a fingerprint.
func earlierRules() []string {
	rules := []string{
		"match: {}",
		"match: {ignoreFields: [t, data.n]}",
		"match: {type: SpecificFields, fields: [id, data.n, /data/tags/0, gone], onMissingField: Compare}",
		"strategy: FixedCalendarWindow, calendar: {unit: Month}",
	}
	for _, calendar := range []string{
		"unit: Hour, timeZone: Europe/Berlin", "unit: Hour, timeZone: Asia/Kolkata", "unit: Day, timeZone: America/New_York",
		"unit: Week", "unit: Week, weekStart: Sunday", "unit: Month, timeZone: Asia/Tokyo",
	} {
		rules = append(rules, byID+", strategy: FixedCalendarWindow, calendar: {"+calendar+"}, referenceTime: EventTime, eventTime: {field: t, format: ISO8601}")
	}
	return rules
}

// rememberUnder stores the keys of records with every kind of value.
func rememberUnder(t *testing.T, dedup, dir, spec string) conversation {
	t.Helper()
	meter, stop := serve(t, dedup, spec, dir)
	defer stop()
	c := conversation{Spec: spec, At: time.Now()}
	for _, r := range []request{
		post("", `{"id":"é\u0000\"","t":"2025-10-26T02:30:00+01:00","data":{"n":-1.50e3,"tags":["a",null,true,{}]}}
{"id":12345678901234567890.50,"t":"1969-12-31T23:59:59Z","data":{"n":0,"tags":[[]]},"":false}
{"id":{"b":[1e400],"a":"😀"},"t":"2024-02-29T23:30:00-05:00","data":{"n":null,"tags":[""]}}`),
		post("", "ID,t,data.n,Note\n0042,2025-03-30T01:00:00Z,1.0,\"two\nlines\"\nx,2025-12-31T23:59:59Z,,\n").with("Content-Type", "text/csv"),
	} {
		if r.Header != nil && strings.Contains(spec, "gone") {
			continue // A CSV header must have every column that the rule names.
		}
		r.Path = "/v1/remember"
		meter.do(t, r)
		r.Path = "/v1/lookup"
		e := meter.ask(t, r)
		if e.Answer.Duplicates != e.Answer.Records || e.Answer.Records == 0 {
			t.Fatalf("under {%s}, not every record has a key: %+v", spec, e.Answer)
		}
		c.Exchanges = append(c.Exchanges, e)
	}
	return c
}

// freePages fills the outbox and empties it. The store keeps obsolete runs in the bucket
// "spent" only while the file has 16 MiB free.
func freePages(t *testing.T, meter endpoint, to *receiver) {
	t.Helper()
	to.down.Store(true)
	for i := range 28 {
		meter.do(t, post("/v1/records", fmt.Sprintf(`{"id":"padding-%d","padding":%q}`, i, strings.Repeat(" ", 1<<20))))
	}
	to.down.Store(false)
	meter.await(t, "/metrics", "\ndedup_outbox_records 0\n")
}

// fillRuns takes the store through a merge and one more flush, and returns how many ids it
// used. Fingerprints do not compress, so it writes few keys many times: each repeat resets a timer.
func fillRuns(t *testing.T, meter endpoint) (keys int) {
	t.Helper()
	for flush := range runsPerMerge + 1 {
		count := 256
		if flush >= runsPerMerge-1 {
			count = 4096 // Enough for each of eight runs to need several pages.
		}
		for range journalEntries / count {
			meter.do(t, post("/v1/remember", ids(keys, keys+count)))
		}
		meter.do(t, post("/v1/forget", ids(keys, keys+5)))
		keys += count
	}
	return keys
}

// receiver refuses one record, and takes the rest unless it is down.
type receiver struct {
	url      string
	down     atomic.Bool
	inFlight atomic.Pointer[string]
}

func startReceiver(t *testing.T) *receiver {
	t.Helper()
	to := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, err := io.ReadAll(r.Body); {
		case err != nil || to.down.Load():
			to.inFlight.Store(new(r.Header.Get("Idempotency-Key")))
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.Contains(string(body), "refuse me"):
			http.Error(w, "no such customer", http.StatusUnprocessableEntity)
		}
	}))
	t.Cleanup(server.Close)
	to.url = server.URL
	return to
}

func (to *receiver) awaitAttempt(t *testing.T) (key string) {
	t.Helper()
	eventually(t, func() error {
		if to.inFlight.Load() == nil {
			return fmt.Errorf("nothing has been sent to %s", to.url)
		}
		return nil
	})
	return *to.inFlight.Load()
}
