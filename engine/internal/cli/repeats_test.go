package cli

import (
	"fmt"
	"strings"
	"testing"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/record"
)

func TestFrequentKeyIsFoundAmongMoreThanAreTracked(t *testing.T) {
	const others, frequent = 3 * keysTracked, 3 * keysTracked / 100
	r := newRepeats(engine.Rule{})
	for i := range others {
		r.add(record.Record{Bytes: fmt.Appendf(nil, `{"id":%d}`, i)})
		if i%100 == 99 {
			r.add(record.Record{Bytes: []byte(`{"id":"` + strings.Repeat("é", 200) + `"}`)})
		}
	}
	top := r.most(1)[0]
	if top.key != `{"id":"`+strings.Repeat("é", 93)+"..." || top.count > frequent || top.count < frequent-3 || r.isExact() || len(r.tracked) > keysTracked {
		t.Errorf("got %+v among %d keys", top, len(r.tracked))
	}
}
