package server

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestATokenThatWasLongUnchangedRotatesAtOnce(t *testing.T) {
	long := time.Now().Add(-time.Hour)
	write := func(path, token string, at time.Time) {
		t.Helper()
		if err := os.WriteFile(path, []byte(token), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, at, at); err != nil {
			t.Fatal(err)
		}
	}
	for name, rotate := range map[string]func(path string) error{
		"in place": func(path string) error { return os.WriteFile(path, []byte("new"), 0o600) },
		"by a file as old": func(path string) error {
			write(path+".next", "new", long)
			return os.Rename(path+".next", path)
		},
	} {
		f := tokenFile{path: filepath.Join(t.TempDir(), "token")}
		write(f.path, "old", long)
		if token, err := f.read(); token != "old" || f.last.Load() == nil {
			t.Fatalf("%s: got %q and %v, and kept %v", name, token, err, f.last.Load())
		}
		if err := rotate(f.path); err != nil {
			t.Fatal(err)
		}
		if token, err := f.read(); token != "new" {
			t.Errorf("%s: got %q and %v", name, token, err)
		}
	}
}
