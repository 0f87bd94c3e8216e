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

// ReadToken returns the bearer token in a file. An empty file is an error: it never turns authentication off.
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

// tokenFile caches a token, so that most requests only stat the file. A rotation still takes effect at
// once, or within a second if it keeps the same inode and modification time.
type tokenFile struct {
	path string
	last atomic.Pointer[cachedToken]
}

type cachedToken struct {
	token string
	of    fs.FileInfo
	at    time.Time
}

// mtimeGranularity is the coarsest resolution of modification times. A newer file could still change
// unnoticed.
const mtimeGranularity = 2 * time.Second

func (f *tokenFile) read() (string, error) {
	now := time.Now()
	info, err := os.Stat(f.path)
	if last := f.last.Load(); err == nil && last != nil && now.Sub(last.at) < time.Second &&
		os.SameFile(info, last.of) && info.ModTime().Equal(last.of.ModTime()) {
		return last.token, nil
	}
	token, failure := ReadToken(f.path)
	if err == nil && failure == nil && now.Sub(info.ModTime()) > mtimeGranularity {
		f.last.Store(&cachedToken{token, info, now})
	}
	return token, failure
}

// readOptional returns "" if there is no file: removing the admin token's is how it is revoked.
func (f *tokenFile) readOptional() (string, error) {
	token, err := f.read()
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return token, err
}
