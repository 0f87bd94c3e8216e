package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// maxShrinkBytes is the most live data that is worth copying while a start waits.
const maxShrinkBytes = 1 << 30

// isMostlyFree ignores a file that is so small that its size does not matter.
func (f *file) isMostlyFree() bool {
	free := f.free() + f.obsolete
	live := f.size - free
	return free > max(live, 8*f.minFree) && live <= maxShrinkBytes
}

// openShrunk closes the store, and opens a smaller file in its place, or else the same one.
func (s *Store) openShrunk(path string, options Options) (*Store, error) {
	log := s.log.With("formerBytes", s.file.size, "bytesInUse", s.file.size-s.file.free()-s.file.obsolete)
	switch err := s.replaceBySnapshot(path); {
	case s.Err() != nil:
		return nil, errors.Join(fmt.Errorf("%s: %w", path, s.Err()), s.Close())
	case err != nil:
		log.Warn("the state file is mostly free space and cannot be shrunk; its free space is still reused", "error", err)
	default:
		log.Info("shrank the state file, which was mostly free space")
	}
	if err := s.Close(); err != nil {
		return nil, err
	}
	// The label has been accepted already.
	options.Shrink, options.Relabel, options.Loaded = false, nil, nil
	return Open(path, options)
}

// replaceBySnapshot leaves either the old file or the new one at the path, whenever it is interrupted.
func (s *Store) replaceBySnapshot(path string) error {
	copied, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+UnfinishedSuffix+"*")
	if err != nil {
		return err
	}
	defer os.Remove(copied.Name())
	err = s.Snapshot(func(int64) io.Writer { return writerAt(s.hooks, copied, 0) })
	if err := cmp.Or(err, syncFile(s.hooks, copied), copied.Close()); err != nil {
		return err
	}
	if err := Inspect(copied.Name(), func([]byte, *Tx) {}); err != nil {
		return err
	}
	if err := os.Rename(copied.Name(), path); err != nil {
		return err
	}
	return syncDir(s.hooks, filepath.Dir(path))
}
