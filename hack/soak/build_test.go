package soak

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// edit changes the engine's source for one build, so that the product needs no hooks.
type edit struct{ file, from, to string }

// The lines that a restless engine writes to standard error.
const (
	flushBegins = "a flush begins"
	mergeBegins = "a merge begins"
	upkeepEnds  = "upkeep ends"
)

// restless makes an engine flush and merge all the time, mark those transactions, and
// retry a delivery at once.
var restless = []edit{
	{"store/store.go", "sizes{table: 1 << 18, run: 1 << 16, pile: fanOut, block: 2020, spare: 8 << 20}", "sizes{table: 256, run: 128, pile: 3, block: 256, spare: 16 << 10}"},
	{"store/upkeep.go", "err := s.write(", fmt.Sprintf(`if flushed != nil {
		println(%q)
	} else if len(old) > 1 {
		println(%q)
	}
	defer println(%q)
	err := s.write(`, flushBegins, mergeBegins, upkeepEnds)},
	{"internal/backoff/backoff.go", "100 * time.Millisecond", "100 * time.Microsecond"},
}

var building sync.Mutex

// build returns the path of the engine with the given edits, never under the race detector.
func build(t *testing.T, name string, edits ...edit) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	program := filepath.Join(scratch, name)
	if _, err := os.Stat(program); err == nil {
		return program
	}
	source, err := filepath.Abs("../../engine")
	must(t, err)
	// go test reuses a result until a file that the test itself has looked at changes.
	must(t, filepath.WalkDir(source, func(_ string, _ fs.DirEntry, err error) error { return err }))
	cmd := exec.CommandContext(t.Context(), "go", "build", "-race=false", "-buildvcs=false", "-ldflags=-s -w",
		"-overlay", overlay(t, source, edits), "-o", program, filepath.Join(source, "cmd/dedup"))
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", name, err, output)
	}
	return program
}

// overlay returns a file for go build -overlay. Each edit must be to a file of its own.
func overlay(t *testing.T, source string, edits []edit) string {
	t.Helper()
	replace := map[string]string{}
	for _, e := range edits {
		path := filepath.Join(source, e.file)
		text, err := os.ReadFile(path)
		must(t, err)
		if n := strings.Count(string(text), e.from); n != 1 {
			t.Fatalf("engine/%s holds %q %d times, not once: bring the edit up to date", e.file, e.from, n)
		}
		replace[path] = tempFile(t, strings.Replace(string(text), e.from, e.to, 1))
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(t, err)
	return tempFile(t, string(text))
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
