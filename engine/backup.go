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

	"github.com/go-json-experiment/json"

	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/store"
)

// ErrStateExists means that a restore would replace state, and was not told to.
var ErrStateExists = errors.New("there is state already")

// Snapshot writes a consistent copy of a streaming meter's state, to the writer that
// start returns when told the copy's size. The meter goes on working meanwhile.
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

// Restore verifies a snapshot, reports on it and makes it the state in dir. Its undelivered
// records may have been delivered since it was taken, so they are held for [ResolveHeld].
//
// State that is there already must not be in use. It is an error unless replace is
// set, and is then kept at the returned path.
func Restore(dir string, snapshot io.Reader, replace bool) (report Report, kept string, err error) {
	path := filepath.Join(dir, stateFile)
	switch _, err := os.Stat(path); {
	case err == nil && !replace:
		return report, "", fmt.Errorf("%s: %w", path, ErrStateExists)
	case err == nil:
		kept = path + ".replaced-" + time.Now().UTC().Format("20060102T150405.000")
	case !errors.Is(err, fs.ErrNotExist):
		return report, "", err
	}
	if err := durable.MkdirAll(dir, 0o750); err != nil {
		return report, "", err
	}
	file, err := os.CreateTemp(dir, stateFile+".restoring-*")
	if err != nil {
		return report, "", err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, snapshot)
	if err = cmp.Or(err, file.Close()); err == nil {
		report, err = Inspect(file.Name())
	}
	if err == nil {
		err = changeLedger(file.Name(), func(_ *store.Tx, l *ledger) { l.Outbox.Held = l.Outbox.Records })
	}
	if err != nil {
		return report, "", fmt.Errorf("the snapshot cannot be restored: %w", err)
	}
	return report, kept, store.Install(file.Name(), path, kept)
}

// ResolveHeld lets the held records of the state in dir, which must not be in use, be
// sent, or else drops them. It returns how many there were. Their keys stay remembered.
func ResolveHeld(dir string, send bool) (held int64, err error) {
	path := filepath.Join(dir, stateFile)
	if _, err := os.Stat(path); err != nil {
		return 0, err
	}
	err = changeLedger(path, func(tx *store.Tx, l *ledger) {
		if held, l.Outbox.Held = l.Outbox.Held, 0; held > 0 && !send {
			l.Outbox.remove(tx, held)
			l.Outbox.Current, l.Outbox.Halves = plannedDelivery{}, nil
		}
	})
	return held, err
}

func changeLedger(path string, change func(*store.Tx, *ledger)) error {
	s, err := store.Open(path, store.Options{})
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
