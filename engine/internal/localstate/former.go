package localstate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/store"
)

// Former is the state that a meter has left in Dir from when it served HTTP on its own.
type Former struct{ Dir string }

// Remains is what a [Former] state holds besides its keys.
type Remains struct {
	// Epoch and Identity are those of the rule that last used the state.
	Epoch    int
	Identity string
	// PreviousKeysExpire is as in [Stats].
	PreviousKeysExpire time.Time
	// Waiting counts the records in the outbox. Held of them came with a restored snapshot.
	Waiting, Held int64
	// Unresolved counts the undelivered entries.
	Unresolved int64
	// IsOfFirstRelease is set if that release wrote last. Unresolved then includes the entries that have expired.
	IsOfFirstRelease bool
}

func (f Former) path() string { return filepath.Join(f.Dir, stateFile) }

// Remains reads only the label and the counters. It fails with [os.ErrNotExist] if there is no state.
func (f Former) Remains() (Remains, error) { return peek(f.path()) }

func peek(path string) (Remains, error) {
	stored, metadata, err := store.Peek(path)
	if err != nil {
		return Remains{}, err
	}
	return remainsOf(stored, metadata)
}

func remainsOf(stored, metadata []byte) (Remains, error) {
	// A file with no label was created by a start that got no further.
	if stored == nil {
		return Remains{}, os.ErrNotExist
	}
	l, err := parseLabel(stored)
	if err != nil {
		return Remains{}, err
	}
	c, err := parseCounters(metadata)
	r := Remains{Epoch: l.Epoch, Identity: l.Identity, Waiting: c.Outbox.Records, Held: c.Outbox.Held, Unresolved: c.Outbox.Refused + c.Outbox.Unknown}
	r.PreviousKeysExpire = l.previousKeysExpire()
	if !c.IsComplete {
		r.Unresolved, r.IsOfFirstRelease = c.Outbox.Refusals, true
	}
	return r, err
}

// Open opens the state so that its outbox can be delivered.
func (f Former) Open(rule decide.Rule, options Options) (*Durable, error) {
	// The retention that it ran with is not known, and the error entries must still be there if it runs again.
	const forEver = 100 * 365 * 24 * time.Hour
	options.HadState, options.Outbox, options.ErrorRetention = true, true, forEver
	return Open(f.Dir, decide.New(rule), options)
}

// Export verifies the state and passes it to write, as it is at now. If write succeeds, the file is renamed for
// the destination. No HTTP meter can start until then, or carry on afterwards with keys that are out of date.
func (f Former) Export(ctx context.Context, now time.Time, destination string, write func(Exported) error) error {
	var failure error
	err := store.Inspect(f.path(), func(stored []byte, tx *store.Tx) {
		remains, err := remainsOf(stored, tx.Note())
		if err == nil {
			err = write(Exported{Remains: remains, tx: tx, now: now, dir: f.Dir})
		}
		// The keys and items end early if ctx ends or a read fails.
		failure = errors.Join(err, ctx.Err(), tx.Err())
		if failure == nil {
			failure = durable.Rename(f.path(), f.ExportedPath(destination))
		}
	})
	if err != nil {
		return err
	}
	return failure
}

// ExportedPath is where the state file is after [Former.Export].
func (f Former) ExportedPath(destination string) string {
	return filepath.Join(f.Dir, exportedPrefix+destination)
}

// checkNotExported fails if a new state would take the place of one that was exported under the same epoch.
func (f Former) checkNotExported(epoch int) error {
	if _, err := os.Lstat(f.path()); err == nil {
		return nil
	}
	entries, _ := os.ReadDir(f.Dir) // Opening the state reports a directory that cannot be used.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), exportedPrefix) {
			continue
		}
		switch exported, err := peek(filepath.Join(f.Dir, entry.Name())); {
		case err != nil:
			return err
		case exported.Epoch == epoch:
			return fmt.Errorf("%w: its keys have moved to Kafka, and %s is out of date, so duplicates of earlier records would pass; "+
				"keep spec.streaming.kafka, or accept that and write stateEpoch: %d", ErrStateLost, entry.Name(), epoch+1)
		}
	}
	return nil
}
