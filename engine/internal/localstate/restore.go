package localstate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/store"
)

// The reasons for which a restore is refused. The state is then unchanged.
var (
	ErrStateExists     = errors.New("there is state already")
	ErrUndelivered     = errors.New("the state holds accepted records that have not been delivered")
	ErrSnapshotDiffers = errors.New("the rule would not recognise the snapshot's keys")
	ErrRestoredBefore  = errors.New("this restore has been made before")
	ErrHeldByAnother   = errors.New("the held records came with another restore")
)

// RestoreOptions adjust a restore.
type RestoreOptions struct {
	// Replace allows state to be there already, if it is not in use.
	Replace bool
	// GuardOutbox refuses to replace state that is readable and has records to deliver.
	// Held records do not count, because they came with a snapshot.
	GuardOutbox bool
	// Rule, if set, must recognise the snapshot's keys, as its own or as those of a previous rule.
	Rule *decide.Rule
	// Name, if set, makes the restore happen only once in a directory, even if other restores follow it.
	Name string
	// MadeBefore says that the restore of that name has been made, although this directory may not show it.
	MadeBefore bool
}

// Restore makes a snapshot the state in dir, as engine.Restore describes.
func Restore(dir string, open func() (io.ReadCloser, error), options RestoreOptions) (report Report, kept string, err error) {
	if err := removeUnfinished(dir); err != nil {
		return report, "", err
	}
	path := filepath.Join(dir, stateFile)
	_, err = os.Lstat(path)
	hasState := err == nil
	if !hasState && !errors.Is(err, fs.ErrNotExist) {
		return report, "", err
	}
	if err := options.check(dir, hasState); err != nil {
		return report, "", err
	}
	if hasState {
		kept, err = keptPath(dir)
		if err != nil {
			return report, "", err
		}
	}
	staged, err := stage(dir, open)
	if err != nil {
		return report, "", err
	}
	defer os.Remove(staged)
	report, err = options.prepare(staged)
	if err != nil {
		return report, "", err
	}
	if hasState && options.Name == "" {
		if _, err := options.writeMissingMarkers(dir); err != nil {
			return report, "", err
		}
	}
	if err := store.Install(staged, path, kept); err != nil {
		return report, "", err
	}
	return report, kept, writeMarker(dir, options.Name)
}

// check returns nil if the restore is to be made.
func (o RestoreOptions) check(dir string, hasState bool) error {
	made, err := hasMarker(dir, o.Name)
	if err == nil && !made && hasState && o.Name != "" {
		made, err = o.writeMissingMarkers(dir)
	}
	switch {
	case err != nil:
		return err
	case made || o.MadeBefore:
		return ErrRestoredBefore
	case hasState && !o.Replace:
		return fmt.Errorf("%s: %w", filepath.Join(dir, stateFile), ErrStateExists)
	case hasState && o.GuardOutbox:
		if old, err := Inspect(dir); err == nil && old.Outbox.Records > old.Outbox.Held {
			return fmt.Errorf("%w, %d of them, and replacing it would leave them unbilled", ErrUndelivered, old.Outbox.Records-old.Outbox.Held)
		}
	}
	return nil
}

// writeMissingMarkers writes a marker for the restore that the state is known to come from, and
// reports whether that is this restore.
func (o RestoreOptions) writeMissingMarkers(dir string) (made bool, err error) {
	if o.MadeBefore {
		return true, writeMarker(dir, o.Name)
	}
	origin, err := originOf(filepath.Join(dir, stateFile))
	if err != nil {
		return false, err
	}
	return origin == o.Name, writeMarker(dir, origin)
}

// stage copies a snapshot into dir, under a name that [removeUnfinished] knows.
func stage(dir string, open func() (io.ReadCloser, error)) (path string, err error) {
	snapshot, err := open()
	if err != nil {
		return "", fmt.Errorf("the snapshot cannot be read: %w", err)
	}
	defer snapshot.Close()
	if err := durable.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	staged, err := os.CreateTemp(dir, stagedPrefix+"*")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(staged, snapshot)
	if err := cmp.Or(err, staged.Close()); err != nil {
		return "", errors.Join(fmt.Errorf("the snapshot cannot be copied: %w", err), os.Remove(staged.Name()))
	}
	return staged.Name(), nil
}

// prepare verifies the staged copy, and marks its undelivered records as held.
func (o RestoreOptions) prepare(path string) (Report, error) {
	report, err := Inspect(path)
	if err == nil {
		if err := o.checkRule(path); err != nil {
			return report, err
		}
		err = changeOutbox(path, func(t *outboxTx) { t.markRestored(o.Name, report.SnapshotTime) })
	}
	if err != nil {
		return report, fmt.Errorf("the snapshot cannot be restored: %w", err)
	}
	return report, nil
}

// markRestored notes that whatever the snapshot had not delivered may have been delivered since,
// and that its ledger lacks whatever has arrived since.
func (t *outboxTx) markRestored(name string, snapshotTime time.Time) {
	c := &t.counters
	c.Outbox.Held, c.LastRestoredError, c.Restore = c.Outbox.Records, c.LastError, name
	c.Ledger.IsRestored = true
	c.Restored = RestoreStats{Time: time.Now().UTC().Truncate(time.Second), SnapshotTime: snapshotTime}
	c.Backup = BackupProgress{Lineage: c.Backup.Lineage}
	for i, span := range t.progress.Spans {
		t.progress.Spans[i].Unknown = span.Unknown || span.IsPlanned()
	}
}

func (o RestoreOptions) checkRule(path string) error {
	if o.Rule == nil {
		return nil
	}
	stored, _, err := store.Peek(path)
	var snapshot label
	if err == nil && stored != nil {
		snapshot, err = parseLabel(stored)
	}
	switch {
	case err != nil:
		return err
	// The state must not be replaced by one that the meter then refuses.
	case snapshot.isKeptBy(*o.Rule):
		_, err := ruleChange{rule: *o.Rule, now: time.Now(), log: slog.New(slog.DiscardHandler)}.follow(stored)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrSnapshotDiffers, err)
		}
	case o.Rule.Identity() != snapshot.Identity:
		return fmt.Errorf("%w, which are {%s}, not {%s}: write the match and window that it was taken under, with stateEpoch: %d, or name another snapshot",
			ErrSnapshotDiffers, snapshot.Identity, o.Rule.Identity(), snapshot.Epoch)
	case o.Rule.Epoch != snapshot.Epoch:
		return fmt.Errorf("%w, which are of stateEpoch %[2]d, not %[3]d: write stateEpoch: %[2]d, or name another snapshot",
			ErrSnapshotDiffers, snapshot.Epoch, o.Rule.Epoch)
	}
	return nil
}

// keptPath returns where the state is to be kept. After an interrupted restore, it is the same path again.
func keptPath(dir string) (string, error) {
	links, err := keptLinks(dir)
	if len(links) > 0 {
		return links[0], nil
	}
	return filepath.Join(dir, keptPrefix+time.Now().UTC().Format("20060102T150405.000")), err
}

// ResolveHeld releases or drops the held records, as engine.ResolveHeld describes.
func ResolveHeld(dir, restore string, send bool) (held int64, err error) {
	var refusal error
	err = changeOutbox(filepath.Join(dir, stateFile), func(t *outboxTx) {
		c := &t.counters
		held = c.Outbox.Held
		if held > 0 && restore != "" && restore != c.Restore {
			refusal = ErrHeldByAnother
			return
		}
		c.Outbox.Held = 0
		if held > 0 && !send {
			t.dropHeld(held)
		}
	})
	return held, cmp.Or(err, refusal)
}

func changeOutbox(path string, change func(*outboxTx)) error {
	s, err := store.Open(path, store.Options{MustExist: true})
	if err != nil {
		return err
	}
	err = s.Release(func(tx *store.Tx) {
		t := beginOutbox(tx, time.Now())
		change(t)
		t.save()
		t.counters.write(tx)
	})
	return errors.Join(err, s.Close())
}
