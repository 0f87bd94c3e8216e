package batch

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// createUnnamed fails on file systems that cannot do it, such as NFS.
func createUnnamed(dir string) (*os.File, error) {
	file, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o666) //nolint:gosec // The umask decides.
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(linkTo(file)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func giveName(file *os.File, path string) error {
	if err := unix.Linkat(unix.AT_FDCWD, linkTo(file), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW); err != nil {
		return &os.PathError{Op: "link", Path: path, Err: err}
	}
	return nil
}

func linkTo(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }
