package soak

import (
	"slices"
	"testing"
	"time"
)

// landings counts where kills fell, by what the dead process had last said.
type landings struct{ all, inFlush, inMerge, inStart int }

func TestKills(t *testing.T) {
	kills := length(40, 1000)
	to, tr := startReceiver(t), new(traffic)
	m := startMeter(t, build(t, "restless", restless...), byID(to.url), t.TempDir())
	finish := tr.flow(t, m.Client)
	landed := killRepeatedly(t, m, func(l landings) bool {
		return l.all >= kills && min(l.inFlush, l.inMerge, l.inStart) >= kills/20 && tr.replays.Load() > 0
	}, 10*kills)
	finish()
	t.Logf("%d kills: %d inside a flush, %d inside a merge, %d during a start", landed.all, landed.inFlush, landed.inMerge, landed.inStart)
	wantNoFaults(t, audit(t, tr, m, to))
	if to.repeats == 0 {
		t.Error("no delivery was repeated, so the receiver's keys were not put to the test")
	}
}

// An engine that takes a retry for a new request loses the accepted records of the
// first, and one that changes a delivery's key has them billed twice.
func TestKillsExposeAForgetfulEngine(t *testing.T) {
	forgetful := append(slices.Clip(restless),
		edit{"request.go", "step.receipt = newReceipt(request)", "step.receipt = nil"},
		edit{"internal/webhook/webhook.go", `"Idempotency-Key", delivery.Key`, `"Idempotency-Key", time.Now().String()`},
	)
	to, tr := startReceiver(t), new(traffic)
	m := startMeter(t, build(t, "forgetful", forgetful...), byID(to.url), t.TempDir())
	finish := tr.flow(t, m.Client)
	killRepeatedly(t, m, func(l landings) bool { return l.all >= 80 }, 100)
	finish()
	if f := audit(t, tr, m, to); f.NeverAccepted == 0 || f.Output.Extra == 0 || !f.Miscounted {
		t.Errorf("the audit found too little: %+v", f)
	}
}

// killRepeatedly kills at random moments, and aims some of the kills at upkeep and at
// the start, which chance alone might spare.
func killRepeatedly(t *testing.T, m *meter, enough func(landings) bool, most int) (l landings) {
	t.Helper()
	kill := func() {
		m.process.kill(t)
		switch l.all++; m.process.lastMark {
		case flushBegins:
			l.inFlush++
		case mergeBegins:
			l.inMerge++
		}
	}
	for random := newRandom(0); !enough(l); {
		if l.all >= most {
			t.Fatalf("the kills do not land where they must: %+v", l)
		}
		sleepUpTo(random, 50*time.Millisecond)
		if aim := random.IntN(4); aim < 2 {
			m.process.awaitMark(t, []string{flushBegins, mergeBegins}[aim])
			sleepUpTo(random, 500*time.Microsecond)
		}
		m.restart(t, func() {
			if kill(); random.IntN(6) == 0 {
				m.launch(t)
				sleepUpTo(random, 30*time.Millisecond)
				if kill(); len(m.process.listening) == 0 {
					l.inStart++
				}
			}
		})
	}
	return l
}
