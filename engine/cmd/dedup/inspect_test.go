package main

import (
	"os"
	"strings"
	"testing"

	"metering.dev/dedup/engine"
)

func TestInspectFindsTheStateOfEitherKindOfMeter(t *testing.T) {
	enter(t)
	const partition = "/kafka/0123456789abcdef0123456789abcdef-3"
	for _, dir := range []string{"http", "kafka" + partition, "both", "both" + partition} {
		meter, err := engine.Open(dir, engine.Rule{}, engine.Options{})
		must(t, err)
		must(t, meter.Close())
	}
	must(t, os.MkdirAll("idle/kafka", 0o700))
	write(t, "damaged"+partition+"/state.db", "text")
	for dir, want := range map[string]struct{ counts, partitions bool }{
		"http": {true, false}, "kafka": {false, true}, "both": {true, true}, "kafka" + partition: {true, false},
	} {
		status, out, errs := dedup(t, "inspect "+dir, "")
		// Scripts read the counts at the top level, which the indent shows.
		if status != 0 || strings.Contains(out, "\n  \"accepted\"") != want.counts || strings.Contains(out, dir+partition) != want.partitions {
			t.Errorf("%s: got %d, %s and %q", dir, status, out, errs)
		}
	}
	expect(t, "inspect idle", 0, "{\n  \"partitions\": []\n}")
	expect(t, "inspect damaged", 1, partition+"/state.db: the state file is damaged")
	must(t, os.Mkdir("other", 0o700))
	expect(t, "inspect other", 1, "other holds no state")
	expect(t, "inspect gone", 1, "no such file")
}
