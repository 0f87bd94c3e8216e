package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/record"
)

type restoreFlags struct {
	state, undelivered string
	replace            bool
}

func restoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore --state DIR [--undelivered send|drop] [SNAPSHOT]",
		Short: "Put a snapshot in place as a meter's state",
		Long: `Verify a snapshot, plain or gzip, and make it the state in DIR. The meter must be stopped.

Records that were waiting for delivery when the snapshot was taken may have been
delivered since. They are held, and with them all delivery, until you choose with
--undelivered, now or in a later call that names no snapshot.`,
		Example: `  dedup restore --state ./state backup.db
  dedup restore --state ./state --undelivered drop`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case f.state == "":
				return usageError{errors.New("name the folder for the state with --state")}
			case !slices.Contains([]string{"hold", "send", "drop"}, f.undelivered):
				return usageError{fmt.Errorf("--undelivered is %q: write hold, send or drop", f.undelivered)}
			case len(args) == 0 && f.undelivered == "hold":
				return usageError{errors.New("name a snapshot, or choose for the held records with --undelivered")}
			case len(args) > 0:
				if err := f.restore(cmd, args[0]); err != nil {
					return err
				}
			}
			return f.resolve(cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.state, "state", "", "the `DIR` that holds the state (required)")
	flags.StringVar(&f.undelivered, "undelivered", "hold", "the `FATE` of the snapshot's undelivered records: hold, send or drop")
	flags.BoolVar(&f.replace, "replace", false, "replace the state that is there, and keep it under another name")
	return cmd
}

func (f restoreFlags) restore(cmd *cobra.Command, path string) error {
	in := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	in, err := record.Decompress(in)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	report, kept, err := engine.Restore(f.state, in, f.replace)
	if errors.Is(err, engine.ErrStateExists) {
		return usageError{fmt.Errorf("%w: add --replace, which keeps it under another name", err)}
	}
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "Restored %d keys of stateEpoch %d. Records accepted since the snapshot are not remembered.\n", report.Keys, report.Epoch)
	if kept != "" {
		fmt.Fprintf(out, "The state that was there is now %s.\n", kept)
		if old, err := engine.Inspect(kept); err != nil {
			fmt.Fprintf(out, "It may hold accepted records that were never delivered, and cannot be read: %v\n", err)
		} else if old.Outbox.Records > 0 {
			fmt.Fprintf(out, "It holds %d accepted records that were NOT DELIVERED. To bill them, restore it to another folder and serve that.\n", old.Outbox.Records)
		}
	}
	if report.Outbox.Records > 0 && f.undelivered == "hold" {
		fmt.Fprintf(out, "%d undelivered records are held, and nothing is delivered until you run this again with --undelivered send or drop, and no snapshot.\n",
			report.Outbox.Records)
	}
	return nil
}

func (f restoreFlags) resolve(out io.Writer) error {
	if f.undelivered == "hold" {
		return nil
	}
	held, err := engine.ResolveHeld(f.state, f.undelivered == "send")
	if err == nil {
		fmt.Fprintf(out, "%d held records %s.\n", held, map[string]string{"send": "will be sent", "drop": "were dropped"}[f.undelivered])
	}
	return err
}
