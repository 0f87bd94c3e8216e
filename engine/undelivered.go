package engine

import (
	"path/filepath"

	"metering.dev/dedup/engine/store"
)

// Undelivered returns how many records wait in the outbox of the state in dir, which must not
// be in use. It changes nothing, and unlike [Inspect] it does not read the whole state.
func Undelivered(dir string) (records int64, err error) {
	note, err := store.ReadNote(filepath.Join(dir, stateFile))
	if err != nil {
		return 0, err
	}
	l, err := parseLedger(note)
	return l.Outbox.Records, err
}
