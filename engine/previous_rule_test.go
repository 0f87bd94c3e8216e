package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/store"
)

const day = 24 * time.Hour

// keyed returns the settings of a rule with these match fields.
func keyed(epoch int, fields string) string {
	return fmt.Sprintf("stateEpoch: %d, match: {type: SpecificFields, fields: [%s]}", epoch, fields)
}

func following(rule, previous string) string { return rule + ", previousRule: {" + previous + "}" }

var (
	ruleA, ruleB, ruleC = keyed(0, "id"), keyed(1, "source, id"), keyed(2, "region, source, id")
	aToB, bToC          = following(ruleB, ruleA), following(ruleC, ruleB)
)

// events returns a record for each ID, which has a key under all three rules.
func events(ids ...int) (lines string) {
	for _, id := range ids {
		lines += fmt.Sprintf("{\"id\":%d,\"source\":\"s\",\"region\":\"r\"}\n", id)
	}
	return lines
}

func startWithRule(t *testing.T, rule string, settings engine.Options) *live {
	t.Helper()
	m := &live{fixture: newFixture(t), spec: "{" + rule + "}", settings: settings}
	must(t, m.open())
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

func (m *live) change(rule string) {
	m.t.Helper()
	m.spec = "{" + rule + "}"
	m.restart()
}

func (m *live) wantPreviousKeysExpire(want time.Time) {
	m.t.Helper()
	if got := m.stats().PreviousKeysExpire; !got.Equal(want) {
		m.t.Errorf("under %s the previous keys expire at %v, want %v", m.spec, got, want)
	}
}

func (m *live) wantRefused(rule, message string) {
	m.t.Helper()
	must(m.t, m.Close())
	file := filepath.Join(m.dir, "state.db")
	before, err := os.ReadFile(file)
	must(m.t, err)
	if _, err := engine.Open(m.dir, ruleOf(m.t, "{"+rule+"}"), m.options()); !errors.Is(err, engine.ErrRuleChanged) || !strings.Contains(err.Error(), message) {
		m.t.Fatalf("%s: got %v, want a refusal with %q", rule, err, message)
	}
	if after, err := os.ReadFile(file); err != nil || !bytes.Equal(before, after) {
		m.t.Errorf("the refused rule changed the state (%v)", err)
	}
	must(m.t, m.open())
}

func TestARevertAndASecondChangeKeepEveryKey(t *testing.T) {
	m := startWithRule(t, ruleA, engine.Options{})
	m.send(events(0))
	m.wantPreviousKeysExpire(time.Time{})
	sent := []int{0}
	for i, rule := range []string{aToB, ruleA, ruleA, aToB, bToC, aToB, bToC, ruleA, ruleB} {
		m.pass(time.Hour)
		m.change(rule)
		m.expect(engine.Judge, "", events(sent...)+events(i+1), strings.Repeat("DUPLICATE ", len(sent))+"OK")
		sent = append(sent, i+1)
	}
	if stats := m.stats(); stats.Keys != int64(len(sent)) || stats.Storage.Format != 2 {
		t.Errorf("%d keys for %d events, in format %d", stats.Keys, len(sent), stats.Storage.Format)
	}
	if strings.Contains(m.log.String(), "WARN") {
		t.Errorf("the log warns: %s", &m.log)
	}
}

func TestAWrongPreviousRuleIsRefused(t *testing.T) {
	m := startWithRule(t, ruleA+", input: {fallbacks: [{field: id, from: old}]}", engine.Options{})
	m.wantRefused(following(ruleB, keyed(0, "uid")), "the state's previous rule is stateEpoch 0 with {fields=[id] ")
	m.wantRefused(following(ruleB, keyed(5, "id")), "the state's previous rule is stateEpoch 0")
	m.wantRefused(aToB, "input.fallbacks")
	m.change(ruleA)
	m.change(aToB)
	m.wantRefused(following(ruleB, keyed(0, "uid")), "previous rule is stateEpoch 0")
	m.wantRefused(following(ruleC, ruleA), "previous rule is stateEpoch 1")
	m.wantRefused(following(ruleA, keyed(1, "uid")), "previous rule is stateEpoch 1")
}

func TestRemovingAndAddingThePreviousRule(t *testing.T) {
	m := startWithRule(t, ruleA, engine.Options{})
	m.send(events(1))
	expires := m.now().Add(30 * day)
	m.pass(day)
	m.change(ruleB)
	m.expect(engine.Lookup, "", events(1), "OK")
	m.change(aToB)
	m.expect(engine.Lookup, "", events(1), "DUPLICATE")
	m.wantPreviousKeysExpire(expires)

	m.change(ruleB)
	m.expect(engine.Lookup, "", events(1), "OK")
	m.wantPreviousKeysExpire(time.Time{})

	m.setNow(expires)
	m.change(aToB)
	m.change(ruleB)
	if got := strings.Count(m.log.String(), "previousRule was removed before"); got != 1 {
		t.Errorf("%d warnings, want one for the early removal only", got)
	}
}

func TestARevertedRuleIsLookedUpUntilItsKeysExpireOrItIsDropped(t *testing.T) {
	tooWide := keyed(1, "source")
	revert := func() *live {
		m := startWithRule(t, ruleA, engine.Options{})
		m.change(following(tooWide, ruleA))
		m.expect(engine.Judge, "", events(1, 2), "OK DUPLICATE")
		m.change(ruleA)
		m.wantPreviousKeysExpire(m.now().Add(30 * day))
		return m
	}
	m := revert()
	m.change(following(ruleA, tooWide))
	m.change(ruleA)
	m.expect(engine.Judge, "", events(2), "OK")

	// A clock that jumps ahead over a restart must not end the look-ups for good.
	m = revert()
	m.pass(60 * day)
	m.restart()
	m.pass(-60 * day)
	m.expect(engine.Judge, "", events(1), "DUPLICATE")
	m.pass(30 * day)
	m.expect(engine.Judge, "", events(1), "OK")
}

func TestANewEpochWithoutAPreviousRuleForgetsAllOfThem(t *testing.T) {
	m := startWithRule(t, ruleA, engine.Options{})
	m.send(events(1))
	m.change(aToB)
	m.send(events(2))
	m.change(ruleC)
	m.expect(engine.Judge, "", events(1, 2), "OK OK")
	m.change(aToB)
	m.expect(engine.Judge, "", events(1, 2), "DUPLICATE DUPLICATE")
}

func TestTheLastExpiryCoversAnEarlierLongerWindow(t *testing.T) {
	m := startWithRule(t, ruleA+", rolling: {duration: 10h}", engine.Options{})
	m.expect(engine.Judge, "its idempotency record lasts a day", events(1), "OK")
	expires := m.now().Add(10 * time.Hour)
	m.change(ruleA + ", rolling: {duration: 1h}")
	m.pass(time.Hour)
	m.change(aToB)
	m.wantPreviousKeysExpire(expires)
}

func TestANewMeterTakesThePreviousRuleAtItsWord(t *testing.T) {
	m := startWithRule(t, bToC, engine.Options{})
	m.wantPreviousKeysExpire(m.now())
	m.send(events(1))
	m.restart()
	m.change(aToB)
	m.expect(engine.Judge, "", events(1), "DUPLICATE")
}

func TestALabelOfTheFirstReleaseDoesNotSayItsWindow(t *testing.T) {
	m := startWithRule(t, ruleA+", rolling: {duration: 90d}", engine.Options{})
	m.send(events(1))
	must(t, m.Close())
	s, err := store.Open(filepath.Join(m.dir, "state.db"), store.Options{Now: m.now, Relabel: func(_, _ []byte) ([]byte, error) {
		return []byte(`{"epoch":0,"identity":"fields=[id] time=processing window=rolling","eventTime":"none"}`), nil
	}})
	must(t, err)
	must(t, s.Close())
	m.spec = "{" + aToB + "}"
	must(t, m.open())
	m.wantPreviousKeysExpire(m.now().Add(90 * day))
	m.expect(engine.Judge, "", events(1), "DUPLICATE")
}

func TestTheRulesThatAreLookedUpAreLimited(t *testing.T) {
	m := startWithRule(t, ruleA, engine.Options{})
	next := func(epoch int) string { return following(keyed(epoch, "id"), keyed(epoch-1, "id")) }
	for epoch := 1; epoch <= 40; epoch++ {
		m.send(events(epoch))
		if epoch == 9 {
			m.wantRefused(next(epoch), "the limit is 8")
		}
		if epoch >= 9 {
			m.pass(30 * day)
		}
		m.change(next(epoch))
	}
}

func TestRestoringASnapshotOfAnotherRule(t *testing.T) {
	m := startWithRule(t, ruleA, engine.Options{})
	snapshot := func() []byte {
		var b bytes.Buffer
		must(t, m.Snapshot(func(int64) io.Writer { return &b }))
		return b.Bytes()
	}
	m.send(events(1))
	underA := snapshot()
	m.change(aToB)
	m.send(events(2))
	underB := snapshot()
	for _, tc := range []struct {
		snapshot   []byte
		rule, want string
	}{
		{underA, aToB, "DUPLICATE OK"},
		{underB, aToB, "DUPLICATE DUPLICATE"},
		{underB, ruleA, "DUPLICATE DUPLICATE"},
		{underB, bToC, "DUPLICATE DUPLICATE"},
		{underA, bToC, ""},
		{underA, ruleB, ""},
		{underB, following(ruleB, keyed(0, "uid")), ""},
	} {
		restored := &live{fixture: newFixture(t), spec: "{" + tc.rule + "}"}
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(tc.snapshot)), nil }
		_, _, err := engine.Restore(restored.dir, open, engine.RestoreOptions{Rule: new(ruleOf(t, restored.spec))})
		if tc.want == "" {
			if !errors.Is(err, engine.ErrSnapshotDiffers) {
				t.Errorf("%s: got %v", tc.rule, err)
			}
			continue
		}
		must(t, errors.Join(err, restored.open()))
		restored.expect(engine.Judge, "", events(1, 2), tc.want)
		must(t, restored.Close())
	}
}
