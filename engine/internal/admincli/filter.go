package admincli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/window"
)

const filterHelp = `An entry must match all the filters that are given. A TIME is in ISO 8601, and in
UTC unless it has an offset. It can also be a duration before now, such as 2h or 7d.`

func addFilterFlags(cmd *cobra.Command, f *client.Filter) {
	addSelector(cmd, "code", "only entries with this `CODE`, such as DELIVERY_REFUSED", func(value string) error {
		f.Code = strings.ToUpper(value)
		return nil
	})
	addSelector(cmd, "since", "only entries from this `TIME` on", func(value string) (err error) {
		f.Since, err = parseTime(value)
		return err
	})
	addSelector(cmd, "until", "only entries before this `TIME`", func(value string) (err error) {
		f.Until, err = parseTime(value)
		return err
	})
	addSelector(cmd, "contains", "only records that hold this `TEXT`, exactly as they were sent", func(value string) error {
		f.Contains = value
		return nil
	})
	addSelector(cmd, "id", "only the entry with this `NUMBER`", func(value string) (err error) {
		f.ID, err = strconv.ParseInt(value, 10, 64)
		if err != nil || f.ID < 1 {
			return errors.New("write one entry's number; to find a record by its own ID, use --contains")
		}
		return nil
	})
}

// addSelector adds a flag that must have one value, and not an empty one. Otherwise an unset
// shell variable or a second value would silently change which entries are replayed or dismissed.
func addSelector(cmd *cobra.Command, name, usage string, set func(value string) error) {
	var given string
	cmd.Flags().Func(name, usage, func(value string) error {
		switch {
		case value == "":
			return errors.New("it must not be empty")
		case given != "" && given != value: // Shell completion parses each flag twice.
			return errors.New("it can have only one value")
		default:
			given = value
			return set(value)
		}
	})
}

func parseTime(text string) (time.Time, error) {
	if ago, err := window.ParseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	format, err := window.NewFormat(window.ISO8601, time.UTC, "")
	if err != nil {
		return time.Time{}, err
	}
	// The zero time would mean no filter.
	if at, err := format.Parse([]byte(text)); err == nil && !at.IsZero() {
		return at, nil
	}
	return time.Time{}, errors.New("write a time such as 2026-05-18T09:00:00Z, or a duration such as 90m, 2h or 7d")
}

// checkFilter is the check of the command line that all commands with filters share.
func checkFilter(cmd *cobra.Command, args []string, f client.Filter) error {
	if len(args) > 0 {
		return errors.New(cmd.Name() + " takes no arguments: select entries with flags such as --id or --contains")
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return errors.New("--since is not before --until, so nothing can match")
	}
	return nil
}

func errNoFilter(cmd *cobra.Command) error {
	example, _, _ := strings.Cut(cmd.Example, "\n")
	return errors.New("select the entries with --code, --since, --until, --contains or --id.\nFor example:\n" + example)
}
