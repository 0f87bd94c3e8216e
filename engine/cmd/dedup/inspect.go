package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"metering.dev/dedup/engine"
)

const inspectHelp = `Verify every page and checksum of a snapshot, or of state that is not in use, and
print its rule, counts and sizes as JSON. For a Kafka meter's directory, the rule,
keys and sizes of each partition are listed under "partitions". Nothing is
changed. The exit code is 1 if the file is damaged.

"snapshotTime" is when a snapshot was taken. It has the keys accepted up to then.`

const noSnapshotTime = "The file does not record when it was taken: it is a meter's own state file, or an earlier version's snapshot."

func inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "inspect FILE|DIR",
		Short:   "Verify a state file or snapshot, and summarise its contents",
		Long:    inspectHelp,
		Example: "  dedup inspect backup.db\n  dedup inspect ./state",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := inspect(args[0])
			if err != nil {
				return err
			}
			return json.MarshalEncode(jsontext.NewEncoder(cmd.OutOrStdout(), jsontext.WithIndent("  ")), report)
		},
	}
}

// inspection is the output of inspect. A meter that has moved from HTTP to Kafka has
// both a Report and Partitions.
type inspection struct {
	*engine.Report
	Partitions []partitionReport `json:"partitions,omitzero"`
	Note       string            `json:"note,omitzero"`
}

// partitionReport leaves out what only an HTTP meter stores, such as the counts of verdicts.
type partitionReport struct {
	Folder    string              `json:"folder"`
	Epoch     int                 `json:"epoch"`
	Identity  string              `json:"identity"`
	EventTime string              `json:"eventTime"`
	Keys      int64               `json:"keys"`
	Storage   engine.StorageStats `json:"storage"`
}

func inspect(path string) (found inspection, err error) {
	found.Partitions, err = inspectPartitions(filepath.Join(path, "kafka"))
	if err != nil {
		return found, err
	}
	report, err := engine.Inspect(path)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		found.Report = &report
		if report.SnapshotTime.IsZero() && !isDir(path) {
			found.Note = noSnapshotTime
		}
		return found, err
	case found.Partitions == nil && isDir(path):
		return found, fmt.Errorf("%s holds no state: name a snapshot, or the directory given to dedup serve as --state", path)
	case found.Partitions == nil:
		return found, err
	}
	return found, nil
}

// inspectPartitions returns nil if there is no such directory, and an empty list if it has no partition.
func inspectPartitions(dir string) ([]partitionReport, error) {
	if !isDir(dir) {
		return nil, nil
	}
	files, err := fs.Glob(os.DirFS(dir), "*/state.db")
	if err != nil {
		return nil, err
	}
	partitions := []partitionReport{}
	for _, file := range files {
		folder := filepath.Join(dir, filepath.Dir(file))
		r, err := engine.Inspect(folder)
		if err != nil {
			return nil, err
		}
		partitions = append(partitions, partitionReport{folder, r.Epoch, r.Identity, r.EventTime, r.Keys, r.Storage})
	}
	return partitions, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
