// Package durable changes folders so that the change survives a power cut.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// SyncDir puts a folder's entries on disk.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // It has no such call.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Rename is [os.Rename] within one folder.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

// MkdirAll is [os.MkdirAll].
func MkdirAll(path string, mode fs.FileMode) error {
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return os.MkdirAll(path, mode)
	}
	if err := MkdirAll(parent, mode); err != nil {
		return err
	}
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	return SyncDir(parent)
}

// RemovePrefixed removes the files whose names have one of the prefixes from a folder,
// which need not exist. It is for the unfinished files that a crash leaves.
func RemovePrefixed(dir string, prefixes ...string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry.Name(), prefix) }) {
			if failure := os.Remove(filepath.Join(dir, entry.Name())); !errors.Is(failure, fs.ErrNotExist) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
