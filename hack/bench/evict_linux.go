package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// evict takes a file, which no process may have mapped, out of the page cache.
func evict(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Dirty pages would stay.
	if err := file.Sync(); err != nil {
		return err
	}
	return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
}
