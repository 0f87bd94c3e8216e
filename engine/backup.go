package engine

import (
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"metering.dev/dedup/engine/store"
)

// Snapshot writes a consistent copy of a streaming meter's state, without its free space, to
// the writer that start returns when told the copy's size. The meter goes on working meanwhile.
func (m *Meter) Snapshot(start func(size int64) io.Writer) error { return m.store.Snapshot(start) }

// Report is what a state file holds.
type Report struct {
	// Epoch, Identity and EventTime are those of the rule that last used the file.
	Epoch     int    `json:"epoch"`
	Identity  string `json:"identity"`
	EventTime string `json:"eventTime"`
	Stats
}

// Inspect verifies all of a snapshot, or of a state file or folder that is not in
// use, and changes nothing.
func Inspect(path string) (report Report, err error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, stateFile)
	}
	var l label
	err = store.Inspect(path, func(stored []byte, tx *store.Tx) {
		if report.Stats = readStats(tx); stored != nil {
			if err := json.Unmarshal(stored, &l); err != nil {
				tx.Fail(err)
			}
		}
	})
	report.Epoch, report.Identity, report.EventTime = l.Epoch, l.Identity, l.EventTime
	report.Storage.VolumeBytes, report.Storage.VolumeFreeBytes = volumeSpace(path)
	return report, err
}
