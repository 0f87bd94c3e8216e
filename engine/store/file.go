package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"metering.dev/dedup/engine/internal/durable"
)

const (
	// pageSize is fixed so that blocks fill pages alike on every machine.
	pageSize = 4096
	// lockTimeout lets a process that is just exiting release the file.
	lockTimeout = time.Second
)

// errOutcomeUnknown means that the file may hold a commit that memory does not.
var errOutcomeUnknown = errors.New("a failed commit may have reached the disk, so the state file must be opened again")

// file is a bbolt database whose failures are errors, not panics.
type file struct {
	db     *bolt.DB
	handle *os.File
	// leftover is a scratch file's path, where the system would not unlink it while open.
	leftover string
	// wedged is set once bbolt has panicked in a write, and may still hold its locks.
	wedged bool
}

func openFile(path string) (*file, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createFile(path); err != nil {
			return nil, err
		}
	}
	return openBolt(path, bolt.Options{}, checkMetaPages)
}

// createFile never shows a half-made file at path, not even after a power cut.
func createFile(path string) error {
	f, err := newTemporaryFile(filepath.Dir(path), filepath.Base(path)+".new-*", bolt.Options{})
	if err != nil {
		return err
	}
	temporary := f.handle.Name()
	// Unlike a rename, a link cannot replace the file of a process that got there first.
	if err = f.close(); err == nil {
		err = os.Link(temporary, path)
	}
	if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	return errors.Join(err, os.Remove(temporary), durable.SyncDir(filepath.Dir(path)))
}

// openScratchFile unlinks the file at once, so that not even SIGKILL leaves it behind.
func openScratchFile(dir string) (*file, error) {
	f, err := newTemporaryFile(dir, "dedup-scratch-*", bolt.Options{NoSync: true, NoGrowSync: true})
	if err == nil && os.Remove(f.handle.Name()) != nil {
		f.leftover = f.handle.Name()
	}
	return f, err
}

func newTemporaryFile(dir, pattern string, options bolt.Options) (*file, error) {
	empty, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return nil, err
	}
	f, err := openBolt(empty.Name(), options, func(*os.File) error { return empty.Close() })
	if err == nil {
		if err = f.update(initialize); err != nil {
			err = errors.Join(err, f.close())
		}
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(empty.Name()))
	}
	return f, nil
}

func openBolt(path string, options bolt.Options, check func(*os.File) error) (*file, error) {
	handle, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	f := &file{handle: handle}
	options.Timeout, options.PageSize, options.NoStatistics = lockTimeout, pageSize, true
	options.OpenFile = func(string, int, os.FileMode) (*os.File, error) { return handle, nil }
	if err = check(handle); err == nil {
		err = guard(func() (err error) {
			f.db, err = bolt.Open(path, 0, &options)
			return err
		})
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = ErrLocked
	}
	if err != nil {
		_ = handle.Close() // Unless bbolt panicked, it has closed the file already.
		return nil, err
	}
	return f, nil
}

// checkMetaPages refuses what bbolt would quietly mend: it takes an empty file for
// a new one, and answers a damaged meta page by going back one commit. The
// checksummed part of a meta page lies within one sector, so no power cut tears it.
func checkMetaPages(handle *os.File) error {
	const start, pagesAt, checksumAt = 16, 40, 56
	for page := range int64(2) {
		var meta [checksumAt + 8]byte
		if _, err := handle.ReadAt(meta[:], page*pageSize+start); err != nil {
			return fmt.Errorf("%w: it is empty or cut off: %w", ErrDamaged, err)
		}
		hash := fnv.New64a()
		hash.Write(meta[:checksumAt])
		if hash.Sum64() != binary.NativeEndian.Uint64(meta[checksumAt:]) {
			return fmt.Errorf("%w, or is another program's: meta page %d fails its checksum", ErrDamaged, page)
		}
		info, err := handle.Stat()
		if err != nil {
			return err
		}
		if want := int64(binary.NativeEndian.Uint64(meta[pagesAt:])) * pageSize; info.Size() < want {
			return fmt.Errorf("%w: it is cut off at %d of %d bytes", ErrDamaged, info.Size(), want)
		}
	}
	return nil
}

// guard turns into an error the panic or memory fault with which bbolt meets a damaged page.
func guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	return fn()
}

// view runs fn in a read transaction, which is nil if there is no file yet.
func (f *file) view(fn func(*bolt.Tx) error) error {
	if f == nil {
		return fn(nil)
	}
	return guard(func() error { return f.db.View(fn) })
}

func (f *file) update(fn func(*bolt.Tx) error) error {
	var id int
	f.wedged = true
	return guard(func() error {
		err := f.db.Update(func(tx *bolt.Tx) error {
			id = tx.ID()
			return fn(tx)
		})
		f.wedged = false
		if err == nil {
			return nil
		}
		// If only the last sync failed, or the file is no longer mapped, there is no way back.
		var last int
		if f.db.View(func(tx *bolt.Tx) error { last = tx.ID(); return nil }) != nil || last >= id {
			return fmt.Errorf("%w: %w", errOutcomeUnknown, err)
		}
		return err
	})
}

func (f *file) close() error {
	if f.wedged {
		return f.handle.Close()
	}
	err := f.db.Close()
	if f.leftover != "" {
		err = errors.Join(err, os.Remove(f.leftover))
	}
	return err
}
