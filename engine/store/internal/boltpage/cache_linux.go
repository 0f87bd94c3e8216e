package boltpage

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// The kernel may ignore advice, so the failure to give some is ignored too.

// AdviseRandom stops the kernel from guessing which pages of a file will be read next. With keys that are hashes,
// it would mostly guess wrong.
func AdviseRandom(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_RANDOM) }

func willNeed(file *os.File, offset, size int64) {
	_ = unix.Fadvise(int(file.Fd()), offset, size, unix.FADV_WILLNEED)
}

var errNotCached = errors.New("the page is not in the page cache")

// pageCache reads only what is cached of a file, and starts reading anything else that it is asked for.
type pageCache struct{ file *os.File }

func (c pageCache) ReadAt(b []byte, offset int64) (int, error) {
	// On a file system that lacks the flag, nothing counts as cached.
	if n, _ := unix.Preadv2(int(c.file.Fd()), [][]byte{b}, offset, unix.RWF_NOWAIT); n == len(b) {
		return n, nil
	}
	willNeed(c.file, offset, int64(len(b)))
	return 0, errNotCached
}
