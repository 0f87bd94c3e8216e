package guides

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/manifest"
	"metering.dev/dedup/hack/internal/markdown"
	"metering.dev/dedup/hack/internal/walkthrough"
)

const usageOfMay = `{"id":"e-1041","subject":"acme","tokens":120,"time":"2026-05-30T09:00:00Z"}
{"id":"e-1042","subject":"acme","tokens":80,"time":"2026-05-30T10:00:00Z"}
{"id":"e-1042","subject":"acme","tokens":80,"time":"2026-05-30T10:00:00Z"}
{"id":"e-1041","subject":"acme","tokens":9000000,"time":"2026-05-31T08:00:00Z"}
{"id":"e-0007","subject":"globex","tokens":700,"time":"2026-05-01T08:00:00Z"}
{"id":"e-1043","subject":"globex","tokens":60,"time":"2026-05-31T08:10:00Z"}
{"id":"e-1045","subject":"globex","tokens":45.5,"time":"2026-05-31T08:20:00Z"}`

// testBillingPage runs a page against a meter that has the manifest of reconcile-a-month.md.
func testBillingPage(t *testing.T, path, page string, sections ...string) {
	t.Helper()
	blocks := readPages(t)[filepath.Join(root, "docs/how-to/reconcile-a-month.md")].Blocks
	meters, err := manifest.Parse([]byte(blocks[slices.IndexFunc(blocks, func(b markdown.Block) bool { return b.Language == "yaml" })].Text))
	must(t, err)
	rule, err := manifest.Compile(meters[0].Spec)
	must(t, err)
	endOfMay := func() time.Time { return time.Date(2026, 5, 31, 9, 0, 0, 0, time.UTC) }
	url := serveDelivered(t, rule, engine.Options{Outbox: true, Now: endOfMay}, usageOfMay)
	walkthrough.Run(t, filepath.Join(root, "docs", page), sections, path, asThePlugin, "DEDUP_URL="+url, "DEDUP_TOKEN=")
}
