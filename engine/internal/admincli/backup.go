package admincli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/internal/tokenset"
)

const backupHelp = `Download a snapshot of a running HTTP meter's state, verify every page and checksum,
and only then save it as FILE. After a failure, a file that had this name is
unchanged. The meter keeps serving. It needs an admin token.

A snapshot holds undelivered and rejected records, so only you can read the file.
JSON is the report of "dedup inspect". A Kafka meter has no snapshot, because its
state is in Kafka. For regular backups to a bucket, set streaming.storage.backup.`

func backupCommand(connect Connect) *cobra.Command {
	var (
		format outputFormat
		path   string
	)
	cmd := &cobra.Command{
		Use:     "backup FILE",
		Short:   "Save a verified snapshot of a meter's state",
		Long:    backupHelp,
		Example: "  dedup backup backup.db",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" || args[0] == "-" || bucketurl.Is(args[0]) {
				return errors.New("name one local file for the snapshot, such as backup.db")
			}
			path = args[0]
			// The rename would replace a link or a device, instead of writing to it.
			if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a regular file: name one, such as backup.db", path)
			}
			return nil
		},
		RunE: run(connect, tokenset.Admin, &format, func(s session) error {
			report, err := s.saveSnapshot(path)
			if err != nil {
				return err
			}
			if s.out.isTable {
				saved := fmt.Sprintf("Saved and verified %s: %s, %s waiting for delivery", path, count(report.Keys, "key", "keys"), count(report.Outbox.Records, "record", "records"))
				if !report.SnapshotTime.IsZero() {
					saved += ", as of " + timestamp(report.SnapshotTime)
				}
				return s.out.lines(saved + ".")
			}
			value, err := json.Marshal(report)
			if err != nil {
				return err
			}
			return s.out.json(value)
		}),
	}
	addOutputFlag(cmd, &format)
	addTimeoutFlag(cmd, longTimeout)
	return cmd
}

func (s session) saveSnapshot(path string) (report engine.Report, _ error) {
	for _, credential := range s.meter.Files {
		if isSameFile(path, credential) {
			return report, cli.Refuse(fmt.Errorf("%s is the token file or the CA file: name another", path))
		}
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".dedup-backup-")
	if err != nil {
		return report, fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(file.Name())
	err = s.meter.Client.Snapshot(s.cmd.Context(), file)
	err = cmp.Or(err, file.Sync(), file.Close())
	if err != nil {
		return report, err
	}
	report, err = engine.Inspect(file.Name())
	if err != nil {
		return report, fmt.Errorf("the snapshot cannot be verified, so it was not saved: %w", err)
	}
	return report, durable.Rename(file.Name(), path)
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
