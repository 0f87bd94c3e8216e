package engine

import (
	"io"

	"metering.dev/dedup/engine/internal/localstate"
)

// Snapshot writes a consistent copy of a streaming meter's state, without its free space. It calls
// start with the copy's size, and writes to the result. The meter goes on working meanwhile.
func (m *Meter) Snapshot(start func(size int64) io.Writer) error { return m.state.Snapshot(start) }

// BackupSource returns a streaming meter's state for the dedup command's backups, and nil for a
// batch. It is not meant for outside use.
func (m *Meter) BackupSource() localstate.BackupSource {
	source, _ := m.state.(localstate.BackupSource)
	return source
}

// Report is what a state file holds: its [Stats], and the epoch and identity of the rule that last used it.
type Report = localstate.Report

// Inspect verifies all of a snapshot, or of a state file or directory that is not in
// use, and changes nothing.
func Inspect(path string) (report Report, err error) { return localstate.Inspect(path) }

// RestoreOptions say whether a restore may replace existing state, and what it checks first.
type RestoreOptions = localstate.RestoreOptions

// The reasons for which a restore is refused. The state is then unchanged.
var (
	// ErrStateExists means that the directory has state, and Replace is not set.
	ErrStateExists = localstate.ErrStateExists
	// ErrUndelivered means that GuardOutbox is set, and the state has records to deliver.
	ErrUndelivered = localstate.ErrUndelivered
	// ErrSnapshotDiffers means that Rule is set, and would not recognise the snapshot's keys.
	ErrSnapshotDiffers = localstate.ErrSnapshotDiffers
	// ErrRestoredBefore means that a restore with this Name has been made already.
	ErrRestoredBefore = localstate.ErrRestoredBefore
	// ErrHeldByAnother means that [ResolveHeld] was given the name of the wrong restore.
	ErrHeldByAnother = localstate.ErrHeldByAnother
)

// Restore verifies a snapshot, reports on it and makes it the state in dir. State that it replaces
// is kept at the returned path. The snapshot's undelivered records may have been delivered since
// it was taken, so they are held, and nothing is delivered, until [ResolveHeld] is called.
//
// The snapshot is opened only if it is needed. After a crash, call Restore again.
func Restore(dir string, open func() (io.ReadCloser, error), options RestoreOptions) (report Report, kept string, err error) {
	return localstate.Restore(dir, open, options)
}

// ResolveHeld releases the held records of the state in dir for delivery if send is set, and
// otherwise drops them. It returns how many there were. Their keys stay remembered. The state
// must not be in use. If restore is not empty, the records must have come with the restore of that name.
func ResolveHeld(dir, restore string, send bool) (held int64, err error) {
	return localstate.ResolveHeld(dir, restore, send)
}
