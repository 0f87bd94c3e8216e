package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"metering.dev/dedup/engine"
)

// conflictSpec compares the given fields, and has further settings.
func conflictSpec(fields, more string) string {
	return fmt.Sprintf("{match: {type: SpecificFields, fields: [id], conflictFields: [%s]}, %s}", fields, more)
}

func startWithConflicts(t *testing.T, more string, settings engine.Options) *live {
	t.Helper()
	settings.Outbox = true
	m := &live{fixture: newFixture(t), spec: conflictSpec("v", more), settings: settings}
	must(t, m.open())
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

// versions returns a record with the ID 1 for each value of the conflict field.
func versions(values ...int) (lines string) {
	for _, n := range values {
		lines += fmt.Sprintf("{\"id\":1,\"v\":%d}\n", n)
	}
	return lines
}

func (m *live) pass(d time.Duration) { m.setNow(m.now().Add(d)) }

// wantConflicts returns a request for each of the entries.
func (m *live) wantConflicts(lines string) (byID []engine.ResolveRequest) {
	m.t.Helper()
	var got []string
	for _, e := range m.errors(engine.ErrorQuery{Code: engine.Conflict}) {
		got, byID = append(got, e.Record), append(byID, engine.ResolveRequest{Query: engine.ErrorQuery{ID: e.ID}})
	}
	if !slices.Equal(got, strings.Fields(lines)) {
		m.t.Fatalf("the conflict entries are %q, want %q", got, lines)
	}
	return byID
}

func summaryWith(accepted, duplicates, conflicts int64) engine.Summary {
	return engine.Summary{
		Records: accepted + duplicates, Accepted: accepted, Duplicates: duplicates, Conflicts: engine.OptionalCount{Count: conflicts, IsSet: true},
	}
}

func TestAConflictIsReplayedOnlyByIDAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startWithConflicts(t, "rolling: {duration: 10h}", engine.Options{})
		m.expect(engine.Judge, "", versions(1, 2, 2, 3, 1), "OK CONFLICT CONFLICT CONFLICT DUPLICATE")
		second := m.wantConflicts(versions(2, 3))[0]
		wantSkipped(t, m.replay(forced(byCode(engine.Conflict))), 2, "only by id")
		wantSkipped(t, m.replay(containing(`"v":3`)), 1, "only by id")
		dryRun := second
		dryRun.DryRun = true
		m.replay(dryRun)
		if got := m.stats().Summary; got != summaryWith(1, 4, 3) {
			t.Errorf("before the replay: %+v", got)
		}

		m.pass(9 * time.Hour)
		if first, again := m.replay(second), m.replay(second); first.Replayed != 1 || again.Matched != 0 {
			t.Errorf("the replays gave %+v and %+v", first, again)
		}
		if got := m.stats().Summary; got != summaryWith(2, 3, 2) {
			t.Errorf("after the replay: %+v", got)
		}
		// The replay has restarted the key's timer, and the other entry lasts as long.
		m.pass(9 * time.Hour)
		m.restart()
		m.expect(engine.Judge, "", versions(1, 2), "DUPLICATE DUPLICATE")
		m.wantConflicts(versions(3))
		to := newReceiver(t, 10, nil)
		m.deliver(to, 0)
		to.wantBilled(versions(1, 2))
		m.wantOutcomes(outcomes{delivered: 2})
	})
}

func TestConflictsAreCountedOnlyWithTheSetting(t *testing.T) {
	m := start(t, engine.Options{})
	wantStats := func(member string, format int) {
		t.Helper()
		stats := m.stats()
		text, err := json.Marshal(stats.Summary)
		var decoded engine.Summary
		must(t, errors.Join(err, json.Unmarshal(text, &decoded)))
		if !strings.HasSuffix(string(text), `"invalid":0`+member+"}") || decoded != stats.Summary || stats.Storage.Format != format {
			t.Errorf("under %s: got %s in format %d", m.spec, text, stats.Storage.Format)
		}
	}
	plain := m.spec
	m.expect(engine.Judge, "", versions(1, 2), "OK DUPLICATE")
	wantStats("", 1)
	m.changeSpec(conflictSpec("v", ""))
	wantStats(`,"conflicts":0`, 1)
	m.expect(engine.Judge, "", `{"id":2,"v":1} {"id":2,"v":2}`, "OK CONFLICT")
	wantStats(`,"conflicts":1`, 2)
	m.changeSpec(plain)
	wantStats("", 2)
}

func TestKeysFromOtherConflictFieldsNeverConflict(t *testing.T) {
	m := startWithOutbox(t, 1)
	m.send(`{"id":"none","a":1,"b":2}`)
	m.changeSpec(conflictSpec("a, b", ""))
	m.expect(engine.Judge, "", `{"id":"none","a":9} {"id":"ab","a":1,"b":2} {"id":"ab","a":9}`, "DUPLICATE OK CONFLICT")
	m.changeSpec(conflictSpec("b, a", ""))
	m.expect(engine.Judge, "", `{"id":"ab","a":1,"b":2} {"id":"ab","a":9}`, "DUPLICATE CONFLICT")
	m.changeSpec(conflictSpec("a", ""))
	m.expect(engine.Judge, "", `{"id":"ab","a":1} {"id":"ab","a":9}`, "DUPLICATE DUPLICATE")

	// The entry is still the only record of what was not billed.
	if got := m.replay(m.wantConflicts(`{"id":"ab","a":9}`)[0]); got.Replayed != 1 {
		t.Errorf("got %+v", got)
	}
	m.changeSpec(conflictSpec("a, b", ""))
	m.expect(engine.Judge, "", `{"id":"ab","a":9}`, "DUPLICATE")
}

func TestAConflictThatANewEpochHasAcceptedIsNotBilledAgain(t *testing.T) {
	m := startWithConflicts(t, "", engine.Options{})
	m.send(versions(1, 2, 3))
	m.changeSpec(conflictSpec("v", "stateEpoch: 1"))
	m.expect(engine.Judge, "", versions(2), "OK")
	entries := m.wantConflicts(versions(2, 3))
	if second, third := m.replay(entries[0]), m.replay(entries[1]); second.Duplicates != 1 || third.Replayed != 1 {
		t.Errorf("got %+v and %+v", second, third)
	}
	m.expect(engine.Judge, "", versions(3), "DUPLICATE")
}

func TestAConflictEntryLastsAsLongAsItsKey(t *testing.T) {
	m := startWithConflicts(t, "rolling: {duration: 10d, resetOnDuplicate: true}", engine.Options{ErrorRetention: time.Hour})
	m.send(versions(1, 2))
	m.pass(9 * 24 * time.Hour)
	m.expect(engine.Judge, "", versions(1), "DUPLICATE")
	m.pass(10*24*time.Hour - time.Microsecond)
	entry := m.wantConflicts(versions(2))[0]
	m.pass(time.Microsecond)
	m.wantConflicts("")
	if got := m.replay(entry); got.Matched != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestTheSpaceOfExpiredConflictsIsReclaimedUnlessTheClockHasJumped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startWithConflicts(t, "rolling: {duration: 1h}", engine.Options{})
		m.send(versions(1, 2))
		m.pass(1000 * time.Hour)
		m.send(`{"id":2}`)
		m.pass(-1000 * time.Hour)
		m.wantConflicts(versions(2))

		for range 3 * 60 {
			m.pass(time.Minute)
			time.Sleep(time.Minute)
		}
		m.send(`{"id":3}`)
		if got := m.stats(); got.Storage.ErrorBytes != 0 || got.Evicted.Conflicts != 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestForgettingAKeyResolvesItsConflicts(t *testing.T) {
	m := startWithConflicts(t, "", engine.Options{})
	m.send(versions(1, 2, 3) + `{"id":2,"v":1} {"id":2,"v":2}`)
	entries := m.wantConflicts(versions(2, 3) + `{"id":2,"v":2}`)
	m.replay(entries[1])
	m.expect(engine.Forget, "", `{"id":1}`, "OK")
	m.wantConflicts(`{"id":2,"v":2}`)

	m.pass(time.Second)
	m.expect(engine.Judge, "", versions(1, 3), "OK CONFLICT")
	m.wantConflicts(`{"id":2,"v":2} ` + versions(3))
	if got := m.replay(entries[0]); got.Matched != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestADismissedConflictStaysDismissed(t *testing.T) {
	m := startWithConflicts(t, "", engine.Options{})
	m.send(versions(1, 2))
	if got := m.dismiss(byCode(engine.Conflict)); got.Dismissed != 1 {
		t.Errorf("got %+v", got)
	}
	m.expect(engine.Judge, "", versions(2, 3), "CONFLICT CONFLICT")
	m.wantConflicts(versions(3))
	m.wantOutcomes(outcomes{waiting: 1})
}

func TestConflictsHaveACapacityOfTheirOwn(t *testing.T) {
	m := startWithConflicts(t, "", engine.Options{ErrorSize: 1000})
	m.send(versions(0, 1))
	for range 50 {
		m.send(versions(0, 0, 1) + "{}")
	}
	m.wantConflicts(versions(1))
	for n := 2; n <= 40; n++ {
		m.send(versions(n))
	}
	listed, evicted := m.errors(engine.ErrorQuery{Code: engine.Conflict}), m.stats().Evicted.Conflicts
	if evicted == 0 || int64(len(listed))+evicted != 40 || !strings.Contains(m.log.String(), "kind=conflict") {
		t.Errorf("%d are listed and %d evicted, and the log is %q", len(listed), evicted, &m.log)
	}
	// An evicted conflict can be had again by sending it again.
	m.send(versions(1))
	if got := m.errors(engine.ErrorQuery{Code: engine.Conflict, Contains: `"v":1}`}); len(got) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestLookingUpAndRememberingConflicts(t *testing.T) {
	m := startWithConflicts(t, "", engine.Options{})
	m.expect(engine.Remember, "", versions(1)+`{"id":"bare"}`, "OK OK")
	m.expect(engine.Lookup, "", versions(1, 2)+`{"id":"bare","v":5}`, "DUPLICATE CONFLICT DUPLICATE")
	m.wantConflicts("")
	m.doCSV(engine.Judge, "id,v\nrow,5.0\n")
	m.expect(engine.Lookup, "", `{"id":"row","v":5} {"id":"row","v":6}`, "DUPLICATE CONFLICT")

	// What is remembered has been billed, so a replay must not bill it.
	m.send(versions(2))
	m.expect(engine.Remember, "", versions(2), "CONFLICT")
	if got := m.replay(m.wantConflicts(versions(2))[0]); got.Duplicates != 1 || m.stats().Summary != summaryWith(1, 1, 0) {
		t.Errorf("got %+v and %+v", got, m.stats().Summary)
	}
}

func TestAPassedConflictIsNotReplayed(t *testing.T) {
	m := startWithConflicts(t, "onDuplicate: Pass", engine.Options{})
	m.send(versions(1, 2))
	wantSkipped(t, m.replay(forced(m.wantConflicts(versions(2))[0])), 1, "passed")
	m.wantOutcomes(outcomes{waiting: 2})
}

func TestAnInvalidRecordCanBecomeAConflict(t *testing.T) {
	m := startWithConflicts(t, "", engine.Options{})
	m.send(versions(1) + `{"ref":1,"v":2}`)
	m.changeSpec(conflictSpec("v", "input: {fallbacks: [{field: id, from: ref}]}"))
	if got := m.replay(containing("ref")); got.Duplicates != 1 || got.Matched != 1 || m.stats().Summary != summaryWith(1, 1, 1) {
		t.Errorf("got %+v and %+v", got, m.stats().Summary)
	}
	m.wantConflicts(`{"ref":1,"v":2}`)
}

func TestConflictsInARestoredSnapshot(t *testing.T) {
	m := startWithConflicts(t, "", engine.Options{})
	m.send(versions(1, 2, 3))
	m.replay(m.wantConflicts(versions(2, 3))[0])
	snapshot := m.snapshot()
	must(t, m.Close())
	report, _, err := engine.Restore(m.dir, opener(snapshot), engine.RestoreOptions{Replace: true})
	must(t, errors.Join(err, m.open()))
	if report.Summary != summaryWith(2, 1, 1) {
		t.Errorf("got %+v", report)
	}
	m.expect(engine.Judge, "", versions(1, 2, 3), "DUPLICATE DUPLICATE CONFLICT")
	entry := m.wantConflicts(versions(3))[0]
	wantSkipped(t, m.replay(entry), 1, "restored")
	if got := m.replay(forced(entry)); got.Replayed != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestTheDelaysOfDuplicatesAreMeasuredOnce(t *testing.T) {
	m := startWithConflicts(t, "", engine.Options{})
	m.send(versions(1, 1))
	m.pass(2 * time.Hour)
	for _, action := range []engine.Action{engine.Lookup, engine.Judge, engine.Judge} {
		m.expect(action, "retried", versions(1, 2), "DUPLICATE CONFLICT")
	}
	m.expect(engine.Remember, "", versions(1), "DUPLICATE")
	m.replay(m.wantConflicts(versions(2))[0])
	m.restart()
	got := m.stats().DuplicateDelays
	if got.Counts != [len(got.Counts)]int64{0: 1, 5: 2} || got.Seconds != 4*3600 || got.LongestSeconds != 2*3600 {
		t.Errorf("got %+v", got)
	}
}
