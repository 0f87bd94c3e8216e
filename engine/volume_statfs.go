//go:build linux || darwin

package engine

import "syscall"

// volumeSpace returns the size of the file system that holds dir and the bytes left
// in it, or zeros if they are unknown.
func volumeSpace(dir string) (size, free int64) {
	var fs syscall.Statfs_t
	if syscall.Statfs(dir, &fs) != nil {
		return 0, 0
	}
	block := uint64(fs.Bsize)
	return int64(fs.Blocks * block), int64(fs.Bavail * block)
}
