package key

import (
	"math/rand/v2"
	"strings"
	"testing"

	"metering.dev/dedup/engine/record"
)

const event = `{"id":"5f0c7a52-93be-4d1c-8a70-2b6f4e9d31c8","source":"gateway","type":"api.call","time":"2026-05-18T09:00:00Z",` +
	`"subject":"cust-4711","data":{"method":"GET","route":"/v1/x","status":200,"bytes":48211,"cost":0.025}}`

var matches = map[string]Match{"AllFields": {}, "ByID": {Fields: []Path{{"id", []string{"id"}}}}}

func TestNormalizingAndFallingBackAllocateNothing(t *testing.T) {
	e := NewExtractor("", Match{Fields: paths(t, "id n"), Normalize: Normalization{true, true, true}, Fallbacks: fallbacks(t)})
	r := recordOf(t, `{"n":1.5}@{"headers":{"event-id":" É "}}`)
	allocations := testing.AllocsPerRun(10, func() {
		if err := e.Read(r); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestReadingARecordAllocatesNothing(t *testing.T) {
	for name, match := range matches {
		for _, r := range []record.Record{recordOf(t, event), recordOf(t, `{"id":"caf\u00e9"}`), recordOf(t, "csv:id,route\n7,\"/v1/x,y\"")} {
			e := NewExtractor("", match)
			allocations := testing.AllocsPerRun(10, func() {
				if err := e.Read(r); err != nil {
					t.Fatal(err)
				}
				e.Fingerprint()
			})
			if allocations > 0 {
				t.Errorf("%s: %v allocations for %s", name, allocations, r.Bytes)
			}
		}
	}
}

func BenchmarkFingerprint(b *testing.B) {
	for name, match := range matches {
		b.Run(name, func(b *testing.B) {
			e, r := NewExtractor("", match), record.Record{Bytes: []byte(event)}
			for b.Loop() {
				if err := e.Read(r); err != nil {
					b.Fatal(err)
				}
				e.Fingerprint()
			}
		})
	}
}

func BenchmarkFingerprintWithNoTwoAlike(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	shuffled := func(members []string) string {
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		return "{" + strings.Join(members, ",") + "}"
	}
	// These are too many for the processor to learn their branches.
	records := make([]record.Record, 20_000)
	for i := range records {
		head, data, _ := strings.Cut(strings.Trim(event, "{}"), `,"data":{`)
		records[i].Bytes = []byte(shuffled(append(strings.Split(head, ","), `"data":`+shuffled(strings.Split(data, ",")))))
	}
	for name, match := range matches {
		b.Run(name, func(b *testing.B) {
			e := NewExtractor("", match)
			for i := 0; b.Loop(); i++ {
				if err := e.Read(records[i%len(records)]); err != nil {
					b.Fatal(err)
				}
				e.Fingerprint()
			}
		})
	}
}
