package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/backup"
	"metering.dev/dedup/engine/internal/bucket"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
	"metering.dev/dedup/engine/manifest"
)

// backupOptions returns nil for a meter that has no backups.
func backupOptions(spec v1alpha1.DeduplicatorSpec, buckets *bucket.Pool, log *slog.Logger) (*backup.Options, error) {
	settings := manifest.StorageOf(spec).Backup
	if settings == nil {
		return nil, nil //nolint:nilnil // As documented.
	}
	url, urlErr := bucketurl.ParsePath(string(settings.URL))
	interval, retention, err := manifest.BackupPeriods(settings)
	return &backup.Options{
		Folder: backup.Folder{Store: buckets, URL: url}, Interval: interval, Retention: retention, Epoch: int(spec.StateEpoch), Log: log,
	}, errors.Join(urlErr, err)
}

// openMeter refuses to start empty if the backup folder shows that the meter had state. A meter
// that has state does not ask the bucket, so it starts during an outage.
func openMeter(ctx context.Context, dir string, rule engine.Rule, options engine.Options, backups *backup.Options) (*engine.Meter, error) {
	if backups == nil {
		return engine.Open(dir, rule, options)
	}
	existing := options
	existing.HadState = true
	meter, err := engine.Open(dir, rule, existing)
	if !errors.Is(err, engine.ErrStateLost) {
		return meter, err
	}
	if options.HadState {
		return nil, fmt.Errorf("%w; to restore the latest backup, copy backup.url to %s.url", err, restoreField)
	}
	switch latest, err := backups.Folder.Latest(ctx); {
	case err != nil:
		return nil, fmt.Errorf("the meter has no state, and starts empty only once it has seen that spec.streaming.storage.backup.url holds no snapshot: %w", err)
	// With previousRule, a raised epoch is no consent to lose keys.
	case latest != nil && (latest.Epoch >= rule.Epoch || rule.Previous != nil):
		startEmpty := fmt.Sprintf("write stateEpoch: %d and another backup.url", max(latest.Epoch+1, rule.Epoch))
		if rule.Previous != nil {
			startEmpty += ", with no previousRule"
		}
		return nil, fmt.Errorf("%w: its backup folder holds a snapshot of %s, and its volume holds no state, so duplicates of all earlier records would pass; "+
			"copy backup.url to %s.url, or accept that and %s", engine.ErrStateLost, latest.Time.Format(time.RFC3339), restoreField, startEmpty)
	}
	return engine.Open(dir, rule, options)
}

// logHeldSenders says which keys the admin has to load.
func logHeldSenders(meter *engine.Meter, log *slog.Logger) {
	if stats, err := meter.Stats(); err == nil && !stats.Restore.SnapshotTime.IsZero() {
		log = log.With("snapshotTime", stats.Restore.SnapshotTime)
	}
	log.Warn("senders get 503 and no backup is taken: load what was billed since the snapshot with dedup send --remember, then remove " + restoreField + ".holdSenders")
}
