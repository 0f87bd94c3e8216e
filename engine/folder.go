package engine

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/store"
)

// The files of a state folder.
const (
	stateFile    = "state.db"
	stagedPrefix = stateFile + ".restoring-"
	keptPrefix   = stateFile + ".replaced-"
	// restoredPrefix starts the record of a named restore. It lies outside the state
	// file, so that it outlasts the next restore. Its name must never change.
	restoredPrefix = "restored-"
)

func restoreRecord(dir, name string) string {
	hash := sha256.Sum256([]byte(name))
	return filepath.Join(dir, fmt.Sprintf("%s%x", restoredPrefix, hash[:16]))
}

func isRestoreRecorded(dir, name string) (bool, error) {
	_, err := os.Lstat(restoreRecord(dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// recordRestore makes a file whose being there is the record. Its text is for people.
func recordRestore(dir, name string) error {
	if name == "" {
		return nil
	}
	// The record must not reach the disk before the state that it tells of.
	if err := durable.SyncDir(dir); err != nil {
		return err
	}
	return cmp.Or(os.WriteFile(restoreRecord(dir, name), []byte(name+"\n"), 0o600), durable.SyncDir(dir))
}

// originOf returns the name of the restore that made a state file. It stands in for the
// record after a crash between the two. A file that no meter could open has none.
func originOf(path string) (name string, err error) {
	err = store.Inspect(path, func(_ []byte, tx *store.Tx) { name = readLedger(tx).Restore })
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNewerFormat) {
		return "", nil
	}
	return name, err
}

// removeUnfinished removes the copies that killed processes have left. One that is
// still at work merely fails to install its copy.
func removeUnfinished(dir string) error {
	return durable.RemovePrefixed(dir, stagedPrefix, stateFile+store.UnfinishedSuffix)
}

// keptLinks returns the names under which an interrupted restore was about to keep the
// state. They are the state file itself, not copies.
func keptLinks(dir string) (paths []string, err error) {
	state, err := os.Lstat(filepath.Join(dir, stateFile))
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), keptPrefix) }) {
		if info, err := entry.Info(); err == nil && os.SameFile(info, state) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// tidy removes all that an abandoned restore has left. The caller must hold the state's lock.
func tidy(dir string) error {
	links, err := keptLinks(dir)
	for _, path := range links {
		err = errors.Join(err, os.Remove(path))
	}
	return errors.Join(err, removeUnfinished(dir))
}
