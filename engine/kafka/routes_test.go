package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/admincli"
	"metering.dev/dedup/engine/internal/tokenset"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/server"
)

func TestLookupRememberAndForgetRespondAsAnHTTPMeterDoes(t *testing.T) {
	f := newFleet(newFixture(t, false)).withTLS()
	members := f.startBalanced(3)
	single, err := engine.Open(t.TempDir(), f.rule, engine.Options{Now: f.now})
	must(t, err)
	t.Cleanup(func() { must(t, single.Close()) })
	web := httptest.NewServer(server.New(single, server.Options{}))
	defer web.Close()

	actions := []func(client.Client, client.Batch) (client.Answer, error){
		func(c client.Client, b client.Batch) (client.Answer, error) { return c.Lookup(t.Context(), b) },
		func(c client.Client, b client.Batch) (client.Answer, error) { return c.Remember(t.Context(), b) },
		func(c client.Client, b client.Batch) (client.Answer, error) { return c.Forget(t.Context(), b) },
	}
	for step := range 60 {
		batch, format, padding := client.Batch{}, "{\"id\":%q,\"pad\":%q}\n", ""
		if step%5 == 0 {
			batch, format = client.Batch{Body: []byte("ID,pad\n"), ContentType: "text/csv"}, "%q,%q\n"
		}
		if step%7 == 0 {
			padding = strings.Repeat("x", callBytes/3) // Copies of a key are then in different calls.
		}
		for range 1 + f.random.IntN(30) {
			id := strings.TrimPrefix(fmt.Sprint(f.random.IntN(40)), "0") // An empty one is invalid.
			batch.Body = fmt.Appendf(batch.Body, format, id, padding)
		}
		through, reference := members[f.random.IntN(len(members))].api, client.Client{URL: web.URL}
		if step%4 == 3 {
			// The next step must come after these records, although their 202 does not wait for verdicts.
			_, err := through.Send(t.Context(), batch)
			_, referenceErr := reference.Send(t.Context(), batch)
			must(t, errors.Join(err, referenceErr))
			continue
		}
		action := actions[f.random.IntN(len(actions))]
		got, err := action(through, batch)
		want, referenceErr := action(reference, batch)
		must(t, errors.Join(err, referenceErr))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("step %d (-HTTP meter +Kafka meter):\n%s", step, diff)
		}
	}
}

func TestALookupKnowsWhatIsTooLargeForTheTopics(t *testing.T) {
	a := newFleet(newFixture(t, false)).startBalanced(1)[0]
	body := fmt.Sprintf(`{"id":1,"pad":%q} {"id":1}`, strings.Repeat("x", 2<<20))
	a.want("POST /v1/lookup", body, http.StatusOK, `"accepted":1,"duplicates":0,"invalid":1,"rejected":[{"code":"RECORD_TOO_LARGE"`)
	a.want("POST /v1/records", body, http.StatusAccepted, `"RECORD_TOO_LARGE"`)
}

func TestForgottenKeysStayForgottenWhenPartitionsMove(t *testing.T) {
	inBothModes(t, func(r *fixture) {
		t, f := r.t, newFleet(r)
		members := f.startBalanced(2)
		f.submit(members[0], 0, 60)
		members[1].want("POST /v1/forget", string(idsFrom(40, 70).Body), http.StatusOK, `"forgotten":20,"unknown":10`)
		remembered := 0
		if r.config.PartitionedByKey {
			members[0].want("POST /v1/remember", `{"id":100}`, http.StatusConflict, "partitionedByKey")
		} else {
			members[0].want("POST /v1/remember", string(idsFrom(80, 100).Body), http.StatusOK, `"accepted":20`)
			remembered = 20
		}
		f.awaitBilled(f.to, 60)

		members[0].shutDown()
		got, err := members[1].api.Lookup(t.Context(), idsFrom(0, 100))
		if err != nil || got.Duplicates != 40+remembered || got.Rejected[39].Index != 39 {
			t.Errorf("got %+v (%v)", got, err)
		}
		if stats := members[1].awaitOutbox(func(o client.OutboxStats) bool { return o.Delivered == 60 }); stats.Records != 60 {
			t.Errorf("got %s", stats.Raw)
		}
	})
}

func TestARepeatedForgetChangesNothingEvenAtANewOwner(t *testing.T) {
	f := newFleet(newFixture(t, false))
	members := f.startBalanced(2)
	a, b := members[0], members[1]
	// Each key gets an undelivered entry in each of two windows.
	f.refuseAll()
	for window := range int64(2) {
		f.advanceClock(400 * 24 * time.Hour)
		f.submit(a, 0, 8)
		a.awaitOutbox(func(o client.OutboxStats) bool { return o.Refused == 8*(window+1) })
	}
	forget := idsFrom(0, 12)
	forget.Key = "once"
	first, err := a.api.Forget(t.Context(), forget)
	if err != nil || first.Forgotten != 8 || first.Unknown != 4 {
		t.Fatalf("got %+v (%v)", first, err)
	}
	f.to.respondWith(nil)
	f.submit(a, 4, 12)
	f.awaitBilled(f.to, 8)

	a.shutDown()
	again, err := b.api.Forget(t.Context(), forget)
	if diff := cmp.Diff(first, again); diff != "" || err != nil {
		t.Errorf("%v (-first +again):\n%s", err, diff)
	}
	b.want("POST /v1/lookup", string(forget.Body), http.StatusOK, `"accepted":4,"duplicates":8`)
	if o := b.awaitOutbox(func(client.OutboxStats) bool { return true }).Outbox; o.Dismissed != 8 || o.Refused != 8 {
		t.Errorf("got %+v", o)
	}
	for _, want := range []bool{false, true} {
		request := engine.Request{Action: engine.Forget, Records: []record.Record{{Bytes: []byte(`{"id":5}`)}}, IdempotencyKey: forget.Key}
		if got, err := b.Front().Do(t.Context(), request); err != nil || got.Replayed != want || got.Verdicts[0].Code != engine.Accepted {
			t.Errorf("the same key with other records: got %+v (%v)", got, err)
		}
	}
}

func (f *fleet) refuseAll() {
	f.to.respondWith(func(engine.Delivery) error { return &engine.RefusalError{Status: "422", Answer: "no such plan \xff"} })
}

func TestErrorEntriesArePagedAndResolvedAcrossPartitions(t *testing.T) {
	inBothModes(t, func(r *fixture) {
		t, f := r.t, newFleet(r)
		members := f.startBalanced(2)
		a, b := members[0], members[1]
		f.refuseAll()
		f.submit(a, 0, 30)
		b.awaitOutbox(func(o client.OutboxStats) bool { return o.Refused == 30 })

		all := a.entries(client.Filter{})
		var paged []int64
		for cursor := "0"; cursor != ""; {
			var page struct {
				Errors []engine.ErrorEntry `json:"errors"`
				Next   string              `json:"next"`
			}
			must(t, json.Unmarshal([]byte(members[len(paged)%2].request(adminToken, "GET /v1/errors?limit=7&cursor="+cursor, "").body), &page))
			if cursor = page.Next; cursor != "" && len(page.Errors) != 7 {
				t.Fatalf("a page has %d entries", len(page.Errors))
			}
			for _, e := range page.Errors {
				paged = append(paged, e.ID)
			}
		}
		if len(all) != 30 || len(slices.Compact(slices.Clone(paged))) != 30 || !slices.IsSorted(paged) {
			t.Fatalf("%d entries, and the pages have %v", len(all), paged)
		}
		for _, e := range all {
			if found := b.entries(client.Filter{ID: e.ID}); len(found) != 1 || found[0].Record != e.Record {
				t.Errorf("the ID of %s finds %+v", e.Raw, found)
			}
		}
		for _, query := range []string{"id=1", "id=255", "id=511", "id=9223372036854775807", "contains=%ff", "until=2020-01-01T00:00:00Z"} {
			a.want("GET /v1/errors?"+query, "", http.StatusOK, `{"errors":[]}`)
			a.want("POST /v1/errors/dismiss?"+query, "", http.StatusOK, `"matched":0`)
		}
		a.want("GET /v1/errors?code=DUPLICATE", "", http.StatusBadRequest, "on the error topic, errors")
		a.want("POST /v1/errors/replay?code=MISSING_FIELD", "", http.StatusBadRequest, "on the error topic, errors")
		a.want("POST /v1/errors/dismiss", "", http.StatusBadRequest, "name the entries")
		a.want("POST /v1/errors/dismiss?id=1&paused=true", "", http.StatusBadRequest, "no other filter")
		a.want("POST /v1/errors/dismiss?paused=true", "", http.StatusConflict, "not paused")
		a.want("POST /v1/errors/dismiss?delivery=none", "", http.StatusNotFound, "no delivery")
		a.want("POST /v1/errors/dismiss?code=DELIVERY_REFUSED&dryRun=true", "", http.StatusOK, `"dismissed":30`)
		b.want(fmt.Sprint("POST /v1/errors/dismiss?id=", all[0].ID), "", http.StatusOK, `"dismissed":1,`)

		// The entries and their IDs outlive their owner.
		a.shutDown()
		if diff := cmp.Diff(all[1:], b.entries(client.Filter{})); diff != "" {
			t.Errorf("(-before +after):\n%s", diff)
		}
		f.to.respondWith(nil)
		b.want("POST /v1/errors/replay?code=DELIVERY_REFUSED", "", http.StatusOK, `"replayed":29`)
		b.want("POST /v1/errors/replay?code=DELIVERY_REFUSED", "", http.StatusOK, `"matched":0`)
		b.awaitOutbox(func(o client.OutboxStats) bool { return o.Delivered == 29 && o.Dismissed == 1 })
		f.awaitBilled(f.to, 29)
	})
}

func TestLargeEntriesEndAPageEarlyAndNoneIsSkipped(t *testing.T) {
	f := newFleet(newFixture(t, false))
	members := f.startBalanced(2)
	f.refuseAll()
	const count = 12
	for id := range count {
		_, err := members[0].api.Send(t.Context(), client.Batch{Body: fmt.Appendf(nil, `{"id":%d,"pad":%q}`, id, strings.Repeat("x", 700<<10))})
		must(t, err)
	}
	members[0].awaitOutbox(func(o client.OutboxStats) bool { return o.Refused == count })
	if size := len(members[1].request(adminToken, "GET /v1/errors", "").body); size > 5<<20 {
		t.Errorf("a page has %d bytes", size)
	}
	if got := len(members[1].entries(client.Filter{})); got != count {
		t.Errorf("got %d entries", got)
	}
}

func TestARefusedCSVRowIsForgottenAsItIsListed(t *testing.T) {
	f := newFleet(newFixture(t, false))
	members := f.startBalanced(2)
	f.refuseAll()
	rows := client.Batch{Body: []byte("ID,n\na,1\nb,1\nc,1\nd,1\ne,1\nf,1\n"), ContentType: "text/csv"}
	_, err := members[0].api.Send(t.Context(), rows)
	must(t, err)
	members[0].awaitOutbox(func(o client.OutboxStats) bool { return o.Refused == 6 })
	var listed strings.Builder
	for _, e := range members[0].entries(client.Filter{}) {
		listed.WriteString(e.Record + "\n") // As JSON, it has no field "id".
	}
	members[1].want("POST /v1/forget", listed.String()+`{"ID":"g"}`, http.StatusOK, `"forgotten":6,"unknown":0,"invalid":1`)
	members[0].awaitOutbox(func(o client.OutboxStats) bool { return o.Dismissed == 6 })
	if got, err := members[0].api.Lookup(t.Context(), rows); err != nil || got.Accepted != 6 {
		t.Errorf("got %+v (%v)", got, err)
	}
}

// command runs one of the commands of dedup, and returns its output.
func (m *member) command(args ...string) string {
	t := m.fixture.t
	t.Helper()
	var out bytes.Buffer
	root := &cobra.Command{Use: "dedup"}
	connect := func(*cobra.Command, tokenset.Role) (admincli.Meter, error) { return admincli.Meter{Client: m.api}, nil }
	root.AddCommand(admincli.Commands(connect, nil)...)
	root.SetArgs(append(args, "--output", "table"))
	root.SetOut(&out)
	root.SetErr(&out)
	must(t, root.ExecuteContext(t.Context()))
	return out.String()
}

func (m *member) wantOutput(text string, args ...string) {
	m.fixture.t.Helper()
	must(m.fixture.t, contains(errors.New(m.command(args...)), text))
}

func TestTheCommandsUnblockDeliveryOnEveryPartition(t *testing.T) {
	f := newFleet(newFixture(t, false)).withTLS()
	members := f.startBalanced(2)
	f.to.respondWith(func(engine.Delivery) error { return errors.New("500") })
	f.submit(members[0], 0, 20)
	for turn := 0; ; turn++ {
		m := members[turn%2]
		stats := m.awaitOutbox(func(o client.OutboxStats) bool { return o.Failing.Key != "" || o.Unknown == 20 })
		failing := stats.Outbox.Failing
		if failing.Key == "" {
			break
		}
		m.wantOutput("dedup dismiss --delivery ", "stats")
		m.wantOutput("dry run", "dismiss", "--delivery", failing.Key, "--dry-run")
		m.wantOutput(fmt.Sprint("moved ", failing.Records, " record"), "dismiss", "--delivery", failing.Key)
	}
	members[0].wantOutput(`DELIVERY_UNKNOWN  {"id":7}`, "errors")
	skipped, err := members[1].api.Replay(t.Context(), client.Filter{Contains: "id"}, client.ReplayOptions{})
	must(t, err)
	for i, e := range members[1].entries(client.Filter{}) {
		if skipped.Skipped != 20 || skipped.SkippedEntries[i].ID != e.ID {
			t.Fatalf("entry %d is %d, and the replay gave %+v", i, e.ID, skipped)
		}
	}

	f.refuseAll()
	f.submit(members[0], 20, 400)
	for partition := range f.config.Partitions {
		f.awaitLog(fmt.Sprintf("partition=%d refusedInARow", partition))
	}
	members[0].wantOutput("dry run", "dismiss", "--paused", "--dry-run")
	members[0].wantOutput("Delivery is paused", "stats")
	members[1].wantOutput("to the error output as DELIVERY_REFUSED", "dismiss", "--paused")
	members[0].awaitOutbox(func(o client.OutboxStats) bool { return o.Refused == 380 && !o.Paused })

	f.to.respondWith(nil)
	members[0].wantOutput("replayed 380", "replay", "--code", "DELIVERY_REFUSED")
	members[1].wantOutput("replayed 20", "replay", "--code", "DELIVERY_UNKNOWN")
	f.awaitBilled(f.to, 400)
}

// A count that is added to the stats must be added to their sum too.
func TestEveryCountIsSummed(t *testing.T) {
	t.Parallel()
	var each func(v reflect.Value, visit func(string, reflect.Value))
	each = func(v reflect.Value, visit func(string, reflect.Value)) {
		for field, value := range v.Fields() {
			switch {
			case !field.IsExported():
			case value.Kind() == reflect.Struct:
				each(value, visit)
			case value.Kind() == reflect.Int64 && !strings.HasPrefix(field.Name, "Volume"):
				visit(field.Name, value)
			}
		}
	}
	var one engine.Stats
	each(reflect.ValueOf(&one).Elem(), func(_ string, v reflect.Value) { v.SetInt(1) })
	each(reflect.ValueOf(sumOfStats([]engine.Stats{one, one})), func(name string, v reflect.Value) {
		if v.Int() != 2 {
			t.Errorf("%s is %d", name, v.Int())
		}
	})
}
