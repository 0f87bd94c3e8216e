package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	counts = `type Counts struct { Total int; last string }
func (*Counts) Add(n int) {}
`
	released = `package meter
import "io"
` + counts + `
type Report struct { Counts; Name string }
type Sink interface { io.Closer; Put(Report) }
type Page[T any] struct { Items []T }
func (Page[T]) First() (first T) { return first }
type Code string
const Duplicate Code = "DUPLICATE"
const Limit = 8
var ErrFull error
func Open(dir string) (*handle, Page[Counts]) { return nil, Page[Counts]{} }
type handle struct{}
func (*handle) Flush() {}
`
)

func loadFiles(t *testing.T, files map[string]string) module {
	t.Helper()
	dir := t.TempDir()
	files["go.mod"] = "module example.com/product\ngo 1.26\n"
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	m, err := load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestCheck(t *testing.T) {
	listing := list(loadFiles(t, map[string]string{"meter/meter.go": released, "extra/extra.go": "package extra\nfunc Help() {}"}))
	const moved = "import \"example.com/product/internal/tally\"\ntype Counts = tally.Counts\n"
	for _, c := range []struct {
		name, from, to string
		// internal is the source of the package internal/tally.
		internal string
		// want is empty for a compatible change.
		want string
	}{
		{name: "nothing"},
		{name: "a new field", from: "Total int", to: "Total, Peak int"},
		{name: "a renamed unexported type", from: "handle", to: "file"},
		{name: "a type moved behind an alias", from: counts, to: moved, internal: counts},
		{name: "a moved type loses a field", from: counts, to: moved, internal: strings.Replace(counts, "Total", "Sum", 1), want: "Counts.Total: removed"},
		{name: "a removed function", from: "func Open", to: "func open", want: "Meter_Open: removed"},
		{name: "a removed variable", from: "ErrFull", to: "errFull", want: "Meter_ErrFull: removed"},
		{name: "a new parameter", from: "dir string", to: "dir string, n int", want: "Meter_Open: changed"},
		{name: "a changed constant", from: `"DUPLICATE"`, to: `"REPEAT"`, want: "Meter_Duplicate: value changed"},
		{name: "a struct stops being comparable", from: "last string", to: "last []string", want: "old is comparable, new is not"},
		{name: "a field stops being embedded", from: "{ Counts;", to: "{ Counts Counts;", want: "Report.Total: removed"},
		{name: "an interface grows", from: "Put(Report)", to: "Put(Report); Sync()", want: "Sink.Sync: added"},
		{name: "an unexported result loses a method", from: "Flush", to: "flush", want: "Flush: removed"},
		{name: "a generic type loses a method", from: "First", to: "Head", want: "First: removed"},
		{name: "a removed package", from: "package extra", to: "package main\nfunc main() {}", want: "Extra_Help: removed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := check(loadFiles(t, map[string]string{
				"meter/meter.go":          strings.ReplaceAll(released, c.from, c.to),
				"extra/extra.go":          strings.ReplaceAll("package extra\nfunc Help() {}", c.from, c.to),
				"internal/tally/tally.go": "package tally\n" + c.internal,
			}), listing)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
