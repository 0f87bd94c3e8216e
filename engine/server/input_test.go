package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/manifest"
)

const byID = "match: {type: SpecificFields, fields: [id]}"

// serveSpec takes the members of a manifest's spec.
func serveSpec(t *testing.T, spec string) testServer {
	t.Helper()
	found, err := manifest.Parse([]byte("{apiVersion: dedup.metering.dev/v1alpha1, kind: Deduplicator, metadata: {name: m}, spec: {" + spec + "}}"))
	must(t, err)
	rule, err := manifest.Compile(found[0].Spec)
	must(t, err)
	return serveRule(t, rule)
}

func (r reply) wantCounts(t *testing.T, accepted, duplicates, invalid int64) {
	t.Helper()
	want := engine.Summary{Records: accepted + duplicates + invalid, Accepted: accepted, Duplicates: duplicates, Invalid: invalid}
	if r.status != http.StatusOK || r.summary() != want {
		t.Errorf("got %d %.300s, want %+v", r.status, r.body, want)
	}
}

func (s testServer) wantCountedOnce(kind string) {
	s.t.Helper()
	if want := `dedup_warnings_total{kind="` + kind + `"} 1` + "\n"; !strings.Contains(s.do(s.t.Context(), "GET /metrics", nil).body, want) {
		s.t.Errorf("the metrics lack %s", want)
	}
}

func TestEnvelopesAndJoinedObjectsInARequest(t *testing.T) {
	const envelope = `{"events":[{"id":1},{"id":2},{"id":1}],"sentAt":"09:00"}`
	for _, contentType := range []string{jsonType, ndjsonType} {
		s, header := serveSpec(t, byID+", input: {recordsIn: events}"), "Content-Type: "+contentType
		s.post(envelope, header).wantCounts(t, 2, 1, 0)
		s.post(`{"id":2}{"id":3}`+"\n\uFEFF"+`{"events":[{"id":4}]}`, header).wantCounts(t, 2, 1, 0)
		s.post(`{"events":[{"id":5},`, header).wantProblem(t, http.StatusBadRequest, "cut off")
		s.post(`{"id":5}`, header).wantCounts(t, 1, 0, 0)
	}
	s := serveSpec(t, "")
	s.post(envelope).wantWarnings(t,
		`an object that only wraps an array was read as one record: if the array holds the records, write its name in input.recordsIn (line 1: "events")`)
	s.wantCountedOnce("envelope")
}

const byHeader = byID + ", input: {fallbacks: [{field: id, header: Event-ID}]}"

func TestAHeaderServesARequestOfOneRecord(t *testing.T) {
	s := serveSpec(t, byHeader)
	s.post(`{"n":1}`, "event-id: a").wantCounts(t, 1, 0, 0)
	s.post(`{"id":"a"}`).wantCounts(t, 0, 1, 0)
	s.post("n\n1\n", asCSV, "EVENT-ID: a").wantCounts(t, 0, 1, 0)
	s.post(`{"id":"b"}`, "Event-Id: a").wantCounts(t, 1, 0, 0)
	s.post(`{"n":1}`, "Event-Id: a", "Event-Id: c").wantCounts(t, 1, 0, 0)
	s.post(`{"n":1}`, "Event-Id: a, c").wantCounts(t, 0, 1, 0)
	s.post(`{"n":1}`).wantCounts(t, 0, 0, 1)
	s.post(`{"n":1}`, "Event-Id: d", "Content-Type: application/x-ndjson; split=true").wantCounts(t, 0, 0, 1)
	s.post(`[{"id":"e"},{"id":"f"}]`).wantWarnings(t)

	several := s.post(`[{"n":1},{"n":2},{"id":"g"}]`, "Event-Id: d")
	several.wantCounts(t, 1, 0, 2)
	several.wantWarnings(t, `the header "event-id" of input.fallbacks was not read, because the request holds several records: `+
		"send one record in each request, or put the value in the records")
	s.wantCountedOnce("unused_header")
}

func TestEveryRouteReadsHeadersAndEnvelopes(t *testing.T) {
	s := serveSpec(t, byID+", input: {cloudEvents: true, recordsIn: events, fallbacks: [{field: id, header: event-id}]}")
	forms := [][]string{{`{"id":"a"}`}, {`{"events":[{"id":"a"}]}`}, {`{"events":[{}]}`, "Event-Id: a"}, {"7", "Ce-Specversion: 1.0", "Ce-Id: a"}}
	for _, form := range forms {
		to := func(route string) reply {
			return s.do(t.Context(), "POST /v1/"+route, strings.NewReader(form[0]), form[1:]...)
		}
		to("lookup").wantCounts(t, 1, 0, 0)
		to("remember").wantCounts(t, 1, 0, 0)
		to("lookup").wantCounts(t, 0, 1, 0)
		s.post(forms[0][0]).wantCounts(t, 0, 1, 0)
		if got := to("forget"); !strings.Contains(got.body, `"forgotten":1`) {
			t.Errorf("forgetting %q: %s", form, got.body)
		}
	}
}

func TestARetryMustHaveTheHeadersThatAreRead(t *testing.T) {
	s := serveSpec(t, byID+", input: {cloudEvents: true, fallbacks: [{field: id, header: event-id}]}")
	for name, other := range map[string]string{"Event-Id": "Ce-Subject: no event", "Ce-Id": "Ce-Specversion: 1.0"} {
		retry := "Idempotency-Key: " + name
		s.post("{}", retry, other, name+": "+name).wantCounts(t, 1, 0, 0)
		s.post("{}", retry, other, name+": "+name, "Traceparent: differs").wantCounts(t, 1, 0, 0)
		s.post("{}", retry, other, name+": b").wantProblem(t, http.StatusUnprocessableEntity, "another request")
	}
	s.post("{}", "Idempotency-Key: Ce-Id", "Ce-Specversion: 1.0", "Ce-Id: Ce-Id", "Ce-Tenant: b").wantProblem(t, http.StatusUnprocessableEntity, "another request")
}

func TestTheClientSendsHeadersAndTheErrorOutputShowsThem(t *testing.T) {
	s := serveSpec(t, byHeader)
	meter := client.Client{URL: s.url}
	for _, want := range []int{1, 0} {
		answer, err := meter.Send(t.Context(), client.Batch{Body: []byte(`{"n":1}`), Header: http.Header{"event-id": {"a1"}, "Other": {"b"}}})
		if err != nil || answer.Accepted != want {
			t.Fatalf("got %+v (%v), want %d accepted", answer, err, want)
		}
	}
	var got []string
	for entry, err := range meter.Errors(t.Context(), client.Filter{Contains: "a1"}) {
		must(t, err)
		got = append(got, entry.Record, string(entry.Metadata))
	}
	if diff := cmp.Diff([]string{`{"n":1}`, `{"headers":{"event-id":"a1"}}`}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	s.post(`{"n":1}`, "Event-Id: \xff").wantCounts(t, 1, 0, 0)
	s.post(`{"n":1}`, "Event-Id: \xff").wantCounts(t, 0, 1, 0)
	s.do(t.Context(), "GET /v1/errors", nil) // This checks the entries against the OpenAPI document.

	for _, header := range []http.Header{{"event id": {"a"}}, {"Event-Id": {"a\r\nOther: b"}}} {
		meter.OnRetry = func(err error, _ time.Duration) { t.Fatalf("%q is retried after: %v", header, err) }
		if _, err := meter.Send(t.Context(), client.Batch{Body: []byte("{}"), Header: header}); err == nil {
			t.Errorf("%q was sent", header)
		}
	}
}

func TestWarningsAboutKeysReachTheResponse(t *testing.T) {
	s := serveSpec(t, byHeader)
	s.post(`{"id":7}`).wantWarnings(t)
	for range 2 {
		s.post("{}", "Event-Id: 7", "Idempotency-Key: k").wantWarnings(t, `the match field "id" has arrived both as a JSON number and as text, `+
			`such as a CSV cell, and 7 does not match "7": if these are the same events, write match.normalize: [NumbersAsText] (a streaming meter then needs a new stateEpoch, and forgets its keys unless it has previousRule)`)
	}
	s.wantCountedOnce("number_and_text")
}
