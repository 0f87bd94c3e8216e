package localstate

import (
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"metering.dev/dedup/engine/store"
)

// Report is what a state file holds.
type Report struct {
	// Epoch, Identity and EventTime are those of the rule that last used the file.
	Epoch     int    `json:"epoch"`
	Identity  string `json:"identity"`
	EventTime string `json:"eventTime"`
	// SnapshotTime is when a snapshot was taken. It is zero for a meter's own state file, and
	// for a snapshot that the first release took.
	SnapshotTime time.Time `json:"snapshotTime,omitzero"`
	Stats
}

// Inspect verifies all of a state file, or of the one in a directory.
func Inspect(path string) (report Report, err error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, stateFile)
	}
	var l label
	err = store.Inspect(path, func(stored []byte, tx *store.Tx) {
		report.Stats, report.SnapshotTime = readStats(tx), snapshotTimeOf(tx.Note())
		if stored != nil {
			if err := json.Unmarshal(stored, &l); err != nil {
				tx.Fail(err)
			}
		}
	})
	report.Epoch, report.Identity, report.EventTime = l.Epoch, l.Identity, l.EventTime
	report.PreviousKeysExpire = l.previousKeysExpire()
	report.Storage.VolumeBytes, report.Storage.VolumeFreeBytes = volumeSpace(path)
	return report, err
}
