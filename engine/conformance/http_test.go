package conformance_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/server"
)

// fakeClock is the processing time of a streaming meter.
type fakeClock struct{ time atomic.Pointer[time.Time] }

func (c *fakeClock) set(now time.Time) { c.time.Store(&now) }
func (c *fakeClock) now() time.Time    { return *c.time.Load() }

// playHTTP sends each step as one request, or each record if some have headers. The output is
// what the meter delivers, and the error output is what GET /v1/errors lists.
func playHTTP(t *testing.T, c testCase) (got outcome) {
	t.Helper()
	c.Steps = c.requests(t)
	m := &httpMeter{t: t, dir: t.TempDir(), rule: c.rule(t)}
	position := 0
	for i, s := range c.Steps {
		if s.Restart {
			m.stop()
		}
		if s.Spec != nil {
			m.rule = testCase{Spec: *s.Spec}.rule(t)
		}
		m.clock.set(s.time())
		if i == 0 || s.Restart {
			m.start()
		}
		answer := post(t, m.server, c.CSVHeader, s.Records)
		// The entries are read after each step, since they expire as the clock advances.
		var listed []client.Rejection
		for _, rejection := range withCopies(m.newErrors(), s.Records, answer) {
			e := entryOf(t, position+int(rejection.Index), rejection)
			got.Errors = append(got.Errors, e)
			listed = append(listed, client.Rejection{
				Code: string(e.Code), Message: e.Message, Index: int(rejection.Index), FirstSeen: e.FirstSeen, Expires: e.Expires, Passed: e.Passed,
			})
		}
		if diff := cmp.Diff(listed, append([]client.Rejection(nil), answer.Rejected...)); diff != "" || answer.Accepted+len(listed) != len(s.Records) {
			t.Errorf("step %d: the answer accepts %d of %d records (-error output +answer):\n%s", i, answer.Accepted, len(s.Records), diff)
		}
		position += len(s.Records)
		awaitDelivery(t, position, m.meter.Stats)
	}
	got.Ledger = getLedger(t, m.rule, m.server)
	m.stop()
	got.Output = m.receiver.records
	return got
}

// withCopies adds what the answer says of the conflicts that should have no error entry.
func withCopies(entries []engine.Rejection, records []testRecord, answer client.Answer) []engine.Rejection {
	for _, r := range answer.Rejected {
		if records[r.Index].Copy {
			entries = append(entries, engine.Rejection{
				Code: engine.Code(r.Code), Message: r.Message, Index: int64(r.Index), Record: records[r.Index].text(),
				FirstSeen: r.FirstSeen.Format(time.RFC3339Nano), Expires: r.Expires.Format(time.RFC3339Nano), Passed: r.Passed,
			})
		}
	}
	slices.SortFunc(entries, func(a, b engine.Rejection) int { return int(a.Index - b.Index) })
	return entries
}

// playHTTPWithRestarts sends each record to a meter that has just started, so every verdict comes from the state file.
func playHTTPWithRestarts(t *testing.T, c testCase) outcome {
	t.Helper()
	c.Steps = c.stepPerRecord()
	for i := range c.Steps {
		c.Steps[i].Restart = i > 0
	}
	return playHTTP(t, c)
}

// requests returns the steps, divided so that each can be one request.
func (c testCase) requests(t *testing.T) []step {
	t.Helper()
	if c.has(func(r testRecord) bool { return r.MessageKey != "" }) {
		t.Fatal("a request has no message key: say so under cannotRun")
	}
	if c.has(func(r testRecord) bool { return r.Headers != nil }) {
		return c.stepPerRecord()
	}
	return c.Steps
}

func (c testCase) stepPerRecord() (steps []step) {
	for _, s := range c.Steps {
		for i := range s.Records {
			steps = append(steps, step{At: s.At, Restart: s.Restart && i == 0, Spec: s.Spec, Records: s.Records[i : i+1]})
		}
	}
	return steps
}

// httpMeter is a meter with its server on loopback, and the receiver of its deliveries.
type httpMeter struct {
	t        *testing.T
	dir      string
	rule     engine.Rule
	clock    fakeClock
	receiver receiver
	// lastErrorID is the cursor in the error output.
	lastErrorID int64

	meter  *engine.Meter
	server *httptest.Server
	stop   func()
}

func (m *httpMeter) start() {
	meter, err := engine.Open(m.dir, m.rule, engine.Options{Outbox: true, Now: m.clock.now})
	must(m.t, err)
	listener := httptest.NewServer(server.New(meter, server.Options{}))
	ctx, cancel := context.WithCancel(m.t.Context())
	var delivering sync.WaitGroup
	delivering.Go(func() { meter.Deliver(ctx, &m.receiver) })
	m.meter, m.server = meter, listener
	m.stop = sync.OnceFunc(func() {
		listener.Close()
		cancel()
		delivering.Wait()
		if err := meter.Close(); err != nil {
			m.t.Error(err)
		}
	})
	m.t.Cleanup(m.stop)
}

func post(t *testing.T, to *httptest.Server, csvHeader string, records []testRecord) client.Answer {
	t.Helper()
	var body bytes.Buffer
	contentType := "application/x-ndjson"
	if csvHeader != "" {
		contentType = "text/csv"
		fmt.Fprintln(&body, csvHeader)
	}
	for _, r := range records {
		fmt.Fprintln(&body, r.text())
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	sender := &http.Client{Transport: withHeaders{to.Client().Transport, records[0].Headers}}
	if records[0].Headers != nil && csvHeader == "" {
		body.Truncate(body.Len() - len("\n"))
	}
	answer, err := client.Client{URL: to.URL, HTTP: sender}.Send(ctx, client.Batch{Body: body.Bytes(), ContentType: contentType})
	must(t, err)
	return answer
}

type withHeaders struct {
	next    http.RoundTripper
	headers map[string]string
}

func (w withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range w.headers {
		r.Header.Set(name, value)
	}
	return w.next.RoundTrip(r)
}

// newErrors returns the error entries that were added since the last call.
func (m *httpMeter) newErrors() (rejections []engine.Rejection) {
	url := fmt.Sprintf("%s/v1/errors?limit=1000&cursor=%d", m.server.URL, m.lastErrorID)
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodGet, url, nil)
	must(m.t, err)
	response, err := m.server.Client().Do(request)
	must(m.t, err)
	defer response.Body.Close()
	var page struct {
		Errors []engine.ErrorEntry `json:"errors"`
	}
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil || response.StatusCode != http.StatusOK {
		m.t.Fatalf("GET %s: %s, %v", url, response.Status, err)
	}
	for _, entry := range page.Errors {
		rejections, m.lastErrorID = append(rejections, entry.Rejection), entry.ID
	}
	return rejections
}

// awaitDelivery returns once the meter has decided that many records, and its outbox is empty.
func awaitDelivery(t *testing.T, records int, read func() (engine.Stats, error)) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for ticks := time.Tick(5 * time.Millisecond); ; <-ticks {
		stats, err := read()
		if err == nil && stats.Records == int64(records) && stats.Outbox.Records == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d of %d records are decided, and %d are still undelivered: %v", stats.Records, records, stats.Outbox.Records, err)
		}
	}
}

// receiver keeps what is delivered. Its records may be read only while the meter is stopped.
type receiver struct{ records []string }

func (*receiver) MaxRecords() int { return 1000 }
func (*receiver) Shape() string   { return "test" }

func (r *receiver) Receive(_ context.Context, delivery engine.Delivery) error {
	for _, text := range delivery.Records {
		r.records = append(r.records, string(text))
	}
	return nil
}
