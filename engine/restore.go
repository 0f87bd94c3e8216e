package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/store"
)

// The refusals of a restore, after which the state is as it was.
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
	// GuardOutbox refuses to replace state that can be read and has records to deliver,
	// other than those that are held, which came with a snapshot.
	GuardOutbox bool
	// Rule, if set, must have the snapshot's epoch and identity.
	Rule *Rule
	// Name, if set, makes the restore happen once in a folder, whatever comes after it.
	Name string
	// MadeBefore tells that the restore of that name has been made, if not in this folder.
	MadeBefore bool
}

// Restore verifies a snapshot, reports on it and makes it the state in dir. Its undelivered
// records may have been delivered since it was taken, so they are held for [ResolveHeld].
// State that it replaces is kept at the returned path.
//
// The snapshot is opened only if it is needed. After a crash, call Restore again.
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
	if err := options.admit(dir, hasState); err != nil {
		return report, "", err
	}
	if hasState {
		if kept, err = keptPath(dir); err != nil {
			return report, "", err
		}
	}
	staged, err := stage(dir, open)
	if err != nil {
		return report, "", err
	}
	defer os.Remove(staged)
	if report, err = options.prepare(staged); err != nil {
		return report, "", err
	}
	if hasState && options.Name == "" {
		if _, err := options.catchUpRecords(dir); err != nil {
			return report, "", err
		}
	}
	if err := store.Install(staged, path, kept); err != nil {
		return report, "", err
	}
	return report, kept, recordRestore(dir, options.Name)
}

// admit returns nil if the restore is to be made.
func (o RestoreOptions) admit(dir string, hasState bool) error {
	made, err := isRestoreRecorded(dir, o.Name)
	if err == nil && !made && hasState && o.Name != "" {
		made, err = o.catchUpRecords(dir)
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

// catchUpRecords records the restores that the folder's state is known to follow, and
// reports whether this is one of them.
func (o RestoreOptions) catchUpRecords(dir string) (made bool, err error) {
	if o.MadeBefore {
		return true, recordRestore(dir, o.Name)
	}
	origin, err := originOf(filepath.Join(dir, stateFile))
	if err != nil {
		return false, err
	}
	return origin == o.Name, recordRestore(dir, origin)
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
	file, err := os.CreateTemp(dir, stagedPrefix+"*")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, snapshot)
	if err = cmp.Or(err, file.Close()); err != nil {
		return "", errors.Join(fmt.Errorf("the snapshot cannot be copied: %w", err), os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// prepare makes a snapshot's copy fit to be the state.
func (o RestoreOptions) prepare(path string) (Report, error) {
	report, err := Inspect(path)
	if err == nil {
		if err := o.checkRule(report); err != nil {
			return report, err
		}
		err = changeLedger(path, func(_ *store.Tx, l *ledger) { l.Outbox.Held, l.Restore = l.Outbox.Records, o.Name })
	}
	if err != nil {
		return report, fmt.Errorf("the snapshot cannot be restored: %w", err)
	}
	return report, nil
}

func (o RestoreOptions) checkRule(snapshot Report) error {
	switch {
	case o.Rule == nil:
	case o.Rule.Identity() != snapshot.Identity:
		return fmt.Errorf("%w, which are {%s}, not {%s}: write the match and window that it was taken under, with stateEpoch: %d, or name another snapshot",
			ErrSnapshotDiffers, snapshot.Identity, o.Rule.Identity(), snapshot.Epoch)
	case o.Rule.Epoch != snapshot.Epoch:
		return fmt.Errorf("%w, which are of stateEpoch %[2]d, not %[3]d: write stateEpoch: %[2]d, or name another snapshot",
			ErrSnapshotDiffers, snapshot.Epoch, o.Rule.Epoch)
	}
	return nil
}

// keptPath returns where the state is to be kept. An interrupted restore has chosen already.
func keptPath(dir string) (string, error) {
	links, err := keptLinks(dir)
	if len(links) > 0 {
		return links[0], nil
	}
	return filepath.Join(dir, keptPrefix+time.Now().UTC().Format("20060102T150405.000")), err
}

// ResolveHeld lets the held records of the state in dir, which must not be in use, be
// sent, or else drops them. It returns how many there were. Their keys stay remembered.
// If a restore is named, they must have come with that one.
func ResolveHeld(dir, restore string, send bool) (held int64, err error) {
	var refusal error
	err = changeLedger(filepath.Join(dir, stateFile), func(tx *store.Tx, l *ledger) {
		if held = l.Outbox.Held; held > 0 && restore != "" && restore != l.Restore {
			refusal = ErrHeldByAnother
			return
		}
		if l.Outbox.Held = 0; held > 0 && !send {
			l.Outbox.remove(tx, held)
			l.Outbox.Current, l.Outbox.Halves = plannedDelivery{}, nil
		}
	})
	return held, cmp.Or(err, refusal)
}

func changeLedger(path string, change func(*store.Tx, *ledger)) error {
	s, err := store.Open(path, store.Options{MustExist: true})
	if err != nil {
		return err
	}
	err = s.Release(func(tx *store.Tx) {
		l := readLedger(tx)
		change(tx, &l)
		l.write(tx)
	})
	return errors.Join(err, s.Close())
}
