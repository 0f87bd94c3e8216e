package admincli

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/tokenset"
)

// tableLimit is the default of --limit for a table. JSON has none, so that an export is complete.
const tableLimit = 100

// refusalPreamble would take all the room that a narrow table has for the receiver's own words.
var refusalPreamble = regexp.MustCompile(`^the receiver (answered|responded with) `)

const errorsHelp = `List a running meter's error output, oldest first: the records that it rejected or
could not deliver. Entries that have been replayed or dismissed are not listed.
It needs a read token or an admin token.

A Kafka meter lists only undelivered records and conflicts, oldest first within
each partition. Its duplicates and invalid records are on its error topic. To find
the entries of one event by its key, use "dedup explain".

` + filterHelp + `

A table cuts long records and messages to fit. With --id, it shows the first 4,096
bytes of each. JSON has one whole entry on each line. If --limit leaves entries
out, the command says so on standard error.`

func errorsCommand(connect Connect) *cobra.Command {
	var (
		filter client.Filter
		format outputFormat
		limit  uint64
	)
	cmd := &cobra.Command{
		Use:   "errors",
		Short: "List the records that a meter rejected or could not deliver",
		Long:  errorsHelp,
		Example: `  dedup errors --since 2h
  dedup errors --contains e-1042
  dedup errors --code DELIVERY_REFUSED | jq -r .record`,
		Args: func(cmd *cobra.Command, args []string) error { return checkFilter(cmd, args, filter) },
		RunE: run(connect, tokenset.Read, &format, func(s session) error {
			if s.out.isTable && !s.cmd.Flags().Changed("limit") {
				limit = tableLimit
			}
			return ignoreClosedPipe(s.listErrors(filter, limit))
		}),
	}
	addFilterFlags(cmd, &filter)
	addOutputFlag(cmd, &format)
	cmd.Flags().Uint64Var(&limit, "limit", 0, fmt.Sprintf("list at most `N` entries, or all if it is 0; without it, a table has %d and JSON all", tableLimit))
	return cmd
}

func (s session) listErrors(filter client.Filter, limit uint64) error {
	switch {
	case !s.out.isTable:
		more, err := s.eachEntry(filter, limit, func(e client.Entry) error { return s.out.json(jsontext.Value(e.Raw)) })
		s.noteLimit(more, limit)
		return err
	case filter.ID != 0:
		return s.describeEntry(filter)
	default:
		return s.tabulateEntries(filter, limit)
	}
}

// eachEntry visits up to limit entries, and reports whether there is another.
func (s session) eachEntry(filter client.Filter, limit uint64, visit func(client.Entry) error) (more bool, err error) {
	var visited uint64
	for entry, err := range s.meter.Client.Errors(s.cmd.Context(), filter) {
		if err != nil {
			return false, err
		}
		if limit > 0 && visited == limit {
			return true, nil
		}
		if err := visit(entry); err != nil {
			return false, err
		}
		visited++
	}
	if visited == 0 && s.out.isTable {
		s.out.note("No entries match.")
	}
	return false, nil
}

func (s session) noteLimit(more bool, limit uint64) {
	if more {
		s.out.note(fmt.Sprintf("More entries match than these %d. Add filters, or --limit 0 for all.", limit))
	}
}

func (s session) tabulateEntries(filter client.Filter, limit uint64) error {
	t := newEntryTable()
	more, err := s.eachEntry(filter, limit, func(e client.Entry) error {
		t.add(entryCells(e)...)
		return nil
	})
	if err != nil || len(t.rows) == 1 {
		return err
	}
	if err := s.printEntries(t); err != nil {
		return err
	}
	s.noteLimit(more, limit)
	return nil
}

func newEntryTable() (t table) {
	t.add("ID", "AGE", "CODE", "RECORD", "MESSAGE")
	return t
}

func entryCells(e client.Entry) []string {
	return []string{strconv.FormatInt(e.ID, 10), age(e.Time), e.Code, recordOf(e), refusalPreamble.ReplaceAllString(e.Message, "")}
}

func (s session) printEntries(t table) error {
	lines, wasCut := t.fit(s.out.width)
	if err := s.out.lines(lines...); err != nil {
		return err
	}
	if wasCut {
		s.out.note("To see more of an entry: " + s.suggest("errors", "--id", t.rows[1][0]))
	}
	return nil
}

func (s session) describeEntry(filter client.Filter) error {
	_, err := s.eachEntry(filter, 0, func(e client.Entry) error {
		var lines []string
		for _, field := range [][2]string{
			{"ID:", strconv.FormatInt(e.ID, 10)},
			{"Time:", timestamp(e.Time)},
			{"Code:", e.Code},
			{"Message:", e.Message},
			{"First seen:", timestamp(e.FirstSeen)},
			{"Delivery:", e.Delivery},
			{"Token:", e.Token},
			{"Header:", e.Header},
			{"Metadata:", string(e.Metadata)},
			{"Record:", recordOf(e)},
		} {
			if field[1] != "" {
				lines = append(lines, fmt.Sprintf("%-12s %s", field[0], printable(field[1])))
			}
		}
		return s.out.lines(lines...)
	})
	return err
}

func recordOf(e client.Entry) string { return cmp.Or(e.Record, string(e.RecordBase64)) }

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
