package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/backup"
	"metering.dev/dedup/engine/internal/bucket"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
	"metering.dev/dedup/engine/record"
)

type restoreFlags struct {
	state, undelivered, manifest, previous string
	replace                                bool
}

const restoreHelp = `Verify a snapshot, plain or gzip, and make it the state in DIR. The meter must be
stopped. SNAPSHOT is a file, the URL of a snapshot in a bucket, or the URL of a
backup folder for its latest snapshot.

With --replace, existing state is kept as DIR/state.db.replaced-TIME. If that
state holds undelivered records, the command says so: restore that file to
another directory with --undelivered send, and serve it until its outbox is
empty. Serve it without the manifest's storage.backup, or it would take the
backup folder over. The old error output is in that file too, including
DELIVERY_REFUSED and DELIVERY_UNKNOWN entries.

The snapshot's own error entries may have been replayed since it was taken, so
"dedup replay" skips them unless you add --force.

Keys accepted after the snapshot are not in it. The command prints its time. Load
the records that have been billed since with "dedup send --remember". Load none
that has not been billed.

Undelivered records:
Records that were waiting for delivery when the snapshot was taken may have been
delivered since. They are held until you choose with --undelivered, either now or
in a later call that names no snapshot. Until then the meter deduplicates but
delivers nothing, to keep the order. Choose "send" if the receiver drops repeats
by their own IDs, and "drop" if it already has the records. Their keys stay
remembered either way.

Restoring from a manifest:
With -f, the settings come from spec.streaming.storage.restore. This form is meant
to run before every start of the meter, and again after a crash. A restore is
identified by "url", or claimName and "path", and by restoreID. Once done, it
leaves the file DIR/restored-HASH and is never repeated in that directory, even
after another restore. A later change of "undelivered" from Hold applies at the
next start, and only to the records that came with that restore.

Exit codes with a manifest:
  0  The snapshot was restored. Or there was nothing to do, and the snapshot was
     not opened: the manifest has no restore, it was already done in DIR, or
     --previous shows that it was done on an earlier volume. Change restoreID to
     do it again.
  1  The snapshot is missing or damaged. Nothing is replaced.
  2  There is state and "replace" is not true, or the state has accepted records
     that must be delivered first, or the meter would not recognise the snapshot's
     keys, because they are of another stateEpoch or rule. Nothing is replaced.`

func restoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore --state DIR [--undelivered send|drop] [SNAPSHOT | -f MANIFEST]",
		Short: "Restore a meter's state from a snapshot",
		Long:  restoreHelp,
		Example: `  dedup restore --state ./state backup.db
  dedup restore --state ./state s3://backups/api-calls
  dedup restore --state ./state --undelivered drop
  dedup restore --state ./state -f meter.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			limitBatchMemory()
			switch {
			case f.state == "":
				return usageError{errors.New("name the state directory with --state")}
			case f.manifest != "" && len(args) > 0:
				return usageError{errors.New("the manifest names the snapshot: remove either -f or the snapshot's name")}
			case f.manifest != "":
				return f.restoreByManifest(cmd)
			case f.previous != "":
				return usageError{errors.New("--previous has no effect without a manifest: add -f")}
			case !slices.Contains([]string{"hold", "send", "drop"}, f.undelivered):
				return usageError{fmt.Errorf("--undelivered is %q: write hold, send or drop", f.undelivered)}
			case len(args) == 0 && f.undelivered == "hold":
				return usageError{errors.New("name a snapshot, or say what to do with the held records: --undelivered send or drop")}
			case len(args) > 0:
				if err := f.restore(cmd, args[0]); err != nil {
					return err
				}
			}
			return f.resolve(cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.state, "state", "", "`DIR` that holds the state (required)")
	flags.StringVar(&f.undelivered, "undelivered", "hold", "`ACTION` for the snapshot's undelivered records: hold, send or drop")
	flags.BoolVar(&f.replace, "replace", false, "replace existing state, and keep it under another name")
	flags.StringVarP(&f.manifest, "filename", "f", "", "`MANIFEST` to take the restore settings from")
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
		if bucketurl.Is(path) {
			return downloadSnapshot(cmd, path)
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
		fmt.Fprintf(out, "%d undelivered records are held, and nothing is delivered until you run dedup restore again, without a snapshot and with --undelivered send or drop.\n",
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

// downloadSnapshot opens the snapshot that a URL names, or the latest one of a folder.
func downloadSnapshot(cmd *cobra.Command, url string) (io.ReadCloser, error) {
	u, err := bucketurl.ParsePath(url)
	if err != nil {
		return nil, usageError{err}
	}
	// The pool holds nothing that outlasts the command.
	folder := backup.Folder{Store: &bucket.Pool{}, URL: u}
	object, err := folder.Find(cmd.Context())
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Downloading %s.\n", object.URL)
	content, err := folder.Open(cmd.Context(), object)
	if err != nil {
		return nil, err
	}
	return decompress(content)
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
	if report.SnapshotTime.IsZero() {
		fmt.Fprintln(out, noSnapshotTime)
	} else {
		fmt.Fprintf(out, "The snapshot was taken at %s.\n", report.SnapshotTime.Format(time.RFC3339))
	}
	if kept == "" {
		return
	}
	fmt.Fprintf(out, "The state that was there is now %s.\n", kept)
	old, err := engine.Inspect(kept)
	if err != nil {
		fmt.Fprintf(out, "It may hold accepted records that were never delivered, and cannot be read: %v\n", err)
		return
	}
	if old.Outbox.Records > 0 {
		fmt.Fprintf(out, "It holds %d accepted records that were NOT DELIVERED. To bill them, restore it to another directory with --undelivered send, and run dedup serve there without storage.backup.\n", old.Outbox.Records)
	}
	if entries := old.Outbox.Refused + old.Outbox.Unknown; entries > 0 {
		fmt.Fprintf(out, "UNDELIVERED records in its error output: %d. To list them, restore it to another directory, run dedup serve there without storage.backup, and then dedup errors.\n", entries)
	}
}

func describeResolved(out io.Writer, held int64, send bool) {
	fmt.Fprintf(out, "%d held records %s.\n", held, map[bool]string{true: "will be sent", false: "were dropped"}[send])
}
