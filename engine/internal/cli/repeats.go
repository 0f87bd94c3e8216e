package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// keysTracked bounds the memory of a report.
const keysTracked = 1 << 14

// repeats finds the keys that are repeated most, with the Misra-Gries algorithm. A count
// is too low by at most the number of duplicates divided by keysTracked.
type repeats struct {
	reader  *key.Extractor
	fields  []key.Path
	tracked map[key.Fingerprint]repeat
	// decrements is how often every count has been lowered to free an entry.
	decrements int
}

type repeat struct {
	key   string
	count int64
}

func newRepeats(rule engine.Rule) *repeats {
	match := rule.Compared()
	return &repeats{reader: key.NewExtractor("", match, match.Fields...), fields: match.Fields, tracked: map[key.Fingerprint]repeat{}}
}

func (r *repeats) add(duplicate record.Record) {
	if r.reader.Read(duplicate) != nil {
		return // Cannot happen: the engine has already read this record's key.
	}
	fingerprint := r.reader.Fingerprint()
	switch known, ok := r.tracked[fingerprint]; {
	case ok:
		r.tracked[fingerprint] = repeat{known.key, known.count + 1}
	case len(r.tracked) < keysTracked:
		r.tracked[fingerprint] = repeat{r.describe(duplicate), 1}
	default:
		r.decrementAll()
	}
}

func (r *repeats) decrementAll() {
	r.decrements++
	for fingerprint, known := range r.tracked {
		r.tracked[fingerprint] = repeat{known.key, known.count - 1}
		if known.count == 1 {
			delete(r.tracked, fingerprint)
		}
	}
}

// describe shows the key of the record that was just read.
func (r *repeats) describe(rec record.Record) string {
	const width = 100
	values := make([]string, len(r.fields))
	for i, field := range r.fields {
		values[i] = fmt.Sprintf("%s=%.*s", field, width, r.reader.Probe(i))
	}
	text := strings.Join(values, " ")
	if len(r.fields) == 0 {
		text = fmt.Sprintf("%.*s", width+1, rec.Bytes)
	}
	if cut := fmt.Sprintf("%.*s", width, text); cut != text {
		return cut + "..."
	}
	return text
}

func (r *repeats) isExact() bool { return r.decrements == 0 }

func (r *repeats) most(n int) []repeat {
	sorted := slices.SortedFunc(maps.Values(r.tracked), func(a, b repeat) int {
		return cmp.Or(cmp.Compare(b.count, a.count), strings.Compare(a.key, b.key))
	})
	return sorted[:min(n, len(sorted))]
}
