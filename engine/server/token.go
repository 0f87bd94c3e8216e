package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// ReadToken returns the bearer token in a file. It never takes an empty file to mean
// that none is needed.
func ReadToken(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading a token: %w", err)
	}
	token := strings.TrimSpace(string(data))
	if token == "" || !isPrintable(token) {
		return "", fmt.Errorf("the token file %s must hold one line of printable ASCII", path)
	}
	return token, nil
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// readAdminToken returns "" if there is none: removing the file is how the admin routes are closed.
func readAdminToken(path string) (string, error) {
	token, err := ReadToken(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return token, err
}

// tokenFile spares most requests the reading of a file. A rotation still counts at once, or
// within a second if it keeps the file and its time of modification.
type tokenFile struct {
	path string
	last atomic.Pointer[reading]
}

type reading struct {
	token string
	of    fs.FileInfo
	at    time.Time
}

// coarsestTick is how long a file may go on changing under one time of modification.
const coarsestTick = 2 * time.Second

func (f *tokenFile) read() (string, error) {
	now := time.Now()
	info, err := os.Stat(f.path)
	if last := f.last.Load(); err == nil && last != nil && now.Sub(last.at) < time.Second &&
		os.SameFile(info, last.of) && info.ModTime().Equal(last.of.ModTime()) {
		return last.token, nil
	}
	token, failure := ReadToken(f.path)
	if err == nil && failure == nil && now.Sub(info.ModTime()) > coarsestTick {
		f.last.Store(&reading{token, info, now})
	}
	return token, failure
}
