package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

func recordsOf(from, to int) (records []record.Record) {
	for id := from; id < to; id++ {
		records = append(records, record.Record{Bytes: fmt.Appendf(nil, `{"id":%d}`, id)})
	}
	return records
}

// serveHTTP runs an HTTP meter on dir for some requests.
func (r *fixture) serveHTTP(dir string, requests ...engine.Request) {
	r.t.Helper()
	meter, err := engine.Open(dir, r.rule, engine.Options{Now: r.now, Outbox: r.config.hasReceiver(), MemoryLimit: memory.Least})
	must(r.t, err)
	for _, request := range requests {
		_, err := meter.Do(r.t.Context(), request)
		must(r.t, err)
	}
	must(r.t, meter.Close())
}

func accept(from, to int) engine.Request {
	return engine.Request{Action: engine.Judge, Records: recordsOf(from, to), IdempotencyKey: fmt.Sprint(from, "-", to)}
}

func forget(from, to int) engine.Request {
	return engine.Request{Action: engine.Forget, Records: recordsOf(from, to)}
}

// moving returns the directory of an HTTP meter that has accepted the IDs below count, and sets ImportKeys.
func (r *fixture) moving(count int) (dir string) {
	dir = r.t.TempDir()
	r.serveHTTP(dir, accept(0, count))
	r.config.ImportKeys = true
	return dir
}

// wantAccepted checks that of all the IDs sent, exactly those in a range were accepted, once each.
func (r *fixture) wantAccepted(from, to int) {
	r.t.Helper()
	got, want := map[string]int{}, map[string]int{}
	for n, result := range r.results() {
		if result.Outputs+len(result.Entries) != 1 {
			r.t.Fatalf("message %d, %s: %+v", n, r.sent[n].Value, result)
		}
		if result.Outputs > 0 {
			got[string(r.sent[n].Value)]++
		}
	}
	for _, accepted := range recordsOf(from, to) {
		want[string(accepted.Bytes)] = 1
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Fatalf("the accepted records (-want +got):\n%.2000s", diff)
	}
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) { w(p); return len(p), nil }

// runUntil runs a replica, and interrupts it as it logs some text.
func (r *fixture) runUntil(dir, text string) {
	r.t.Helper()
	ctx, interrupt := context.WithTimeout(r.t.Context(), testTimeout)
	defer interrupt()
	config := r.config
	config.Log = slog.New(slog.NewTextHandler(io.MultiWriter(&r.log, writerFunc(func(line []byte) {
		if strings.Contains(string(line), text) {
			interrupt()
		}
	})), nil))
	meter, err := Open(dir, r.rule, config)
	must(r.t, err)
	must(r.t, errors.Join(meter.Run(ctx), meter.Close()))
	if !errors.Is(ctx.Err(), context.Canceled) {
		r.t.Fatalf("the replica never logged %q", text)
	}
}

const (
	stateRenamed = "state is no longer used"
	waitingText  = "waiting for the keys to be imported"
)

func TestAnImportHasTheLiveKeysAndTheirTimes(t *testing.T) {
	r, dir := newFixture(t, false), t.TempDir()
	r.setRule(byID + ", rolling: {duration: 10h}")
	r.serveHTTP(dir, accept(50, 100))
	r.advanceClock(25 * time.Hour)
	firstSeen := r.now()
	r.serveHTTP(dir, accept(0, 50), accept(100, 120), forget(100, 120))
	r.advanceClock(time.Hour)

	r.config.ImportKeys = true
	r.start(dir).ready()
	var changes []engine.Change
	for _, message := range r.read("g.changelog") {
		var err error
		_, changes, err = decodeChanges(changes, message.Value)
		must(t, err)
	}
	if len(changes) != 50 {
		t.Errorf("the changelog has %d keys, want 50: none that has expired or is forgotten, and no idempotency record", len(changes))
	}
	r.sendIDs(0, 120)
	r.wantAccepted(50, 120)
	if entry := r.results()[0].Entries[0]; entry.FirstSeen != firstSeen.Format(time.RFC3339) || entry.Expires != firstSeen.Add(10*time.Hour).Format(time.RFC3339) {
		t.Errorf("a key that was first seen at %v has the entry %+v", firstSeen, entry)
	}
}

func TestAnImportIsInterruptedAtEachStep(t *testing.T) {
	t.Parallel()
	// More keys than the importer holds at once.
	held := memory.For(memory.Least).TableEntries
	count := held + 1000
	for name, text := range map[string]string{
		"before it begins": errImporting.Error(),
		"with offsets":     "written=0",
		"with some keys":   fmt.Sprint("written=", held),
		"with all keys":    fmt.Sprint("written=", count+1), // The state's first idempotency record passes for a key.
		"after the rename": stateRenamed,
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, false)
			r.config.MemoryLimit = memory.Least
			dir := r.moving(count)
			r.sendIDs(count-2000, count+100)
			other := r.startNew()
			r.runUntil(dir, text)
			other.awaitUnready(waitingText)
			if groups, err := r.admin.DescribeGroups(t.Context(), "g"); err != nil || len(groups["g"].Members) > 0 {
				t.Fatalf("before the mark, the group is %+v (%v)", groups, err)
			}
			// After the mark, neither the first replica nor its volume is needed.
			r.runUntil(dir, "the import is complete")
			other.ready()
			r.wantAccepted(count, count+100)
			r.start(dir).ready()
		})
	}
}

func TestAnImportOutlivesEachFailedCommit(t *testing.T) {
	t.Parallel()
	// With one partition, these are the commits of the offsets, the keys and the mark.
	for failing := range int32(3) {
		t.Run(fmt.Sprint(failing), func(t *testing.T) {
			r := newFixture(t, false)
			r.config.Partitions = 1
			var commits atomic.Int32
			r.cluster.ControlKey(int16(kmsg.EndTxn), func(request kmsg.Request) (kmsg.Response, error, bool) {
				return &kmsg.EndTxnResponse{Version: request.GetVersion(), ErrorCode: kerr.InvalidTxnState.Code}, nil, commits.Add(1) == failing+1
			})
			r.sendIDs(0, 150)
			r.start(r.moving(100))
			r.startNew()
			r.wantAccepted(100, 150)
			r.awaitLog("committing a transaction")
		})
	}
}

func TestAnImportIsRepeatedAfterTheHTTPMeterHasRunAgain(t *testing.T) {
	r := newFixture(t, false)
	dir := r.moving(100)
	r.runUntil(dir, "written=101")
	r.serveHTTP(dir, forget(90, 100), accept(200, 250))
	r.start(dir)
	r.sendIDs(0, 250)
	r.wantAccepted(90, 200)
}

func TestAnImportDeliversTheOldOutboxFirst(t *testing.T) {
	r := newFixture(t, false)
	to := r.withReceiver()
	to.respondWith(func(engine.Delivery) error { return context.DeadlineExceeded })
	dir := r.moving(100)
	first := r.start(dir)
	first.awaitUnready("first delivering")
	first.stop()
	to.respondWith(nil)
	r.start(dir)
	r.sendIDs(0, 150)
	r.wantAccepted(100, 150)
	r.awaitBilled(to, 150)
}

func TestAnImportStopsAtAnUndeliveredEntry(t *testing.T) {
	r := newFixture(t, false)
	to := r.withReceiver()
	to.respondWith(func(delivery engine.Delivery) error {
		if slices.ContainsFunc(delivery.Records, func(record []byte) bool { return string(record) == `{"id":7}` }) {
			return &engine.RefusalError{}
		}
		return nil
	})
	dir := r.moving(20)
	r.start(dir).wantEnd(ErrSetup, "1 in the error output")
	if len(r.read("g.changelog")) > 0 {
		t.Error("the import has begun")
	}
	// Nor may a switch without an import set the entry aside.
	for _, r.config.ImportKeys = range []bool{true, false} {
		_, err := Open(dir, r.rule, r.config)
		must(t, contains(err, "dedup replay or dedup dismiss"))
	}
}

func TestWhatCannotBeImportedIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(r *fixture, dir string){
		"write stateEpoch: 0, or remove importKeys": func(r *fixture, _ string) { r.rule.Epoch++ },
		"the rule has changed what a key is":        func(r *fixture, _ string) { r.setRule("match: {type: SpecificFields, fields: [other]}") },
		"cannot be used with partitionedByKey":      func(r *fixture, _ string) { r.config.PartitionedByKey = true },
		"have not been imported":                    func(r *fixture, _ string) { r.config.ImportKeys, r.config.HTTP = false, &HTTP{} },
		"5 in the outbox": func(r *fixture, dir string) {
			r.withReceiver()
			r.serveHTTP(dir, accept(10, 15))
			r.config.HTTP = nil
		},
		"the keys of a previous rule": func(r *fixture, dir string) {
			changed := r.rule
			changed.Epoch, changed.Previous = r.rule.Epoch+1, new(r.rule)
			meter, err := engine.Open(dir, changed, engine.Options{Now: r.config.Now})
			must(r.t, err)
			must(r.t, meter.Close())
			r.rule.Epoch++
		},
		store.ErrLocked.Error(): func(r *fixture, dir string) {
			stillServing, err := engine.Open(dir, r.rule, engine.Options{})
			must(r.t, err)
			r.t.Cleanup(func() { must(r.t, stillServing.Close()) })
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newFixture(t, false)
			dir := r.moving(10)
			change(r, dir)
			_, err := Open(dir, r.rule, r.config)
			must(t, contains(err, want))
		})
	}
}

func TestAnImportNeedsANewGroup(t *testing.T) {
	r := newFixture(t, false)
	r.runOnce()
	r.start(r.moving(10)).wantEnd(ErrSetup, "needs a new group")
	r.startNew().wantEnd(ErrSetup, "needs a new group")
}

func TestAnUnfinishedImportIsNotForgotten(t *testing.T) {
	r := newFixture(t, false)
	r.runUntil(r.moving(100), "written=0")
	// The first replica has lost its volume.
	waiting := r.startNew()
	waiting.awaitUnready("restore a backup")
	waiting.stop()
	r.config.ImportKeys = false
	r.startNew().wantEnd(ErrSetup, "is not complete")
	r.rule.Epoch++
	r.startNew()
	r.sendIDs(0, 100)
	r.wantAccepted(0, 100)
}

func TestLifeAfterAnImport(t *testing.T) {
	r := newFixture(t, false)
	dir := r.moving(100)
	backup, err := os.ReadFile(filepath.Join(dir, "state.db"))
	must(t, err)
	r.start(dir).ready().stop()

	// The HTTP meter cannot carry on with keys that are out of date.
	if _, err := engine.Open(dir, r.rule, engine.Options{}); !errors.Is(err, engine.ErrStateLost) {
		t.Fatalf("going back gave %v, want %v", err, engine.ErrStateLost)
	}
	r.rule.Epoch++
	r.serveHTTP(dir, accept(0, 1))
	r.rule.Epoch--
	// Nor are they imported twice.
	restored := t.TempDir()
	must(t, os.WriteFile(filepath.Join(restored, "state.db"), backup, 0o600))
	r.start(restored).wantEnd(ErrSetup, "remove importKeys if the meter has already moved")

	for _, r.config.ImportKeys = range []bool{true, false} {
		must(t, os.RemoveAll(dir))
		p := r.start(dir).ready()
		r.sendIDs(0, 150)
		r.wantAccepted(100, 150)
		p.stop()
		if r.config.ImportKeys {
			r.rule.Epoch++
			r.start(dir).wantEnd(ErrSetup, "remove importKeys")
			r.rule.Epoch--
		}
	}
}

func TestAGroupThatHasLostItsMarkAsksForTheFieldToBeRemoved(t *testing.T) {
	r := newFixture(t, false)
	r.config.LeaveGroup = func() bool { return true }
	dir := r.moving(100)
	r.start(dir).ready().stop()
	committed, err := r.admin.FetchOffsets(t.Context(), "g")
	must(t, err)
	var reset kadm.Offsets
	committed.Each(func(offset kadm.OffsetResponse) { reset.AddOffset(offset.Topic, offset.Partition, offset.At, -1) })

	// This is what Kafka does after a week without commits.
	_, err = r.admin.DeleteGroup(t.Context(), "g")
	must(t, err)
	r.start(dir).wantEnd(ErrSetup, "remove importKeys")
	must(t, r.admin.CommitAllOffsets(t.Context(), "g", reset))
	r.startNew().wantEnd(ErrSetup, "remove importKeys")

	r.config.ImportKeys = false
	r.startNew()
	r.sendIDs(0, 150)
	r.wantAccepted(100, 150)
}

func TestAnImportHonoursStartFrom(t *testing.T) {
	r := newFixture(t, false)
	r.config.StartAtLatest = true
	r.sendIDs(500, 600)
	r.start(r.moving(100)).ready()
	r.sendIDs(0, 150)
	r.drain()
	if accepted := len(r.read("out")); accepted != 50 {
		t.Errorf("%d records are accepted, want 50", accepted)
	}
}

func TestTheChangelogOutlastsImportedKeys(t *testing.T) {
	r := newFixture(t, false, kfake.NumBrokers(1))
	r.setRule(byID + ", rolling: {duration: 30d}")
	dir := r.moving(10)
	r.setRule(byID + ", rolling: {duration: 1h}")
	settings, err := r.start(dir).ready().settingsOf(t.Context(), "g.changelog")
	must(t, err)
	if month := (requiredSetting{value: fmt.Sprint((30 * 24 * time.Hour).Milliseconds())}); !month.isMetBy(settings["retention.ms"]) {
		t.Errorf("retention.ms is %s, want %s or more", settings["retention.ms"], month.value)
	}
}

func TestRequestsAreQueuedWhileTheKeysAreAwaited(t *testing.T) {
	r := newFixture(t, false)
	r.config.InputTopic = ""
	to := r.withReceiver()
	dir := r.moving(100)
	waiting := r.startSite()
	waiting.awaitUnready(waitingText)
	waiting.queue(linesOfIDs(0, 150))
	if got, err := waiting.call(http.MethodPost, "/v1/lookup", `{"id":1}`); err != nil || got.status != http.StatusServiceUnavailable {
		t.Errorf("a lookup before the import got %+v (%v), want 503", got, err)
	}
	r.start(dir)
	r.awaitBilled(to, 150)
	r.await(func() error {
		if duplicates := len(r.read("errors")); duplicates != 100 {
			return fmt.Errorf("there are %d duplicates, want 100", duplicates)
		}
		return nil
	})
}
