package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/record"
)

const restoreAtStart = "restore -f meter.yaml --state state --previous previous.yaml"

// accept has the meter in dir accept n new records, which stay undelivered.
func accept(t *testing.T, dir string, n int) {
	t.Helper()
	_, rule, err := cli.LoadMeter("", nil)
	must(t, err)
	meter, err := engine.Open(dir, rule, engine.Options{Outbox: true})
	must(t, err)
	stats, err := meter.Stats()
	must(t, err)
	for i := range int64(n) {
		reader, err := record.NewReader(strings.NewReader(fmt.Sprintf(`{"id":%d}`, stats.Records+i)), record.Options{Format: record.NDJSON})
		must(t, err)
		rec, err := reader.Read()
		must(t, err)
		_, err = meter.Judge(t.Context(), []record.Record{rec})
		must(t, err)
	}
	file, err := os.Create(dir + ".db")
	must(t, err)
	defer file.Close()
	must(t, meter.Snapshot(func(int64) io.Writer { return file }))
	must(t, meter.Close())
}

// refuser refuses every delivery.
type refuser struct{}

func (refuser) MaxRecords() int                                { return 1 }
func (refuser) Shape() string                                  { return "" }
func (refuser) Receive(context.Context, engine.Delivery) error { return &engine.RefusalError{} }

func TestReplacingStateReportsItsUndeliveredEntries(t *testing.T) {
	enterWithSnapshots(t)
	accept(t, "state", 3)
	_, rule, err := cli.LoadMeter("", nil)
	must(t, err)
	synctest.Test(t, func(t *testing.T) {
		meter, err := engine.Open("state", rule, engine.Options{Outbox: true})
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		meter.Deliver(ctx, refuser{})
		must(t, meter.Close())
	})
	startWith(t, "path: two.db, replace: true", 0, "UNDELIVERED records in its error output: 3.")
}

// enterWithSnapshots is enter, with two.db and five.db, which hold two and five records.
func enterWithSnapshots(t *testing.T) {
	t.Helper()
	enter(t)
	accept(t, "two", 2)
	accept(t, "five", 5)
}

func restoring(settings string) string {
	return meterFile("{streaming: {storage: {restore: {claimName: c, " + settings + "}}}}")
}

func startWith(t *testing.T, settings string, status int, said string) {
	t.Helper()
	write(t, "meter.yaml", restoring(settings))
	expect(t, restoreAtStart, status, said)
}

func wantState(t *testing.T, keys, waiting, held int64) {
	t.Helper()
	got, err := engine.Inspect("state")
	must(t, err)
	if got.Keys != keys || got.Outbox.Records != waiting || got.Outbox.Held != held {
		t.Errorf("got %d keys and %+v, want %d keys, %d records and %d held", got.Keys, got.Outbox, keys, waiting, held)
	}
}

func find(t *testing.T, pattern string, want int) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	must(t, err)
	if len(paths) != want {
		t.Fatalf("%s matches %q, want %d", pattern, paths, want)
	}
	return paths
}

// deliverAll empties the outbox of the meter in the directory "state".
func deliverAll(t *testing.T) {
	t.Helper()
	_, err := engine.ResolveHeld("state", "", true)
	must(t, err)
	_, rule, err := cli.LoadMeter("", nil)
	must(t, err)
	meter, err := engine.Open("state", rule, engine.Options{Outbox: true})
	must(t, err)
	stats, err := meter.Stats()
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	meter.Deliver(ctx, &countdown{stats.Outbox.Records, stop})
	must(t, meter.Close())
}

// countdown is a receiver that calls done once it has received the given number of records.
type countdown struct {
	records int64
	done    func()
}

func (*countdown) MaxRecords() int { return 100 }

func (*countdown) Shape() string { return "" }

func (c *countdown) Receive(_ context.Context, d engine.Delivery) error {
	c.records -= int64(len(d.Records))
	if c.records == 0 {
		c.done()
	}
	return nil
}

func TestARevertDoesNotReplayARestoreFromAnEarlierVolume(t *testing.T) {
	enterWithSnapshots(t)
	startWith(t, "path: five.db", 0, "Restored 5 keys")
	write(t, "previous.yaml", restoring("path: five.db")+"\n---\n"+restoring("path: two.db"))
	startWith(t, "path: two.db, replace: true", 0, "already done")
	wantState(t, 5, 5, 5)
}

func TestARestoreHappensOnce(t *testing.T) {
	enterWithSnapshots(t)
	startWith(t, "path: two.db", 0, "2 undelivered records are held, and nothing is delivered until you write spec.streaming.storage.restore.undelivered")
	// Changing this name would repeat every completed restore.
	if got := read(t, "state/restored-6f519719d765f7d87eae7c7777dfceef"); got != `["c","two.db",""]`+"\n" {
		t.Errorf("the record holds %s", got)
	}
	accept(t, "state", 1)
	must(t, os.Remove("two.db"))
	startWith(t, "path: two.db, replace: true", 0, "already done")
	wantState(t, 3, 3, 2)

	startWith(t, "path: five.db", 2, "write spec.streaming.storage.restore.replace: true, which keeps that state under another name, or remove spec.streaming.storage.restore")
	startWith(t, "path: five.db, replace: true", 2, "not been delivered, 1 of them")
	wantState(t, 3, 3, 2)
	deliverAll(t)
	startWith(t, "path: five.db, replace: true", 0, "Restored 5 keys")
	accept(t, "state", 1)
	startWith(t, "path: two.db, replace: true, undelivered: Drop", 0, "5 records stay held")
	wantState(t, 6, 6, 5)

	deliverAll(t)
	startWith(t, "path: five.db, replace: true, restoreID: again", 0, "Restored 5 keys")
	wantState(t, 5, 5, 5)
	find(t, "state/state.db.replaced-*", 2)
}

func TestHeldRecordsCanBeSentOrDroppedLater(t *testing.T) {
	for action, waiting := range map[string]int64{"Send": 3, "Drop": 1} {
		enterWithSnapshots(t)
		startWith(t, "path: two.db", 0, "held")
		expect(t, "serve -f meter.yaml --state state", 2, "or write spec.streaming.storage.restore.undelivered: Drop")
		accept(t, "state", 1)
		startWith(t, "path: two.db, undelivered: "+action, 0, "2 held records")
		startWith(t, "path: two.db, undelivered: "+action, 0, "already done")
		wantState(t, 3, waiting, 0)
	}
}

func TestARestoreIsNotRepeatedOnANewVolume(t *testing.T) {
	enterWithSnapshots(t)
	const settings = "path: five.db, replace: true, undelivered: Drop"
	write(t, "previous.yaml", restoring("path: five.db"))
	startWith(t, settings, 0, "already done")
	expect(t, "serve -f meter.yaml --state state --previous previous.yaml", 4, "restore a backup")
	find(t, "state", 0)

	// The meter starts empty, and then Git takes the restore away and brings it back.
	accept(t, "state", 1)
	startWith(t, settings, 0, "already done")
	write(t, "previous.yaml", meterFile("{}"))
	startWith(t, settings, 0, "already done")
	wantState(t, 1, 1, 0)
}

func TestRefusedRestoresLeaveTheState(t *testing.T) {
	enterWithSnapshots(t)
	accept(t, "state", 1)
	deliverAll(t)
	before := tree(t, "state")
	write(t, "cut.db", read(t, "two.db")[:9000])
	write(t, "cut.db.gz", "\x1f\x8b\x08")
	for path, said := range map[string]string{"gone.db": "no such file", "'-'": "no such file", "cut.db": "damaged", "empty": "damaged", "cut.db.gz": "cannot be read"} {
		startWith(t, "replace: true, path: "+path, 1, said)
	}
	for rule, said := range map[string]string{
		"stateEpoch: 3": "of stateEpoch 0, not 3: write stateEpoch: 0",
		"match: {type: SpecificFields, fields: [id]}": "{fields=all ignore=[] time=processing window=rolling}, not {fields=[id]",
	} {
		write(t, "meter.yaml", strings.Replace(restoring("path: two.db, replace: true"), "{streaming", "{"+rule+", streaming", 1))
		expect(t, restoreAtStart, 2, said)
	}
	expect(t, restoreAtStart+" two.db", 2, "the manifest names the snapshot")
	expect(t, restoreAtStart+" --replace", 2, "were all set")
	expect(t, "restore --state state --previous id.yaml two.db", 2, "add -f")
	expect(t, "restore --state state -f id.yaml", 0, "nothing to do")
	if !cmp.Equal(before, tree(t, "state")) {
		t.Error("the state folder has changed")
	}
}

func TestDamagedStateCanBeReplaced(t *testing.T) {
	enterWithSnapshots(t)
	write(t, "state/state.db", "")
	startWith(t, "path: two.db", 2, "replace: true")
	startWith(t, "path: two.db, replace: true", 0, "cannot be read")
	wantState(t, 2, 2, 2)
}

func TestARestoreConvergesAfterACrash(t *testing.T) {
	t.Run("while copying", func(t *testing.T) {
		enterWithSnapshots(t)
		write(t, "meter.yaml", restoring("path: pipe"))
		for range 2 {
			killWhileReading(t, "pipe", restoreAtStart)
			find(t, "state/*", 1)
		}
		must(t, os.Rename("two.db", "pipe"))
		expect(t, restoreAtStart, 0, "Restored 2 keys")
		find(t, "state/*", 2)
	})
	t.Run("with the old state linked", func(t *testing.T) {
		enterWithSnapshots(t)
		accept(t, "state", 1)
		deliverAll(t)
		must(t, os.Link("state/state.db", "state/state.db.replaced-1"))
		startWith(t, "path: two.db, replace: true", 0, "is now state/state.db.replaced-1.\n")
		find(t, "state/state.db*", 2)
	})
	t.Run("and is given up", func(t *testing.T) {
		enter(t)
		accept(t, "state", 1)
		must(t, os.Link("state/state.db", "state/state.db.replaced-2"))
		for _, name := range []string{"restoring-1", "new-1", "replaced-1"} {
			write(t, "state/state.db."+name, "")
		}
		accept(t, "state", 1)
		if left := find(t, "state/*", 2); !slices.Contains(left, "state/state.db.replaced-1") {
			t.Errorf("%q are left", left)
		}
	})
	for name, next := range map[string]string{
		"before the record":                            restoreAtStart,
		"before the record, with another restore next": "restore --state state --replace state.db",
	} {
		t.Run(name, func(t *testing.T) {
			enterWithSnapshots(t)
			startWith(t, "path: two.db, undelivered: Send", 0, "Restored")
			must(t, os.Remove(find(t, "state/restored-*", 1)[0]))
			must(t, os.Link("state/state.db", "state/state.db.restoring-1"))
			accept(t, "state", 1)
			expect(t, next, 0, "")
			find(t, "state/restored-*", 1)
			startWith(t, "path: two.db, replace: true", 0, "already done")
			if got, err := engine.Inspect("state"); err != nil || got.Keys != 3 {
				t.Errorf("got %+v (%v)", got, err)
			}
		})
	}
}
