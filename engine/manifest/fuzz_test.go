package manifest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A manifest that passes must work, and mean the same once a cluster has stored it as JSON.
func FuzzValidManifestsSurviveStorage(f *testing.F) {
	samples, err := filepath.Glob("../../config/samples/*.yaml")
	if err != nil || len(samples) == 0 {
		f.Fatalf("there are no samples: %v", err)
	}
	for _, path := range samples {
		sample, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(sample)
	}
	f.Add([]byte(head + "spec: {streaming: {storage: {size: 1e3}, http: {output: {url: 'http://billing', format: Array, maxRecords: 1}}}}\n---\n" + head))
	f.Fuzz(func(t *testing.T, data []byte) {
		found, err := Parse(data)
		if err != nil {
			return
		}
		for _, d := range found {
			rule, err := Validate(d)
			if err != nil {
				continue
			}
			if now := time.Date(2026, 5, 18, 9, 0, 0, 0, time.UTC); !rule.Window.Expiry(now).After(now) {
				t.Errorf("%v remembers nothing", rule)
			}
			stored, err := json.Marshal(d)
			if err != nil {
				t.Fatal(err)
			}
			if again, err := check(string(stored)); err != nil || len(again) != 1 || again[0] != rule.String() {
				t.Errorf("%v is stored as %s, which gives %q (%v)", rule, stored, again, err)
			}
		}
	})
}

func TestAQuantityWithAHugeExponentIsRefused(t *testing.T) {
	for _, size := range []string{"1e-999999999", "1E+999999999"} {
		_, err := check(head + "spec: {streaming: {storage: {size: '" + size + "'}}}")
		if err == nil || !strings.Contains(err.Error(), "spec.streaming.storage.size") {
			t.Errorf("%s: %v", size, err)
		}
	}
}
