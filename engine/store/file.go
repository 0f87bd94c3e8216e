package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/internal/testhook"
	"metering.dev/dedup/engine/store/internal/boltpage"
)

const (
	// lockTimeout lets a process that is just exiting release the file.
	lockTimeout = time.Second
	// leavesCheckedAtOpen keeps a start quick however large the file is.
	leavesCheckedAtOpen = 1 << 15
	// scratchInMemory is how much of a scratch file is memory-mapped. The kernel can reclaim those pages.
	scratchInMemory = 160 << 20
)

// UnfinishedSuffix is added to a file's name while the file is being created. A crash may leave such a file.
const UnfinishedSuffix = ".new-"

// errOutcomeUnknown means that the file may hold a commit that memory does not.
var errOutcomeUnknown = errors.New("a failed commit may have reached the disk, so the state file must be opened again")

// file is a bbolt database whose failures are errors, not panics.
type file struct {
	db     *bolt.DB
	handle *os.File
	// hooks is set if the file is open for writing and is not a scratch file.
	hooks *testhook.Store
	// leftover is the path of a scratch file that the system would not unlink while it was open.
	leftover string
	// start is the mapped start of a scratch file.
	start []byte
	// writing is the last write transaction. If it is still open, bbolt has panicked
	// even in its rollback and will never release its locks.
	writing *bolt.Tx

	// preallocated is set if the store grows the file itself, and keeps a reserve. See update.
	preallocated bool
	// size is the file's length, and used is the end of bbolt's last page.
	size, used int64
	// minFree is how many bytes to keep on the freelist, and obsolete how many are in obsolete runs.
	minFree, obsolete int64
	// verifiedFree is the bytes on the freelist when a read-only file was opened.
	verifiedFree int64
	// full is whether the last normal write failed for lack of space.
	full bool
	// mapped is how much has been read since the mapping was last released.
	mapped atomic.Int64
}

func openFile(path string, mustExist bool, hooks *testhook.Store) (*file, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if mustExist {
			return nil, err
		}
		if err := createFile(path); err != nil {
			return nil, err
		}
	}
	checked, err := openChecked(path, leavesCheckedAtOpen)
	if err != nil {
		return nil, err
	}
	if err := checked.close(); err != nil {
		return nil, err
	}
	options := bolt.Options{InitialMmapSize: initialMmapSize(2*checked.size + 16<<30), NoSync: hooks.NoSync, NoGrowSync: hooks.NoSync}
	f, err := openBolt(path, options)
	if err != nil {
		return nil, err
	}
	f.hooks = hooks
	if !isSizedByMapping {
		f.preallocated, f.db.AllocSize = true, 0
	}
	// The last process may have been killed before it synced a commit, or the rename of a file that it had shrunk.
	if err := cmp.Or(syncFile(hooks, f.handle), syncDir(hooks, filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

// On Windows a file is as long as its mapping, and bbolt must size both.
const isSizedByMapping = runtime.GOOS == "windows"

// initialMmapSize maps far more than the file holds, because remapping waits for every reader.
func initialMmapSize(size int64) int {
	if isSizedByMapping || math.MaxInt == math.MaxInt32 {
		return 0
	}
	return int(size)
}

// openChecked opens a file for reading, having checked its pages.
func openChecked(path string, leaves int) (*file, error) {
	// The lock comes first, since a file that is being written looks damaged.
	f, opening := openBolt(path, bolt.Options{ReadOnly: true})
	if errors.Is(opening, ErrLocked) {
		return nil, opening
	}
	var free int64
	handle, err := os.Open(path)
	if err == nil {
		defer handle.Close()
		free, err = boltpage.Verify(handle, leaves)
	}
	if opening != nil {
		return nil, cmp.Or(err, opening)
	}
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	f.verifiedFree = free
	return f, nil
}

// createFile never leaves a half-written file at path, not even after a power cut.
func createFile(path string) error {
	f, err := newTemporaryFile(filepath.Dir(path), filepath.Base(path)+UnfinishedSuffix+"*", bolt.Options{})
	if err != nil {
		return err
	}
	temporary := f.handle.Name()
	// Unlike a rename, a link cannot replace the file of a process that got there first.
	err = f.close()
	if err == nil {
		err = os.Link(temporary, path)
	}
	if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	return errors.Join(err, os.Remove(temporary), durable.SyncDir(filepath.Dir(path)))
}

// openScratchFile unlinks the file at once, so that not even SIGKILL leaves it behind.
func openScratchFile(dir string) (*file, error) {
	f, err := newTemporaryFile(dir, "dedup-scratch-*", bolt.Options{NoSync: true, NoGrowSync: true, InitialMmapSize: initialMmapSize(1 << 30)})
	if err != nil {
		return nil, err
	}
	if os.Remove(f.handle.Name()) != nil {
		f.leftover = f.handle.Name()
	}
	f.start = mapStart(f.handle, scratchInMemory)
	return f, nil
}

func newTemporaryFile(dir, pattern string, options bolt.Options) (*file, error) {
	empty, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return nil, err
	}
	defer empty.Close()
	f, err := openBolt(empty.Name(), options)
	if err == nil {
		err = f.commit(initialize)
		if err != nil {
			err = errors.Join(err, f.close())
		}
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(empty.Name()))
	}
	return f, nil
}

func openBolt(path string, options bolt.Options) (*file, error) {
	f := &file{}
	options.Timeout, options.PageSize = lockTimeout, boltpage.Size
	options.OpenFile = func(path string, flags int, _ os.FileMode) (_ *os.File, err error) {
		f.handle, err = os.OpenFile(path, flags&^os.O_CREATE, 0)
		return f.handle, err
	}
	err := guard(func() (err error) {
		f.db, err = bolt.Open(path, 0, &options)
		if err != nil {
			return err
		}
		_, err = f.measure()
		return err
	})
	// While this process waited for the lock, the process that held it may have put another file at the path.
	if err == nil && !f.isAt(path) {
		return nil, errors.Join(ErrLocked, f.close())
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrLocked
	}
	if err != nil {
		_ = f.handle.Close() // Most often bbolt has closed it already.
		return nil, err
	}
	boltpage.AdviseRandom(f.handle)
	return f, nil
}

func (f *file) isAt(path string) bool {
	opened, openedErr := f.handle.Stat()
	named, namedErr := os.Stat(path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}

// measure updates size and used, and returns the number of the last commit.
func (f *file) measure() (commit int, err error) {
	// After a stat, Linux gives the next write a new modification time, which its sync may have to write too.
	if !f.preallocated {
		info, err := f.handle.Stat()
		if err != nil {
			return 0, err
		}
		f.size = info.Size()
	}
	err = f.db.View(func(tx *bolt.Tx) error {
		commit, f.used = tx.ID(), tx.Size()
		return nil
	})
	return commit, err
}

// view runs fn in a read transaction, which is nil if there is no file yet.
func (f *file) view(fn func(*bolt.Tx) error) error {
	if f == nil {
		return guard(func() error { return fn(nil) })
	}
	return guard(func() error { return f.db.View(fn) })
}

func (f *file) commit(fn func(*bolt.Tx) error) error {
	var attempt int
	var obsolete int64
	return guard(func() error {
		err := f.db.Update(func(tx *bolt.Tx) error {
			f.writing, attempt = tx, tx.ID()
			err := fn(tx)
			obsolete = obsoleteBytes(tx)
			return err
		})
		// If only the last sync failed, or the file is no longer mapped, the commit cannot be undone.
		if last, lost := f.measure(); lost != nil || err != nil && last >= attempt {
			return fmt.Errorf("%w: %w", errOutcomeUnknown, cmp.Or(err, lost))
		}
		if err == nil {
			f.obsolete = obsolete
		}
		return err
	})
}

func (f *file) close() error {
	unmap(f.start)
	if f.writing != nil && f.writing.DB() != nil {
		return f.handle.Close()
	}
	err := f.db.Close()
	if f.leftover != "" {
		err = errors.Join(err, os.Remove(f.leftover))
	}
	return err
}
