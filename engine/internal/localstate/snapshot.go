package localstate

import (
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"metering.dev/dedup/engine/store"
)

// snapshotTimeMember is added to a snapshot's counters. It is not a field of [counters], so
// that it is dropped as soon as a meter changes the file.
const snapshotTimeMember = "snapshotTime"

// withSnapshotTime leaves the other members as they are, whichever version wrote them.
func withSnapshotTime(metadata []byte, at time.Time) (_ []byte, err error) {
	members := map[string]jsontext.Value{}
	if len(metadata) > 0 {
		if err := json.Unmarshal(metadata, &members); err != nil {
			return nil, err
		}
	}
	members[snapshotTimeMember], err = json.Marshal(at.UTC().Truncate(time.Second))
	if err != nil {
		return nil, err
	}
	return json.Marshal(members, json.Deterministic(true))
}

// snapshotTimeOf returns zero if the metadata has no time.
func snapshotTimeOf(metadata []byte) (at time.Time) {
	var members map[string]jsontext.Value
	if json.Unmarshal(metadata, &members) != nil || json.Unmarshal(members[snapshotTimeMember], &at) != nil {
		return time.Time{}
	}
	return at
}

// Snapshot writes a consistent copy of the state to the writer that start returns.
func (d *Durable) Snapshot(start func(size int64) io.Writer) error {
	return d.SnapshotAt(d.options.Now(), start)
}

// SnapshotAt is [Durable.Snapshot] with a time from before the call. The copy has every key accepted up to then.
func (d *Durable) SnapshotAt(at time.Time, start func(size int64) io.Writer) error {
	return d.store.SnapshotWithNote(start, func(metadata []byte) ([]byte, error) { return withSnapshotTime(metadata, at) })
}

// RestoreStats describe the restore that a state comes from.
type RestoreStats struct {
	// Time is when the snapshot was restored.
	Time time.Time `json:"time"`
	// SnapshotTime is when it was taken, and is zero if it did not record that.
	SnapshotTime time.Time `json:"snapshotTime,omitzero"`
}

// BackupProgress is what a state remembers of its backups.
type BackupProgress struct {
	// Lineage is a random ID that a state gets at its first backup, and passes on to those restored from it.
	Lineage string `json:"lineage,omitzero"`
	// Writer is a random ID that is not passed on.
	Writer string `json:"writer,omitzero"`
	// HasUploaded is set once the writer has uploaded a snapshot to any folder.
	HasUploaded bool `json:"hasUploaded,omitzero"`
	// Folder is a hash of the folder that the times concern.
	Folder string `json:"folder,omitzero"`
	// Started is set during an upload, and so also after a crash during one.
	Started time.Time `json:"started,omitzero"`
	// Succeeded is the time of the last snapshot that was uploaded.
	Succeeded time.Time `json:"succeeded,omitzero"`
}

// BackupSource is the part of a [Durable] that its backups need.
type BackupSource interface {
	Stats() (Stats, error)
	SnapshotAt(at time.Time, start func(size int64) io.Writer) error
	BackupProgress() (BackupProgress, error)
	SetBackupProgress(progress BackupProgress) error
}

// BackupProgress returns what was last set. After a restore, only the lineage is left.
func (d *Durable) BackupProgress() (progress BackupProgress, err error) {
	err = d.store.View(func(tx *store.Tx) { progress = readCounters(tx).Backup })
	return progress, err
}

// SetBackupProgress works on a full disk too.
func (d *Durable) SetBackupProgress(progress BackupProgress) error {
	return d.store.Release(func(tx *store.Tx) {
		c := readCounters(tx)
		c.Backup = progress
		c.write(tx)
	})
}
