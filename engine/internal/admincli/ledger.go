package admincli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/ledger"
	"metering.dev/dedup/engine/internal/tokenset"
	"metering.dev/dedup/engine/internal/warning"
)

const ledgerHelp = `Show a running meter's ledger: for each day, group and verdict, the number of
records and the exact totals of the summed fields. The manifest must have
spec.ledger, and the command needs a read token or an admin token.

A DAY is a date such as 2026-05-18, in the ledger's time zone. Without --from, --to
or --month, all the days are shown.

A table ends with each verdict's total, which includes the rows that --limit leaves
out. JSON and CSV are the whole response of "GET /v1/ledger". If that is cut off, the
command fails, so check its exit code before you use the file.`

func ledgerCommand(connect Connect) *cobra.Command {
	var (
		days   client.Days
		month  string
		format outputFormat
		limit  uint64
	)
	cmd := &cobra.Command{
		Use:   "ledger",
		Short: "Show the counts and totals for each day, group and verdict",
		Long:  ledgerHelp,
		Example: `  dedup ledger --month 2026-05
  dedup ledger --from 2026-05-18 --to 2026-05-24 -o csv > week.csv
  dedup ledger | jq '.rows[] | select(.verdict == "CONFLICT")'`,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			switch {
			case len(args) > 0:
				return errors.New("ledger takes no arguments: select days with --from and --to, or --month")
			case cmd.Flags().Changed("limit") && format != tableFormat && format != "":
				return errors.New("--limit is only for a table")
			case month != "" && days != client.Days{}:
				return errors.New("--month cannot be combined with --from or --to")
			case month != "":
				days, err = daysOfMonth(month)
			default:
				_, err = ledger.ParseQuery(days.From, days.To)
			}
			return err
		},
		RunE: run(connect, tokenset.Read, &format, func(s session) error {
			if s.out.isTable {
				return ignoreClosedPipe(s.tabulateLedger(days, limit))
			}
			return ignoreClosedPipe(s.exportLedger(days, format == csvFormat))
		}),
	}
	setting := func(to *string) func(string) error {
		return func(value string) error {
			*to = value
			return nil
		}
	}
	addSelector(cmd, "from", "the first `DAY`", setting(&days.From))
	addSelector(cmd, "to", "the last `DAY`", setting(&days.To))
	addSelector(cmd, "month", "all the days of this `MONTH`, such as 2026-05", setting(&month))
	addOutputFlag(cmd, &format, csvFormat)
	cmd.Flags().Uint64Var(&limit, "limit", tableLimit, "list at most `N` rows in a table, or all if it is 0")
	return cmd
}

func daysOfMonth(month string) (client.Days, error) {
	first, err := time.Parse("2006-01", month)
	if err != nil {
		return client.Days{}, fmt.Errorf("%.32q is not a month: write one such as 2026-05", month)
	}
	return client.Days{From: first.Format(time.DateOnly), To: first.AddDate(0, 1, -1).Format(time.DateOnly)}, nil
}

func (s session) exportLedger(days client.Days, isCSV bool) error {
	if !isCSV {
		return s.meter.Client.ExportLedger(s.cmd.Context(), days, client.LedgerJSON, func(body io.Reader) error { return s.out.copy(body, escapeInJSON) })
	}
	return s.meter.Client.ExportLedger(s.cmd.Context(), days, client.LedgerCSV, func(body io.Reader) error {
		if s.out.isTerminal {
			return s.out.copy(body, func(r rune) string { return warning.Escape(string(r)) })
		}
		// CSV has no escapes, so any would change a group's name.
		_, err := io.Copy(s.out.stdout, body)
		return err
	})
}
