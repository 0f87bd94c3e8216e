package admincli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/window"
)

const statsHelp = `Show how many records a running meter has received, and what has become of those
that it accepted. The table also shows how long after the first arrival duplicates
have come. If delivery is held up, or records are undelivered, it ends with what
to do next. JSON is the whole response of "GET /v1/stats", which also has the sizes
of the state and its volume. Any token is enough.

The exit code is 0 whatever the counts are.`

func statsCommand(connect Connect) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "stats",
		Short:   "Show what has become of a meter's records",
		Long:    statsHelp,
		Example: "  dedup stats\n  dedup stats | jq .outbox.records",
		Args:    cobra.NoArgs,
		RunE: run(connect, AnyRole, &format, func(s session) error {
			stats, err := s.meter.Client.Stats(s.cmd.Context())
			if err != nil {
				return err
			}
			if !s.out.isTable {
				return s.out.json(jsontext.Value(stats.Raw))
			}
			return s.out.lines(slices.Concat(totals(stats), s.nextSteps(stats.Outbox))...)
		}),
	}
	addOutputFlag(cmd, &format)
	return cmd
}

// totals returns two sums, each with its parts indented below it, and then the delays.
func totals(stats client.Stats) (lines []string) {
	o := stats.Outbox
	digits := len(strconv.FormatInt(max(stats.Records, stats.Keys), 10))
	row := func(name string, n int64, remark string) {
		lines = append(lines, strings.TrimRight(fmt.Sprintf("%-20s %*d  %s", name, digits, n, remark), " "))
	}
	row("Received", stats.Records, "")
	row("  accepted", stats.Accepted, "")
	row("  duplicates", stats.Duplicates, "")
	if stats.Conflicts != nil {
		row("    conflicts", *stats.Conflicts, "same key, other values")
	}
	row("  invalid", stats.Invalid, "")
	lines = append(lines, "")

	rest := stats.Accepted + o.PassedDuplicates
	if o.PassedDuplicates > 0 {
		row("Accepted or passed", rest, "with "+count(o.PassedDuplicates, "duplicate", "duplicates")+" under onDuplicate: Pass")
	} else {
		row("Accepted", rest, "")
	}
	for _, part := range []struct {
		name   string
		n      int64
		remark string
		isRare bool
	}{
		{"delivered", o.Delivered, "", false},
		{"already delivered", o.AlreadyDelivered, "the receiver said that it had them", false},
		{"waiting", o.Records, "the oldest for " + age(o.Oldest), false},
		{"refused", o.Refused, "not billed", false},
		{"unknown", o.Unknown, "may or may not have been billed", false},
		{"dismissed", o.Dismissed, "", false},
		{"without output", o.WithoutOutput, "the meter had no output to deliver them to", true},
	} {
		rest -= part.n
		if part.n > 0 {
			row("  "+part.name, part.n, part.remark)
		} else if !part.isRare {
			row("  "+part.name, 0, "")
		}
	}
	if rest != 0 {
		row("  not accounted for", rest, "an older meter does not report every outcome")
	}
	lines = append(lines, "")
	row("Stored keys", stats.Keys, "")
	if delays := stats.DuplicateDelays; len(delays.Counts) == len(decide.DelayBounds)+1 {
		lines = append(lines, "", "Duplicates by delay, the longest "+duration.HumanDuration(time.Duration(delays.LongestSeconds*float64(time.Second))))
		for i, n := range delays.Counts {
			if n > 0 {
				row("  "+delayRange(i), n, "")
			}
		}
	}
	return lines
}

// delayRange names a bucket of [decide.Delays].
func delayRange(bucket int) string {
	bound := func(i int) string { return window.Window{Duration: decide.DelayBounds[i]}.String() }
	switch bucket {
	case 0:
		return "up to " + bound(0)
	case len(decide.DelayBounds):
		return "over " + bound(bucket-1)
	default:
		return bound(bucket-1) + " to " + bound(bucket)
	}
}

func (s session) nextSteps(o client.OutboxStats) (lines []string) {
	step := func(text ...string) { lines = slices.Concat(lines, []string{""}, text) }
	command := func(args ...string) string { return "  " + s.suggest(args...) }
	switch {
	case o.Held > 0:
		step("Nothing is delivered, because a restore holds "+count(o.Held, "record", "records")+".",
			"Set spec.streaming.storage.restore.undelivered to Send or Drop. Without",
			"Kubernetes, stop the meter and run dedup restore with --undelivered.")
	case o.Paused:
		step("Delivery is paused, because the receiver refuses every record. It resumes",
			"by itself once you have fixed the cause. Read the receiver's responses:",
			command("errors", "--code", "DELIVERY_REFUSED"),
			"If the waiting records themselves are bad, move them to the error output:",
			command("dismiss", "--paused"))
	}
	if o.Held == 0 && o.Failing.Key != "" {
		step("A delivery of "+count(o.Failing.Records, "record", "records")+" is failing, and the meter's log says why.",
			"If the receiver works but will never take this one, set it aside:",
			command("dismiss", "--delivery", o.Failing.Key))
	}
	if o.Refused > 0 {
		step("The receiver refused "+count(o.Refused, "record", "records")+". Read why, fix the cause, and replay:",
			command("errors", "--code", "DELIVERY_REFUSED"),
			command("replay", "--code", "DELIVERY_REFUSED"))
	}
	if o.Unknown > 0 {
		step("Look for "+count(o.Unknown, "record", "records")+" of unknown outcome in your billing system. Then",
			"dismiss what it has, and replay what it lacks. To list them:",
			command("errors", "--code", "DELIVERY_UNKNOWN"))
	}
	return lines
}
