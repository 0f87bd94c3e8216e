package server

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"metering.dev/dedup/engine/internal/tokenset"
)

// kubeletLink leads to the current version of a Secret's volume. The kubelet never changes a version: it
// writes another, moves the link, and deletes the old one.
const kubeletLink = "..data"

// tokenDir is what a directory of named tokens held when it was read.
type tokenDir struct {
	files map[string][]byte
	// version is the target of the [kubeletLink], if there is one.
	version string
	// err is set if files may lack some tokens.
	err error
}

// readTokenDir never falls back on the last contents, since those may hold a revoked token.
func readTokenDir(path string, last tokenDir) (dir tokenDir) {
	version := func() string {
		target, _ := os.Readlink(filepath.Join(path, kubeletLink)) // Without the link, path itself is read.
		return target
	}
	for range 3 {
		dir.version = version()
		if dir.version != "" && dir.version == last.version && last.err == nil {
			return last
		}
		dir.files, dir.err = readTokenFiles(filepath.Join(path, dir.version))
		if version() == dir.version {
			return dir
		}
	}
	return tokenDir{err: fmt.Errorf("%s keeps changing while it is read", path)}
}

// readTokenFiles returns the files that it can read, even with an error.
func readTokenFiles(path string) (map[string][]byte, error) {
	entries, failure := os.ReadDir(path)
	files := map[string][]byte{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		switch data, err := readTokenFile(filepath.Join(path, entry.Name())); {
		case err == nil:
			files[entry.Name()] = data
		case !errors.Is(err, fs.ErrNotExist):
			failure = err
		}
	}
	return files, failure
}

// readTokenFile reads only enough of a large file to show that it is too large. Anything but a regular
// file reads as empty, since opening a pipe would block.
func readTokenFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, tokenset.MaxBytes+1))
}
