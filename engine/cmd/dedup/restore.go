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
	state, undelivered, manifest, previous string
	replace                                bool
}

func restoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore --state DIR [--undelivered send|drop] [SNAPSHOT | -f MANIFEST]",
		Short: "Put a snapshot in place as a meter's state",
		Long: `Verify a snapshot, plain or gzip, and make it the state in DIR. The meter must be stopped.

Records that were waiting for delivery when the snapshot was taken may have been
delivered since. They are held, and with them all delivery, until you choose with
--undelivered, now or in a later call that names no snapshot.

With -f, all of this is taken from the manifest's spec.streaming.storage.restore, and
a restore that has been made is not made again.`,
		Example: `  dedup restore --state ./state backup.db
  dedup restore --state ./state --undelivered drop
  dedup restore --state ./state -f meter.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			fitBatch()
			switch {
			case f.state == "":
				return usageError{errors.New("name the folder for the state with --state")}
			case f.manifest != "" && len(args) > 0:
				return usageError{errors.New("the manifest names the snapshot: remove either -f or the snapshot's name")}
			case f.manifest != "":
				return f.restoreByManifest(cmd)
			case f.previous != "":
				return usageError{errors.New("--previous has no effect without a manifest: add -f")}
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
	flags.StringVarP(&f.manifest, "filename", "f", "", "the `MANIFEST` that asks for the restore")
	flags.StringVar(&f.previous, "previous", "", servedUsage)
	cmd.MarkFlagsMutuallyExclusive("filename", "undelivered")
	cmd.MarkFlagsMutuallyExclusive("filename", "replace")
	return cmd
}

func (f restoreFlags) restore(cmd *cobra.Command, path string) error {
	report, kept, err := engine.Restore(f.state, func() (io.ReadCloser, error) {
		if path == "-" {
			return decompress(io.NopCloser(cmd.InOrStdin()))
		}
		return openSnapshot(path)
	}, engine.RestoreOptions{Replace: f.replace})
	if errors.Is(err, engine.ErrStateExists) {
		return usageError{fmt.Errorf("%w: add --replace, which keeps it under another name", err)}
	}
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	describeRestore(out, report, kept)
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
	held, err := engine.ResolveHeld(f.state, "", f.undelivered == "send")
	if err == nil {
		describeResolved(out, held, f.undelivered == "send")
	}
	return err
}

func openSnapshot(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return decompress(file)
}

func decompress(in io.ReadCloser) (io.ReadCloser, error) {
	plain, err := record.Decompress(in)
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{plain, in}, nil
}

func describeRestore(out io.Writer, report engine.Report, kept string) {
	fmt.Fprintf(out, "Restored %d keys of stateEpoch %d. Records accepted since the snapshot are not remembered.\n", report.Keys, report.Epoch)
	if kept == "" {
		return
	}
	fmt.Fprintf(out, "The state that was there is now %s.\n", kept)
	if old, err := engine.Inspect(kept); err != nil {
		fmt.Fprintf(out, "It may hold accepted records that were never delivered, and cannot be read: %v\n", err)
	} else if old.Outbox.Records > 0 {
		fmt.Fprintf(out, "It holds %d accepted records that were NOT DELIVERED. To bill them, restore it to another folder and serve that.\n", old.Outbox.Records)
	}
}

func describeResolved(out io.Writer, held int64, send bool) {
	fmt.Fprintf(out, "%d held records %s.\n", held, map[bool]string{true: "will be sent", false: "were dropped"}[send])
}
