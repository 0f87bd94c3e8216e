package guides

import (
	"bytes"
	"context"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/server"
	"metering.dev/dedup/engine/window"
	"metering.dev/dedup/hack/internal/walkthrough"
)

// pickyReceiver refuses the two records that the page shows as refused.
type pickyReceiver struct{}

func (pickyReceiver) MaxRecords() int { return 1 }
func (pickyReceiver) Shape() string   { return "" }

func (pickyReceiver) Receive(_ context.Context, d engine.Delivery) error {
	switch body := bytes.Join(d.Records, nil); {
	case bytes.Contains(body, []byte("e-1043")):
		return &engine.RefusalError{Status: "the receiver answered 422 Unprocessable Entity", Answer: "no such plan"}
	case bytes.Contains(body, []byte("e-1044")):
		return &engine.RefusalError{Status: "the receiver answered 422 Unprocessable Entity", Answer: "tokens is negative"}
	default:
		return nil
	}
}

// testRejectedRecords runs the sections that need neither jq nor curl.
func testRejectedRecords(t *testing.T, path string) {
	t.Helper()
	id, err := key.ParsePath("id")
	must(t, err)
	rule := engine.Rule{Match: key.Match{Fields: []key.Path{id}}, Window: window.Window{Duration: time.Hour}}
	url := serveDelivered(t, rule, engine.Options{Outbox: true}, `[{"id":"e-1041","tokens":120}, {"id":"e-1042","tokens":80}, {"id":"e-1042","tokens":80},
		{"tokens":45}, {"id":"e-1043","tokens":60}, {"id":"e-1044","tokens":-5}]`)
	walkthrough.Run(t, filepath.Join(root, "docs/how-to/inspect-rejected-records.md"),
		[]string{"See the totals", "List the entries", "Send a refused record again", "Dismiss entries"},
		path, asThePlugin, "DEDUP_URL="+url, "DEDUP_TOKEN=")
}

// asThePlugin runs the pages' "kubectl dedup COMMAND NAME" with dedup, which has the same code and needs no
// cluster. The pages show what a terminal would, although the steps write to a pipe.
const asThePlugin = `BASH_FUNC_kubectl%%=() {
	dedup "$2" --output table "${@:4}" 2>&1 | sed -E "s/(^  |: )dedup ([a-z]+) /\1kubectl dedup \2 $3 /"
	return "${PIPESTATUS[0]}"
}`

// serveDelivered returns the URL of a meter that has got the records, and has offered them to a [pickyReceiver].
func serveDelivered(t *testing.T, rule engine.Rule, options engine.Options, records string) string {
	t.Helper()
	meter, err := engine.Open(t.TempDir(), rule, options)
	must(t, err)
	var delivering sync.WaitGroup
	delivering.Go(func() { meter.Deliver(t.Context(), pickyReceiver{}) })
	site := httptest.NewServer(server.New(meter, server.Options{}))
	t.Cleanup(func() {
		site.Close()
		delivering.Wait()
		must(t, meter.Close())
	})

	api := client.Client{URL: site.URL}
	_, err = api.Send(t.Context(), client.Batch{Body: []byte(records)})
	must(t, err)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		stats, err := api.Stats(t.Context())
		must(t, err)
		if stats.Outbox.Records == 0 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("the outbox does not empty: %s", stats.Raw)
		}
	}
	return site.URL
}
