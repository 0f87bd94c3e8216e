package admincli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/tokenset"
	"metering.dev/dedup/engine/record"
)

const explainHelp = `Say what a running meter knows about one event: whether and when it was accepted,
whether it is waiting, refused or settled, and which error entries have its key.
It changes nothing, and needs a read token or an admin token.

Name the event by the fields of its key, which are the rule's match fields. Under
event time, give its timestamp too. A rule that compares all fields needs the whole
record. To tell a conflict from the first arrival, add the rule's conflict fields.
There are three ways to write it:

  - FIELD=VALUE for each field, such as id=e-1042 or data.id=7. A value such as 7 or
    true is looked for both as text and as a JSON value.
  - A JSON object, as one argument.
  - "-", to read one record from standard input. Add --csv for a header and a row.

The exit code is 0 whatever the outcome is.`

func explainCommand(connect Connect) *cobra.Command {
	var (
		format outputFormat
		isCSV  bool
		// bodies are the records to try in turn. There are none for standard input.
		bodies [][]byte
	)
	cmd := &cobra.Command{
		Use:   "explain FIELD=VALUE... | JSON | -",
		Short: "Say what has become of one event",
		Long:  explainHelp,
		Example: `  dedup explain source=eu id=e-1042
  dedup explain '{"source":"eu","id":"e-1042"}'
  head -n 2 usage.csv | dedup explain --csv -`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			switch {
			case len(args) == 0:
				return errors.New("name the event by the fields of its key, as in id=e-1042")
			case len(args) == 1 && args[0] == "-":
			case isCSV:
				return errors.New(`--csv reads standard input, so write "-" as the only argument`)
			case len(args) == 1 && strings.HasPrefix(strings.TrimSpace(args[0]), "{"):
				bodies = [][]byte{[]byte(args[0])}
			default:
				bodies, err = recordsFromFields(args)
			}
			return err
		},
		RunE: run(connect, tokenset.Read, &format, func(s session) error {
			batch := client.Batch{}
			if isCSV {
				batch.ContentType = "text/csv"
			}
			if bodies != nil {
				return s.explain(batch, bodies)
			}
			body, err := io.ReadAll(io.LimitReader(s.cmd.InOrStdin(), record.MaxSize+1))
			switch {
			case err != nil:
				return err
			case len(body) > record.MaxSize:
				return fmt.Errorf("standard input has more than %d MiB: give one record", record.MaxSize>>20)
			default:
				return s.explain(batch, [][]byte{body})
			}
		}),
	}
	addOutputFlag(cmd, &format)
	cmd.Flags().BoolVar(&isCSV, "csv", false, "read standard input as CSV")
	return cmd
}

// find returns the explanation of the first of the bodies that the meter knows, or else of the last. It warns if another is a different event.
func (s session) find(batch client.Batch, bodies [][]byte) (found client.Explanation, _ error) {
	const notSeen = "NOT_SEEN"
	var foundBody []byte
	for i, body := range bodies {
		batch.Body = body
		switch x, err := s.meter.Client.Explain(s.cmd.Context(), batch); {
		case err != nil:
			return found, err
		case i == 0 || found.Outcome == notSeen:
			found, foundBody = x, body
		// A body that differs only outside the key gives the same event.
		case x.Outcome != notSeen && (x.Outcome != found.Outcome || !x.FirstSeen.Equal(found.FirstSeen)):
			s.out.note(fmt.Sprintf("Warning: this explains %s, but %s has another explanation. Write the one that you mean as JSON.", foundBody, body))
			return found, nil
		}
	}
	return found, nil
}

func (s session) explain(batch client.Batch, bodies [][]byte) error {
	x, err := s.find(batch, bodies)
	if err != nil {
		return err
	}
	if !s.out.isTable {
		return s.out.json(jsontext.Value(x.Raw))
	}
	lines := wrap(x.Outcome+": "+x.Summary, min(s.out.width, proseWidth))
	if !x.Expires.IsZero() && x.Seen {
		lines = append(lines, "", "Its key is remembered until "+timestamp(x.Expires)+".")
	}
	for _, note := range x.Notes {
		lines = append(append(lines, ""), wrap("Note: "+note, min(s.out.width, proseWidth))...)
	}
	if len(x.Entries) == 0 {
		return s.out.lines(lines...)
	}
	if err := s.out.lines(append(lines, "")...); err != nil {
		return err
	}
	t := newEntryTable()
	for _, e := range x.Entries {
		t.add(entryCells(e)...)
	}
	return s.printEntries(t)
}

// proseWidth is that of a paragraph that is easy to read.
const proseWidth = 80

// wrap breaks the meter's own sentences between words.
func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
