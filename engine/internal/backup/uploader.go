package backup

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"metering.dev/dedup/engine/internal/backoff"
	"metering.dev/dedup/engine/internal/localstate"
)

const (
	// The wait after a failure doubles from firstRetry to maxRetry, and is never more than the interval.
	firstRetry = 10 * time.Second
	maxRetry   = 5 * time.Minute

	// An upload has uploadTimeout, and a second for each minUploadRate bytes. While it lasts,
	// the state file cannot reuse the space of what the snapshot holds.
	uploadTimeout = 10 * time.Minute
	minUploadRate = 1 << 20
)

// errForeign means that the folder's latest snapshot is not one that this state may follow.
var errForeign = errors.New("the folder belongs to another state")

// Options say where and how often an [Uploader] uploads.
type Options struct {
	Folder              Folder
	Interval, Retention time.Duration
	// Epoch is the meter's stateEpoch.
	Epoch int
	Log   *slog.Logger
}

// Uploader backs up one meter. It is a Prometheus collector.
type Uploader struct {
	state   localstate.BackupSource
	options Options
	// progress is what the state has stored, or should have. Only [Uploader.Run] uses it.
	progress localstate.BackupProgress

	mu     sync.Mutex
	status status
}

// NewUploader sends no request to the store.
func NewUploader(state localstate.BackupSource, options Options) (*Uploader, error) {
	progress, err := state.BackupProgress()
	hash := sha256.Sum256([]byte(options.Folder.URL.String()))
	if folder := hex.EncodeToString(hash[:4]); progress.Folder != folder {
		progress.Folder, progress.Started, progress.Succeeded = folder, time.Time{}, time.Time{}
	}
	return &Uploader{state: state, options: options, progress: progress, status: status{lastSuccess: progress.Succeeded}}, err
}

// Run uploads a snapshot whenever one is due, until ctx ends.
func (u *Uploader) Run(ctx context.Context) {
	retry := firstRetry
	for ctx.Err() == nil {
		wait, err := u.backUpIfDue(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			retry = firstRetry
		} else {
			wait, retry = min(retry, u.options.Interval), min(2*retry, maxRetry)
			u.options.Log.Error("the backup failed", "error", err, "retryIn", wait.String())
			u.report(func(s *status) { s.failure, s.failures = reasonOf(err), s.failures+1 })
		}
		backoff.Sleep(ctx, wait)
	}
}

// backUpIfDue returns how long it is until the next snapshot is due. The schedule follows from the
// folder, so a restart neither repeats a snapshot nor delays one.
func (u *Uploader) backUpIfDue(ctx context.Context) (time.Duration, error) {
	latest, err := u.options.Folder.Latest(ctx)
	if err != nil {
		return 0, err
	}
	next := Snapshot{Sequence: 1, Epoch: u.options.Epoch}
	if latest != nil {
		if err := u.checkMayFollow(latest); err != nil {
			return 0, err
		}
		// After a change of the epoch, no earlier snapshot could be restored under the manifest.
		if wait := remaining(latest.Time, u.options.Interval); wait > 0 && latest.Writer == u.progress.Writer && latest.Epoch == next.Epoch {
			u.succeeded(*latest)
			return wait, nil
		}
		next.Sequence = latest.Sequence + 1
	}
	// If an upload is what ends the process, as by running out of memory, the meter must get time to serve.
	if wait := remaining(u.progress.Started, min(maxRetry, u.options.Interval)); wait > 0 {
		return wait, nil
	}
	started := time.Now()
	if err := u.backUp(ctx, next); err != nil {
		return 0, err
	}
	return u.options.Interval - time.Since(started), nil
}

// remaining returns what is left of a period. One that starts in the future is over, since the clock has been set back.
func remaining(start time.Time, period time.Duration) time.Duration {
	if passed := time.Since(start); passed >= 0 && passed < period {
		return period - passed
	}
	return 0
}

// checkMayFollow keeps the folder's latest snapshot from losing keys that an earlier one has.
func (u *Uploader) checkMayFollow(latest *Snapshot) error {
	const fix = "write another folder in spec.streaming.storage.backup.url"
	switch {
	case latest.Lineage != u.progress.Lineage:
		return fmt.Errorf("%w: the meter's state does not descend from %s, and may lack its keys: restore that snapshot, or %s", errForeign, latest.URL, fix)
	// A restored state's first upload may take a folder over, and the state that it was copied from then stops.
	case latest.Writer != u.progress.Writer && u.progress.HasUploaded:
		return fmt.Errorf("%w: another copy of this meter's state, made by a restore, has uploaded %s: %s of one of them", errForeign, latest.URL, fix)
	default:
		return nil
	}
}

func (u *Uploader) backUp(ctx context.Context, s Snapshot) error {
	if err := u.begin(); err != nil {
		return err
	}
	defer func() {
		u.progress.Started = time.Time{}
		u.saveProgress()
	}()
	s.Time, s.Lineage, s.Writer = u.progress.Started.Truncate(time.Second), u.progress.Lineage, u.progress.Writer
	s.URL = u.options.Folder.URL.WithKey(u.options.Folder.URL.Key + "/" + s.name())
	if err := u.upload(ctx, &s); err != nil {
		return err
	}
	if err := u.options.Folder.confirm(ctx, &s); err != nil {
		return err
	}
	deleted, err := u.options.Folder.deleteExpired(ctx, s, u.options.Retention)
	u.succeeded(s)
	u.options.Log.Info("uploaded a snapshot", "url", s.String(), "snapshotTime", s.Time, "bytes", s.Size, "deletedSnapshots", deleted)
	if err != nil {
		u.options.Log.Warn("snapshots that are past their retention cannot be deleted", "error", err)
	}
	u.report(func(s *status) { s.cannotDelete = err != nil })
	return nil
}

// begin stores the state's IDs before a snapshot is taken, so that the snapshot has them too.
func (u *Uploader) begin() error {
	progress := u.progress
	if progress.Lineage == "" {
		progress.Lineage = randomID(6)
	}
	if progress.Writer == "" {
		progress.Writer = randomID(4)
	}
	progress.Started = time.Now().UTC()
	// With its IDs stored already, a state that can no longer be written is still worth a backup.
	if err := u.state.SetBackupProgress(progress); err != nil && u.progress.Writer == "" {
		return err
	}
	u.progress = progress
	return nil
}

func randomID(bytes int) string {
	id := make([]byte, bytes)
	_, _ = rand.Read(id) // It never fails.
	return hex.EncodeToString(id)
}

// upload also sets the snapshot's size.
func (u *Uploader) upload(ctx context.Context, s *Snapshot) error {
	stats, err := u.state.Stats()
	if err != nil {
		return err
	}
	maxSize := stats.Storage.FileBytes
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout+time.Duration(maxSize/minUploadRate)*time.Second)
	defer cancel()
	return u.options.Folder.Store.Stream(ctx, s.URL, maxSize, func(w io.Writer) error {
		return u.state.SnapshotAt(s.Time, func(size int64) io.Writer {
			s.Size = size
			return w
		})
	})
}

func (u *Uploader) succeeded(s Snapshot) {
	u.report(func(status *status) { status.lastSuccess, status.bytes, status.failure = s.Time, s.Size, "" })
	if !u.progress.Succeeded.Equal(s.Time) {
		u.progress.Succeeded, u.progress.HasUploaded = s.Time, true
		u.saveProgress()
	}
}

func (u *Uploader) saveProgress() {
	if err := u.state.SetBackupProgress(u.progress); err != nil {
		u.options.Log.Warn("the time of the last backup cannot be stored", "error", err)
	}
}
