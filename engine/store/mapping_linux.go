package store

import (
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// releaseMapping leaves the file's pages to the page cache, from which they come back
// as they are read. The open transaction keeps the mapping in place, and a failure
// costs only memory.
func releaseMapping(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}
