package admincli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"metering.dev/dedup/engine"
)

const a, b, c = `{"id":"a"}`, `{"id":"b"}`, `{"id":"c"}`

func TestReplayBillsOnce(t *testing.T) {
	withMeter(t, func(f *fixture) {
		f.fail(map[string]error{a: errRefused, b: errRefused})
		f.send(a, b)
		f.wantBilled()
		f.fail(nil)

		f.want("replay -o table --code DELIVERY_REFUSED --dry-run", 0, "matched 2, replayed 2, duplicates 0, skipped 0 (dry run: nothing was changed)\n", "")
		f.wantBilled()
		f.want("replay --id 2", 0, `{"matched":1,"replayed":1,"duplicates":0,"dismissed":0,"moved":0,"skipped":0,"skippedEntries":[],"dryRun":false}`+"\n", "")
		f.wantBilled(b)
		f.loseResponse = true
		f.want("replay -o table --code DELIVERY_REFUSED", 0, "matched 0, replayed 0, duplicates 0, skipped 0\n", "these counts leave out")
		f.wantBilled(b, a)
	})
}

func TestSkippedEntriesAreShownWithTheirReasons(t *testing.T) {
	withMeter(t, func(f *fixture) {
		f.send("{}", "7", "{}")
		f.want("replay -o table --since 1h", 3, `matched 3, replayed 0, duplicates 0, skipped 3

MISSING_FIELD: it is still invalid: the match field "id" is absent, null or empty
  skipped IDs: 1 3

MALFORMED_RECORD: it is still invalid: the record is not a JSON object
  skipped IDs: 2
`, "skipped 3 entries")

		f.send(slices.Repeat([]string{"{}"}, 100)...)
		var stdout strings.Builder
		code, stderr := f.runTo(&stdout, "replay", "-o", "table", "--since", "1h", "--dry-run")
		if code != 3 || stderr != "would skip 103 entries" || !strings.HasSuffix(stdout.String(), "Not listed: 3 more.\n") {
			f.t.Errorf("exit %d, %q and\n%s", code, stderr, &stdout)
		}
	})
}

func TestEntriesOfARestoredSnapshotNeedForce(t *testing.T) {
	var snapshot string
	withMeter(t, func(f *fixture) {
		f.fail(map[string]error{a: errRefused})
		f.send(a)
		snapshot = f.get("/v1/snapshot")
	})
	withState(t, restore(t, snapshot), byID, engine.Options{Outbox: true}, func(f *fixture) {
		if code, stderr := f.runTo(io.Discard, "replay", "--id", "1"); code != 3 {
			f.t.Errorf("exit %d: %s", code, stderr)
		}
		f.wantBilled()
		f.output("replay --id 1 --force")
		f.wantBilled(a)
	})
}

func TestDismiss(t *testing.T) {
	withMeter(t, func(f *fixture) {
		f.fail(map[string]error{a: errRefused, b: errRefused})
		f.send(a, b)
		f.wantBilled()
		f.fail(nil)
		f.want("dismiss -o table --since 1h --dry-run", 0, "matched 2, dismissed 2, skipped 0 (dry run: nothing was changed)\n", "")
		f.want("dismiss -o table --contains "+a, 0, "matched 1, dismissed 1, skipped 0\n", "")
		f.output("replay --since 1h")
		f.wantBilled(b)
	})
}

func TestTheCommandThatStatsSuggestsUnblocksDelivery(t *testing.T) {
	withMeter(t, func(f *fixture) {
		f.fail(map[string]error{a: errors.New("500")})
		f.send(a, b, c)
		f.wantBilled()
		suggested := regexp.MustCompile(`plugin (dismiss --delivery (\S+))`).FindStringSubmatch(f.output("stats -o table"))
		if suggested == nil {
			f.t.Fatalf("stats printed\n%s", f.output("stats -o table"))
		}
		const moved = "moved 2 records to the error output as DELIVERY_UNKNOWN"
		f.want(suggested[1]+" -o table --dry-run", 0, moved+" (dry run: nothing was changed)\n", "")
		f.wantBilled()
		f.want(suggested[1]+" -o table", 0, moved+"\n", "")
		f.wantBilled(c)
		f.want(suggested[1], 1, "", "404")

		if got := f.output("errors -o table --id 1"); !strings.Contains(got, "Delivery:    "+suggested[2]) {
			f.t.Errorf("the entry is\n%s", got)
		}
		f.fail(nil)
		f.output("replay --id 1")
		f.wantBilled(c, a, b)
	})
}

func TestWhatDoesNotFitTheMeterIsRefused(t *testing.T) {
	withState(t, t.TempDir(), byID, engine.Options{}, func(f *fixture) {
		f.want("replay --id 1", 2, "", "no output")
		f.want("replay --code DUPLICATE", 2, "", "duplicates cannot be replayed")
	})
}

func TestAWrongCommandLineSendsNothing(t *testing.T) {
	withMeter(t, func(f *fixture) {
		for args, want := range map[string]string{
			"replay":                         "dedup replay --code DELIVERY_REFUSED",
			"replay --force":                 "For example",
			"dismiss --dry-run":              "dedup dismiss --code DELIVERY_REFUSED",
			"dismiss 7":                      "takes no arguments",
			"dismiss --id 1 2":               "takes no arguments",
			"dismiss --id 1 --id 2":          "only one value",
			"dismiss --since 1h --id 0":      "one entry's number",
			"dismiss --since 1h --contains=": "must not be empty",
			"dismiss --since 1h --delivery=": "must not be empty",
			"dismiss --delivery k --id 1":    "cannot be combined",
			"dismiss --until 0001-01-01":     "write a time",
			"errors --id e-1042":             "use --contains",
			"errors --since yesterday":       "such as 90m, 2h or 7d",
			"errors --since 1h --until 2h":   "nothing can match",
			"errors --limit -1":              "--limit",
			"stats -o stats.json":            "write table or json",
		} {
			f.want(args, 1, "", want)
		}
		if f.requests > 0 {
			f.t.Errorf("%d requests were sent", f.requests)
		}
	})
}

func TestPausedRecordsCanBeMovedAndReplayed(t *testing.T) {
	withMeter(t, func(f *fixture) {
		f.want("dismiss --paused", 2, "", "not paused")
		f.fail(map[string]error{"id": errRefused})
		for id := range 25 {
			f.send(fmt.Sprintf(`{"id":%d}`, id))
		}
		f.wantStats("dismiss --paused")
		f.want("dismiss -o table --paused", 0, "moved 5 records to the error output as DELIVERY_REFUSED\n", "")
		f.fail(nil)
		f.want("replay -o table --code DELIVERY_REFUSED", 0, "matched 25, replayed 25, duplicates 0, skipped 0\n", "")
	})
}
