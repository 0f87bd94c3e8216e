package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/record"
)

func TestATokensNameStaysWithItsRecordsThroughDeliveriesAndReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, random := startWithOutbox(t, 1), rand.New(rand.NewPCG(1, 1))
		const requests = 15
		for id := range requests {
			name := []string{"", "send.a", "send.b"}[random.IntN(3)]
			r := record.Record{Bytes: fmt.Appendf(nil, `{"id":%d,"by":%q}`, id, name)}
			_, err := m.Do(t.Context(), engine.Request{Action: engine.Judge, Records: []record.Record{r, r}, TokenName: name})
			must(t, err)
		}
		check := func(when string) {
			t.Helper()
			entries, _, err := m.Errors(t.Context(), engine.ErrorQuery{Limit: 100})
			must(t, err)
			if len(entries) != 2*requests {
				t.Fatalf("%s: got %d entries", when, len(entries))
			}
			for _, e := range entries {
				if !strings.Contains(e.Record, fmt.Sprintf(`"by":%q`, e.Token)) {
					t.Errorf("%s: got %+v", when, e)
				}
			}
		}
		m.deliver(newReceiver(t, 100, always(errRefused)), time.Hour)
		check("after a refusal")
		m.replay(byCode(engine.DeliveryRefused))
		// An unknown delivery's records share one value, whoever has sent them.
		m.deliver(newReceiver(t, 100, inTurn(errTimeout, errRefused)), time.Hour)
		check("after an unknown outcome")
		m.replay(byCode(engine.DeliveryUnknown))
		m.deliver(newReceiver(t, 100, always(errRefused)), time.Hour)
		check("after its replay")
	})
}
