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

func TestForgetAndRememberAcrossAChangeOfKey(t *testing.T) {
	m := startWithRule(t, ruleA, engine.Options{})
	m.send(events(1, 2, 3))
	m.change(aToB)
	m.expect(engine.Remember, "", events(2, 3), "DUPLICATE DUPLICATE")
	m.expect(engine.Forget, "", events(1, 2, 2), "OK OK NOT_REMEMBERED")
	m.expect(engine.Lookup, "", events(1, 2), "OK OK")
	m.change(ruleB)
	m.expect(engine.Lookup, "", events(3), "DUPLICATE")
}

func TestARetryAcrossAChangeOfKeyGetsItsFirstAnswer(t *testing.T) {
	m := startWithRule(t, ruleA, engine.Options{})
	m.expect(engine.Judge, "k", events(1), "OK")
	m.change(aToB + ", input: {fallbacks: [{field: source, header: source}]}")
	retry := recordsOf(t, events(1))
	retry[0].Metadata = `{"headers":{"source":"s"}}`
	answer, err := m.Do(t.Context(), engine.Request{Action: engine.Judge, IdempotencyKey: "k", Records: retry})
	if err != nil || !answer.Replayed || answer.Verdicts[0].Code != engine.Accepted {
		t.Errorf("got %+v and %v", answer, err)
	}
}

func TestUndeliveredRecordsOfThePreviousRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startWithRule(t, ruleA, engine.Options{Outbox: true})
		to := m.refuse(events(1, 2) + ids(3, 4))
		m.pass(time.Hour)
		m.change(aToB)
		for _, asked := range []string{events(1), ids(1, 2), ids(3, 4)} {
			x, err := m.Explain(t.Context(), record.Record{Bytes: []byte(asked)})
			if err != nil || x.Outcome != engine.OutcomeRefused || !x.Seen || !strings.Contains(strings.Join(x.Notes, ""), "key of an earlier stateEpoch") {
				t.Errorf("%s: got %+v and %v", asked, x, err)
			}
		}
		m.expect(engine.Forget, "", `{"source":"s","id":1}`, "OK")
		m.expect(engine.Judge, "", events(1, 2), "OK DUPLICATE")
		if got := m.replay(byCode(engine.DeliveryRefused)); got.Replayed != 2 || got.Matched != 2 {
			t.Errorf("the replay gave %+v", got)
		}
		m.deliver(to, 0)
		to.wantBilled(events(1, 2) + ids(3, 4))
		if x, err := m.Explain(t.Context(), record.Record{Bytes: []byte(events(1))}); err != nil || !x.FirstSeen.Equal(m.now()) {
			t.Errorf("the record that was sent again: %+v and %v", x, err)
		}
	})
}

// Under the current rule the two records have one key, but each was accepted, and has a previous key of its own.
func TestForgettingARecordKeepsTheEntryOfAnother(t *testing.T) {
	const billed, refused = `{"id":7,"source":"a"}` + "\n", `{"id":7,"source":"b"}` + "\n"
	synctest.Test(t, func(t *testing.T) {
		m := startWithRule(t, ruleA, engine.Options{Outbox: true})
		m.change(aToB)
		m.send(billed)
		m.deliver(newReceiver(t, 100, always(nil)), 0)
		to := m.refuse(refused)
		m.change(ruleA)
		m.expect(engine.Forget, "", billed, "OK")
		m.expect(engine.Lookup, "", billed+refused, "OK DUPLICATE")
		m.replay(byCode(engine.DeliveryRefused))
		m.deliver(to, 0)
		to.wantBilled(refused)
	})
}

// The new rule cannot recognise a changed copy of a record whose own key is the previous rule's.
func TestAReplaySkipsARecordThatWasBilledUnderItsNewKey(t *testing.T) {
	const first, corrected = `{"id":7,"source":"a"}` + "\n", `{"id":7,"source":"b"}` + "\n"
	synctest.Test(t, func(t *testing.T) {
		m := startWithRule(t, ruleB, engine.Options{Outbox: true})
		to := m.refuse(first)
		m.pass(time.Hour)
		m.change(following(keyed(2, "id"), ruleB))
		m.expect(engine.Judge, "", corrected, "OK")
		m.replay(byCode(engine.DeliveryRefused))
		m.deliver(to, 0)
		to.wantBilled(corrected)
	})
}

// The refused record lacks a field of the new key. It is forgotten as it was sent, or as it will be.
func TestCorrectingARecordThatHasOnlyAPreviousKey(t *testing.T) {
	for name, forgotten := range map[string]string{"AsSent": ids(1, 2), "Corrected": events(1)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := startWithRule(t, ruleA, engine.Options{Outbox: true})
				to := m.refuse(ids(1, 2))
				m.pass(time.Hour)
				m.change(aToB)
				for range 2 {
					m.expect(engine.Forget, "retried", forgotten, "OK")
				}
				m.send(events(1))
				m.replay(byCode(engine.DeliveryRefused))
				m.deliver(to, 0)
				to.wantBilled(events(1))
				m.expect(engine.Forget, "", ids(2, 3), "MISSING_FIELD")
			})
		})
	}
}

func TestAnInvalidRecordIsReplayedAgainstBothRules(t *testing.T) {
	m := startWithRule(t, ruleA, engine.Options{Outbox: true})
	m.send(events(1))
	m.change(aToB)
	m.expect(engine.Judge, "", ids(1, 3), "MISSING_FIELD MISSING_FIELD")
	m.change(aToB + ", input: {fallbacks: [{field: source, from: id}]}")
	if got := m.replay(byCode(engine.MissingField)); got.Replayed != 1 || got.Duplicates != 1 {
		t.Errorf("the replay gave %+v", got)
	}
}

func TestAConflictWithAPreviousKeyIsBilledOnce(t *testing.T) {
	const first, second = `{"id":1,"source":"s","v":1}` + "\n", `{"id":1,"source":"s","v":2}` + "\n"
	comparing := func(rule string) string { return strings.Replace(rule, "]}", "], conflictFields: [v]}", 1) }
	for _, more := range []string{"", ", rolling: {resetOnDuplicate: true}"} {
		m := startWithRule(t, comparing(ruleA), engine.Options{Outbox: true})
		m.expect(engine.Judge, "", first+second, "OK CONFLICT")
		expires := m.now().Add(30 * day)
		m.pass(20 * day)
		m.change(comparing(aToB) + more)
		m.expect(engine.Judge, "", first+second, "DUPLICATE CONFLICT")
		if x, err := m.Explain(t.Context(), record.Record{Bytes: []byte(second)}); err != nil || x.Outcome != engine.OutcomeConflict || len(x.Entries) == 0 {
			t.Errorf("got %+v and %v", x, err)
		}
		if got := m.replay(m.wantConflicts(second)[0]); got.Replayed != 1 {
			t.Errorf("the replay gave %+v", got)
		}
		m.expect(engine.Judge, "", first+second, "DUPLICATE DUPLICATE")
		m.wantPreviousKeysExpire(expires)

		// The replayed record is remembered for a whole window, which the previous rule's key does not last.
		m.pass(20 * day)
		m.change(comparing(ruleB) + more)
		m.expect(engine.Judge, "", first+second, "DUPLICATE DUPLICATE")
		m.wantConflicts("")
	}
}

// The events have the same identity under every rule, so no change of rule may show in a verdict.
func TestChangesOfKeyAndRevertsChangeNoVerdict(t *testing.T) {
	keys := []string{"id", "source, id", "region, source, id", "region, id"}
	for seed := range uint64(6) {
		random, rolling := rand.New(rand.NewPCG(seed, 0)), fmt.Sprintf(", rolling: {duration: 10h, resetOnDuplicate: %t}", seed%2 == 0)
		changing, steady := startWithRule(t, ruleA+rolling, engine.Options{}), startWithRule(t, ruleA+rolling, engine.Options{})
		epoch := 0
		for step := range 60 {
			wait := time.Duration(random.IntN(90)) * time.Minute
			changing.pass(wait)
			steady.pass(wait)
			if next := epoch + random.IntN(3) - 1; next >= 0 && next < len(keys) {
				epoch = next
				rule := keyed(epoch, keys[epoch])
				if epoch > 0 {
					rule = following(rule, keyed(epoch-1, keys[epoch-1]))
				}
				changing.change(rule + rolling)
			}
			action := []engine.Action{engine.Judge, engine.Judge, engine.Judge, engine.Lookup, engine.Forget}[random.IntN(5)]
			text := events(random.IntN(20), random.IntN(20), random.IntN(20), random.IntN(20))
			got, err := changing.do(action, "", text)
			want, steadyErr := steady.do(action, "", text)
			if err != nil || steadyErr != nil || fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("seed %d, step %d, %s under %s:\n got %v %v\nwant %v %v", seed, step, action, changing.spec, got, err, want, steadyErr)
			}
		}
	}
}
