package admincli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"metering.dev/dedup/api/exitcode"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/internal/tokenset"
)

var replayHelp = `Have a running meter process entries of its error output again. A replayed entry
leaves the error output, so repeating the command bills nothing twice. It needs
an admin token, a meter with an output, and at least one filter.

  - Refused records (DELIVERY_REFUSED) go back into the outbox.
  - Invalid records are checked against the current rule. Each is then accepted,
    found to be a duplicate, or skipped because it is still invalid.
  - DELIVERY_UNKNOWN entries are replayed only if --code or --id selects them.
    The whole delivery is sent again, with its original idempotency key and body.
    Check your billing system first, because it may have the records already.
    With --new-keys, only the selected records are sent, as if for the first time.
  - A CONFLICT is replayed only if --id selects it. Its record is then accepted,
    and billed as well as the first one with that key.
  - Duplicates cannot be replayed.
  - Entries that may have been billed since are skipped unless you add --force,
    such as those that came with a restored snapshot, or whose key was forgotten
    and accepted again.
  - A replay fills at most half of the outbox. Repeat it later for the rest.

` + filterHelp + resolveHelp

var dismissHelp = `Remove entries from a running meter's error output, for good. Their records are not
delivered, and their keys stay stored. It needs an admin token, and at least one
filter.

Two flags take the place of a filter, and clear the outbox of records that would
wait for ever. Those records are not lost: they move to the error output.

  - --delivery moves one delivery that keeps failing, as DELIVERY_UNKNOWN.
    "dedup stats" shows its key.
  - --paused moves all the records that wait while delivery is paused, as
    DELIVERY_REFUSED. That ends the pause.

` + filterHelp + resolveHelp

var resolveHelp = fmt.Sprintf(`

If a response is lost, the request is retried safely. The counts then cover only
the last attempt, and the command says so.

Exit codes:
  0  No entry was skipped, even if none matched.
  %d  The meter could not be reached, or the request failed.
  %d  The command line is wrong, or does not fit the meter.
  %d  Some entries were skipped, or would be in a dry run. They stay in the error
     output, and the first 100 are listed with the reasons.`, exitcode.Failed, exitcode.Refused, exitcode.InvalidRecords)

const dryRunUsage = "report what would happen, and change nothing"

func replayCommand(connect Connect) *cobra.Command {
	var (
		filter  client.Filter
		format  outputFormat
		options client.ReplayOptions
	)
	cmd := &cobra.Command{
		Use:   "replay FILTER...",
		Short: "Process undelivered or invalid records again",
		Long:  replayHelp,
		Example: `  dedup replay --code DELIVERY_REFUSED --dry-run
  dedup replay --code DELIVERY_REFUSED --since 2h
  dedup replay --id 42`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && filter == (client.Filter{}) {
				return errNoFilter(cmd)
			}
			return checkFilter(cmd, args, filter)
		},
		RunE: run(connect, tokenset.Admin, &format, func(s session) error {
			r, err := s.meter.Client.Replay(s.cmd.Context(), filter, options)
			if err != nil {
				return err
			}
			return s.report(r, fmt.Sprintf("matched %d, replayed %d, duplicates %d, skipped %d", r.Matched, r.Replayed, r.Duplicates, r.Skipped))
		}),
	}
	addFilterFlags(cmd, &filter)
	addOutputFlag(cmd, &format)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, dryRunUsage)
	cmd.Flags().BoolVar(&options.Force, "force", false, "include entries that may have been billed since")
	cmd.Flags().BoolVar(&options.NewKeys, "new-keys", false, "send DELIVERY_UNKNOWN records under new idempotency keys; only if they were not billed")
	return cmd
}

func dismissCommand(connect Connect) *cobra.Command {
	var (
		filter   client.Filter
		format   outputFormat
		options  client.DismissOptions
		delivery string
		paused   bool
	)
	cmd := &cobra.Command{
		Use:   "dismiss FILTER... | --delivery KEY | --paused",
		Short: "Remove entries from the error output, or stuck records from the outbox",
		Long:  dismissHelp,
		Example: `  dedup dismiss --code DELIVERY_REFUSED --contains test-customer --dry-run
  dedup dismiss --id 42
  dedup dismiss --delivery JPCUAUWTTRTRDUQ5NWMCDGWCG4`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch hasFilter := filter != (client.Filter{}); {
			case hasFilter && delivery != "":
				return errors.New("--delivery selects a whole delivery, so it cannot be combined with a filter")
			case paused && (hasFilter || delivery != ""):
				return errors.New("--paused selects all the waiting records, so it cannot be combined with a filter or --delivery")
			case !hasFilter && !paused && delivery == "" && len(args) == 0:
				return errNoFilter(cmd)
			default:
				return checkFilter(cmd, args, filter)
			}
		},
		RunE: run(connect, tokenset.Admin, &format, func(s session) error {
			switch {
			case delivery != "":
				r, err := s.meter.Client.DismissDelivery(s.cmd.Context(), delivery, options)
				return s.reportMove(r, err, "DELIVERY_UNKNOWN")
			case paused:
				r, err := s.meter.Client.DismissPaused(s.cmd.Context(), options)
				return s.reportMove(r, err, "DELIVERY_REFUSED")
			}
			r, err := s.meter.Client.Dismiss(s.cmd.Context(), filter, options)
			if err != nil {
				return err
			}
			return s.report(r, fmt.Sprintf("matched %d, dismissed %d, skipped %d", r.Matched, r.Dismissed, r.Skipped))
		}),
	}
	addFilterFlags(cmd, &filter)
	addOutputFlag(cmd, &format)
	addSelector(cmd, "delivery", "take the delivery with this idempotency `KEY` out of the outbox", func(value string) error {
		delivery = value
		return nil
	})
	cmd.Flags().BoolVar(&paused, "paused", false, "take the records that wait while delivery is paused out of the outbox")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, dryRunUsage)
	return cmd
}

func (s session) reportMove(r client.Resolution, err error, code string) error {
	if err != nil {
		return err
	}
	return s.report(r, "moved "+count(r.Moved, "record", "records")+" to the error output as "+code)
}

func (s session) report(r client.Resolution, summary string) error {
	if err := s.printResolution(r, summary); err != nil {
		return err
	}
	if r.Retried {
		s.out.note("The request was retried, so these counts leave out what an earlier attempt may have done.")
	}
	switch entries := count(r.Skipped, "entry", "entries"); {
	case r.Skipped == 0:
		return nil
	case r.DryRun:
		return cli.ExitError{Code: exitcode.InvalidRecords, Err: errors.New("would skip " + entries)}
	default:
		return cli.ExitError{Code: exitcode.InvalidRecords, Err: errors.New("skipped " + entries + ", which the error output keeps")}
	}
}

func (s session) printResolution(r client.Resolution, summary string) error {
	if !s.out.isTable {
		value, err := json.Marshal(r)
		if err != nil {
			return err
		}
		return s.out.json(value)
	}
	if r.DryRun {
		summary += " (dry run: nothing was changed)"
	}
	lines := []string{summary}
	for _, group := range groupByReason(r.SkippedEntries) {
		// No other command shows a reason, so it may take a few lines.
		lines = append(lines, "", cut(printable(group.Code+": "+group.Reason), 3*s.out.width), "  skipped IDs: "+strings.Join(group.ids, " "))
	}
	if unlisted := r.Skipped - int64(len(r.SkippedEntries)); unlisted > 0 {
		lines = append(lines, "", fmt.Sprintf("Not listed: %d more.", unlisted))
	}
	return s.out.lines(lines...)
}

// skippedGroup is the entries that have the code and reason of the first one.
type skippedGroup struct {
	client.SkippedEntry
	ids []string
}

func groupByReason(entries []client.SkippedEntry) (groups []skippedGroup) {
	for _, e := range entries {
		i := slices.IndexFunc(groups, func(g skippedGroup) bool { return g.Code == e.Code && g.Reason == e.Reason })
		if i < 0 {
			i, groups = len(groups), append(groups, skippedGroup{SkippedEntry: e})
		}
		groups[i].ids = append(groups[i].ids, strconv.FormatInt(e.ID, 10))
	}
	return groups
}
