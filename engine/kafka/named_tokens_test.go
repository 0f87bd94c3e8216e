package kafka

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/peer"
)

// withNamedTokens gives each token its name and a "!" as its value.
func (f *fleet) withNamedTokens(names ...string) *fleet {
	f.options.TokensDir = f.t.TempDir()
	for _, name := range names {
		must(f.t, os.WriteFile(filepath.Join(f.options.TokensDir, name), []byte(name+"!"), 0o600))
	}
	return f
}

func TestATokensNameFollowsItsRecordsThroughKafka(t *testing.T) {
	f := newFleet(newFixture(t, false)).withNamedTokens("send.a", "send.b")
	f.setRule(withConflicts)
	f.to.respondWith(func(engine.Delivery) error { return &engine.RefusalError{Status: "422"} })
	members := f.startBalanced(2)
	for i := range 8 {
		name := []string{"send.a", "send.b"}[i%2]
		sender := members[i/2%2].api
		sender.Token = name + "!"
		// The first of these is refused by the receiver. The others are a duplicate, a conflict and an invalid record.
		body := fmt.Appendf(nil, `{"id":%d,"by":%[2]q} {"id":%[1]d,"by":%[2]q} {"id":%[1]d,"by":%[2]q,"data":{"tokens":1}} {"by":%[2]q}`, i, name)
		_, err := sender.Send(t.Context(), client.Batch{Body: body, Key: "from " + name})
		must(t, err)
	}
	members[0].awaitOutbox(func(o client.OutboxStats) bool { return o.Refused == 8 })
	// The entries must outlast a replay, and their owner.
	_, err := members[0].api.Replay(t.Context(), client.Filter{Code: string(engine.DeliveryRefused)}, client.ReplayOptions{})
	must(t, err)
	members[0].awaitOutbox(func(o client.OutboxStats) bool { return o.Refused == 8 })
	members[1].shutDown()
	f.awaitBalance(members[0])

	kept := members[0].entries(client.Filter{})
	for _, e := range kept {
		if !strings.Contains(e.Record, fmt.Sprintf(`"by":%q`, e.Token)) {
			t.Errorf("an entry has the wrong token: %s", e.Raw)
		}
	}
	f.drain()
	onTopic := f.postedEntries()
	for _, e := range onTopic {
		if !strings.Contains(e.Record, fmt.Sprintf(`"by":%q`, e.Token)) || e.Source != "from "+e.Token {
			t.Errorf("an entry on the error topic has the wrong token or source: %+v", e)
		}
	}
	if len(kept) != 16 || len(onTopic) != 24 {
		t.Errorf("got %d entries, and %d on the error topic", len(kept), len(onTopic))
	}
}

func TestAReadTokenReadsOnEveryReplicaAndWritesOnNone(t *testing.T) {
	f := newFleet(newFixture(t, false)).withNamedTokens("read.a", "admin.b")
	f.setRule(withConflicts + ", " + withLedger)
	members := f.startBalanced(2)
	f.submit(members[0], 0, 20)
	for _, m := range members {
		for _, target := range []string{"GET /v1/stats", "POST /v1/lookup", "GET /v1/errors", "POST /v1/explain", "GET /v1/ledger", "GET /console"} {
			if got := m.request("read.a!", target, `{"id":1}`); got.status != http.StatusOK {
				t.Errorf("%s: got %d %.300s", target, got.status, got.body)
			}
		}
	}
	for _, op := range members[0].Front().PeerOperations() {
		isRead := slices.Contains([]string{"await", "stats", "lookup", "entries", "errors", "explain", "ledger"}, op.Name)
		if got := members[0].request("read.a!", "POST "+peer.Path+op.Name, "{}"); (got.status != http.StatusForbidden) != isRead {
			t.Errorf("%s: got %d %s", op.Name, got.status, got.body)
		}
	}

	members[0].request("admin.b!", "POST /v1/forget", linesOfIDs(0, 20))
	for _, want := range []string{"path=/v1/forget status=200 outcome=succeeded counts.records=20 counts.forgotten=20", "path=/internal/v1/forget status=200"} {
		f.awaitLog(want)
		for line := range strings.Lines(f.log.String()) {
			if strings.Contains(line, want) && !strings.Contains(line, "token=admin.b") {
				t.Errorf("the line does not name the token: %s", line)
			}
		}
	}
}
