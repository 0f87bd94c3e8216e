//go:build integration

package chart

import (
	"strings"
	"testing"

	"metering.dev/dedup/engine/manifest"
)

func TestTheNotesShowAValidMeterInAWatchedNamespace(t *testing.T) {
	t.Parallel()
	for namespace, values := range map[string][]string{"default": nil, "billing": scoped} {
		out, err := helm(t, append([]string{"install", release, chartDir, "--namespace", releaseNamespace, "--dry-run=client"}, values...)...)
		must(t, err)
		_, notes, _ := strings.Cut(string(out), "\nNOTES:\n")
		_, example, _ := strings.Cut(notes, "kubectl -n "+namespace+" apply -f - <<END\n")
		example, _, _ = strings.Cut(example, "\nEND\n")
		meters, err := manifest.Parse([]byte(example))
		if err != nil || len(meters) != 1 {
			t.Fatalf("%v in the notes:\n%s", err, notes)
		}
		_, err = manifest.Validate(meters[0])
		must(t, err)
	}
}
