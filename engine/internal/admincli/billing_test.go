package admincli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"metering.dev/dedup/api/exitcode"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/ledger"
	"metering.dev/dedup/engine/key"
)

// withBillingMeter starts on 2000-01-01, as synctest's clock does.
func withBillingMeter(t *testing.T, test func(*fixture)) {
	t.Helper()
	rule := byID
	rule.ConflictFields = []key.Path{pathOf("qty")}
	rule.Ledger = &ledger.Rule{GroupBy: []key.Path{pathOf("who")}, Sum: []key.Path{pathOf("qty")}}
	withState(t, t.TempDir(), rule, engine.Options{Outbox: true}, test)
}

func TestLedgerPrintsEachFormat(t *testing.T) {
	withBillingMeter(t, func(f *fixture) {
		f.send(`{"id":1,"who":"\u001b[2J\u009b","qty":0.1}`, `{"id":2,"qty":"many"}`)
		time.Sleep(23 * time.Hour)
		f.send(`{"id":1,"who":"acme","qty":123456789012345678901234567890}`)
		time.Sleep(2 * time.Hour)
		f.send(`{"id":3,"who":"acme","qty":0.2}`)

		f.want("ledger -o table --month 2000-01", 0, `DAY         who            VERDICT   RECORDS                             qty
2000-01-01  (none)         ACCEPTED        1                               0
2000-01-01  \x1b[2J\u009b  ACCEPTED        1                             0.1
2000-01-01  acme           CONFLICT        1  123456789012345678901234567890
2000-01-02  acme           ACCEPTED        1                             0.2

Total                      ACCEPTED        3                             0.3
Total                      CONFLICT        1  123456789012345678901234567890
`, "In 1 record, qty is absent or not a number.")
		var short strings.Builder
		_, notes := f.runTo(&short, "ledger", "-o", "table", "--limit", "1")
		if strings.Contains(short.String(), "acme") || !strings.Contains(short.String(), "0.3\n") || !strings.Contains(notes, "Only 1 of the 4 rows") {
			f.t.Errorf("got %s%s", &short, notes)
		}
		f.want("ledger --from 2000-01-02 -o csv", 0, f.get("/v1/ledger?from=2000-01-02&format=csv"), "")
		f.want("ledger --to 2000-01-01", 0, strings.ReplaceAll(f.get("/v1/ledger?to=2000-01-01"), "\u009b", `\u009b`), "")
		f.want("ledger -o table --month 2000-02", 0, "", "no rows")

		f.requests = 0
		for args, want := range map[string]string{
			"--month May": "not a month", "--from 2000-13-01": "2000-13-01", "--month 2000-01 --to 2000-01-05": "cannot be combined",
			"2000-01": "no arguments", "-o xlsx": "table, json or csv", "-o csv --limit 5": "only for a table", "--from=": "must not be empty",
		} {
			f.want("ledger "+args, exitcode.Failed, "", want)
		}
		if f.requests > 0 {
			f.t.Errorf("wrong command lines made %d requests", f.requests)
		}
	})
	withMeter(t, func(f *fixture) { f.want("ledger", exitcode.Refused, "", "spec.ledger") })
}

func TestExplainTriesAValueAsTextAndAsANumber(t *testing.T) {
	withBillingMeter(t, func(f *fixture) {
		f.fail(map[string]error{"7": errRefused})
		f.send(`{"id":7,"qty":"\u001b`+"\u009b"+`"}`, `{"id":"8"}`)
		time.Sleep(time.Minute)
		f.want("explain id=7 -o table", 0, `REFUSED: This event was accepted on 2000-01-01 at 00:00:00 UTC. The billing
system refused it, so it has not been billed.

Its key is remembered until 2000-01-02T00:00:00Z.

ID  AGE  CODE              RECORD                         MESSAGE
1   60s  DELIVERY_REFUSED  {"id":7,"qty":"\u001b\u009b"}  422: no plan
`, "")
		for arg, want := range map[string]string{"id=8": "SETTLED", `{"id":"8"}`: "SETTLED", `{"id":8}`: "NOT_SEEN", "id=9": "NOT_SEEN"} {
			if got := f.output("explain " + arg); !strings.HasPrefix(got, `{"outcome":"`+want) {
				f.t.Errorf("%s: got %s", arg, got)
			}
		}
		if got := f.output("explain a=1 b=2 c=3 d=4 id=7"); !strings.HasPrefix(got, `{"outcome":"REFUSED`) {
			f.t.Errorf("after four other numbers: got %s", got)
		}
		f.send(`{"id":8}`)
		f.want("explain id=8", 0, f.output(`explain {"id":"8"}`), `{"id": 8} has another explanation`)
		f.want("explain who=acme", exitcode.Refused, "", "match field")
		f.want("explain e-1042", exitcode.Failed, "", "is not FIELD=VALUE")
		f.want("explain --csv id=8", exitcode.Failed, "", "standard input")
	})
}

func TestFieldsBecomeRecords(t *testing.T) {
	for args, want := range map[string]string{
		`a.b=x=y a.c= d=007`:      `[{"a": {"b": "x=y", "c": ""}, "d": "007"}]`,
		`a=1 b=2.0`:               `[{"a": "1", "b": "2.0"} {"a": "1", "b": 2.0} {"a": 1, "b": "2.0"} {"a": 1, "b": 2.0}]`,
		`a=true b=null`:           `[{"a": "true", "b": "null"} {"a": true, "b": "null"}]`,
		`/a.b/0=x`:                `[{"a.b": {"0": "x"}}]`,
		`a=1 b=1 c=1 d=1 e=1 f=1`: `these values can be text or numbers in too many ways to try them all: write the record as JSON`,
		`a=x a.b=y`:               `the field "a" is given twice`,
	} {
		records, err := recordsFromFields(strings.Fields(args))
		got := fmt.Sprintf("%s", records)
		if err != nil {
			got = err.Error()
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", args, diff)
		}
	}
}

func TestStatsShowConflictsAndDelays(t *testing.T) {
	withBillingMeter(t, func(f *fixture) {
		f.send(`{"id":1,"qty":1}`, `{"id":1,"qty":1}`, `{"id":1,"qty":1}`)
		time.Sleep(5 * time.Hour)
		f.send(`{"id":1,"qty":2}`)
		got := f.output("stats -o table")
		for _, want := range []string{
			"  duplicates         3\n    conflicts        1  same key, other values\n",
			"Duplicates by delay, the longest 5h\n  up to 1s           2\n  1h to 6h           1\n",
		} {
			if !strings.Contains(got, want) {
				f.t.Errorf("no %q in:\n%s", want, got)
			}
		}
	})
}
