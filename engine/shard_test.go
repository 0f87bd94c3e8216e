package engine_test

import (
	"slices"
	"testing"
	"time"

	"metering.dev/dedup/engine"
)

// propose returns what a shard would decide about some lines.
func propose(t *testing.T, shard *engine.Shard, lines string) (codes []engine.Code, changes []engine.Change) {
	t.Helper()
	verdicts, claims, err := shard.Read(t.Context(), recordsOf(t, lines))
	must(t, err)
	changes, err = shard.Propose(claims, verdicts)
	must(t, err)
	for _, v := range verdicts {
		codes = append(codes, v.Code)
	}
	return codes, changes
}

func TestAShardRemembersOnlyWhatIsApplied(t *testing.T) {
	f := newFixture(t)
	shard, err := engine.OpenShard(f.dir, ruleByID(), 4, f.options())
	must(t, err)
	lines := ids(1, 3) + "{}\n" + ids(1, 2)
	expires := f.now().Add(30 * 24 * time.Hour)

	var changes []engine.Change
	for range 2 {
		var codes []engine.Code
		codes, changes = propose(t, shard, lines)
		if want := []engine.Code{engine.Accepted, engine.Accepted, engine.MissingField, engine.Duplicate}; !slices.Equal(codes, want) {
			t.Fatalf("before Apply, got %q, want %q", codes, want)
		}
	}
	if len(changes) != 2 || !changes[0].FirstSeen.Equal(f.now()) || !changes[0].Expires.Equal(expires) {
		t.Fatalf("got the changes %+v", changes)
	}
	must(t, shard.Apply(changes, engine.Checkpoint{Offset: 7, LiveUntil: expires}))
	must(t, shard.Close())

	shard, err = engine.OpenShard(f.dir, ruleByID(), 4, f.options())
	must(t, err)
	defer func() { must(t, shard.Close()) }()
	codes, changes := propose(t, shard, lines)
	if want := []engine.Code{engine.Duplicate, engine.Duplicate, engine.MissingField, engine.Duplicate}; !slices.Equal(codes, want) || len(changes) > 0 {
		t.Errorf("after Apply, got %q and %d changes, want %q and none", codes, len(changes), want)
	}
	at, err := shard.Checkpoint()
	must(t, err)
	stats, err := shard.Stats()
	must(t, err)
	if at.Offset != 7 || !at.LiveUntil.Equal(expires) || stats.Keys != 2 {
		t.Errorf("got the checkpoint %+v and %d keys", at, stats.Keys)
	}
}

func TestAShardRefusesARuleThatNeedsMoreThanKeys(t *testing.T) {
	if _, err := engine.OpenShard(t.TempDir(), ruleOf(t, conflictSpec("v", "")), 1, engine.Options{}); err == nil {
		t.Error("it was opened")
	}
}
