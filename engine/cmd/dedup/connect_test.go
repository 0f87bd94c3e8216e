package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/server"
)

func TestCommandsThatManageAMeter(t *testing.T) {
	enter(t)
	_, rule, err := cli.LoadMeter("id.yaml", nil)
	must(t, err)
	meter, err := engine.Open(t.TempDir(), rule, engine.Options{Outbox: true})
	must(t, err)
	t.Cleanup(func() { must(t, meter.Close()) })
	write(t, "admin", "root")
	sender := serveTLS(t, server.New(meter, server.Options{TokenFile: "token", AdminTokenFile: "admin"}))
	admin := strings.Replace(sender, "--token-file token", "--token-file admin", 1)
	write(t, "usage.json", `[{"id":1},{"id":1},{"note":"`+strings.Repeat("x", 200)+`"}]`)
	succeed(t, "send "+sender+"usage.json")

	expect(t, "stats "+sender, 0, `"accepted":1,`)
	expect(t, "errors "+sender, 1, "needs the admin token\"\nGive the token with --token-file")
	expect(t, "errors -o table "+admin, 0, "dedup errors --id 1 "+strings.Fields(admin)[0]+" "+strings.Fields(admin)[1]+" --token-file admin --ca-file ca.pem\n")
	expect(t, "replay --id 2 "+admin, 3, "it is still invalid")
	expect(t, "replay "+admin, 2, "For example:\n  dedup replay --code")
	expect(t, "dismiss "+admin, 2, "For example:\n  dedup dismiss --code")
	expect(t, "dismiss --code TYPO "+admin, 2, "write one of")
	expect(t, "dismiss --id 2 "+admin, 0, `"dismissed":1,`)
	expect(t, "stats --timeout 0 "+admin, 2, "--timeout must be above zero")
	expect(t, "stats "+admin+"--ca-file token", 2, "holds no PEM certificate")
	expect(t, "__complete errors --code DUPLICATE --si", 0, "--since")
}

func TestTheSameFailureIsReportedOnce(t *testing.T) {
	var requests atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader([]int{502, 502, 403}[requests.Add(1)-1])
	}))
	defer site.Close()
	if _, _, stderr := dedup(t, "stats --url "+site.URL, ""); strings.Count(stderr, "Trying again") != 1 || requests.Load() != 3 {
		t.Errorf("%d requests: %s", requests.Load(), stderr)
	}
}

func TestAMeterThatDoesNotRespondEndsTheCommand(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	t.Setenv("DEDUP_URL", silent.URL)
	expect(t, "stats --timeout 20ms", 1, "gave up after 20ms; the last attempt: no response\nCheck --url")
	expect(t, "replay --id 1 --timeout 20ms", 1, "safe to repeat")
	expect(t, "errors --help", 0, "(default 10s)")
}
