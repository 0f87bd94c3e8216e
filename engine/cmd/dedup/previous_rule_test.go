package main

import (
	"context"
	"errors"
	"testing"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/backup"
	"metering.dev/dedup/engine/internal/bucket"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
	"metering.dev/dedup/engine/window"
)

// snapshotOfEpochZero is a store that lists one snapshot, and can do nothing else.
type snapshotOfEpochZero struct{ backup.Store }

func (snapshotOfEpochZero) Walk(_ context.Context, _ bucketurl.URL, visit func(bucket.Object)) error {
	var object bucket.Object
	object.Key = "0000000001-20260518T090000Z-epoch0-0123456789ab-01234567.db"
	visit(object)
	return nil
}

func TestABackupOfThePreviousRuleShowsThatTheStateIsLost(t *testing.T) {
	backups := &backup.Options{Folder: backup.Folder{Store: snapshotOfEpochZero{}}}
	rule := engine.Rule{Window: window.Window{Duration: 1}}
	rule.Epoch, rule.Previous = 1, new(rule)
	if _, err := openMeter(t.Context(), t.TempDir(), rule, engine.Options{}, backups); !errors.Is(err, engine.ErrStateLost) {
		t.Errorf("got %v", err)
	}
	rule.Previous = nil
	meter, err := openMeter(t.Context(), t.TempDir(), rule, engine.Options{}, backups)
	must(t, err)
	must(t, meter.Close())
}
