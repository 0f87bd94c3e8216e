package compat

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/manifest"
	"metering.dev/dedup/engine/server"
)

// The rule stays the same apart from its epoch, so only previousRule can give the release's answers.
func TestTheReleasesKeysAreRecognisedAsThoseOfAPreviousRule(t *testing.T) {
	t.Parallel()
	f := readFixture(t, "testdata/state-"+string(readFile(t, "testdata/commit")[:7])+".tar.zst")
	parsed, err := manifest.Parse([]byte(manifestOf("usage", f.Last.Spec)))
	must(t, err)
	rule, err := manifest.Compile(parsed[0].Spec)
	must(t, err)
	rule.Previous = new(rule)
	rule.Epoch += 100
	for _, dir := range []string{f.unpack(t), restore(t, f.snapshot)} {
		meter, err := engine.Open(dir, rule, engine.Options{HadState: true, Outbox: true, Now: func() time.Time { return f.Last.At }})
		must(t, err)
		site, duplicates := httptest.NewServer(server.New(meter, server.Options{})), 0
		for _, want := range f.Last.Exchanges {
			if diff := want.Answer.diff(endpoint(site.URL).ask(t, want.Request).Answer); diff != "" {
				t.Errorf("%s (-release +today):\n%.3000s", want.Request.Path, diff)
			}
			if strings.Contains(want.Request.Path, "lookup") {
				duplicates += want.Answer.Duplicates
			}
		}
		site.Close()
		must(t, meter.Close())
		if duplicates == 0 {
			t.Error("no stored key was looked up")
		}
	}
}
