// Package record does the framing: it cuts a stream of NDJSON, JSON or CSV into
// records, and writes records back. It never changes what a record says, and it
// leaves to package key the question of whether a JSON record is well formed.
package record

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// MaxSize is the size in bytes of the largest record.
const MaxSize = 8 << 20

// keptOfTooLarge is how much of a larger record is kept, to recognise it by.
const keptOfTooLarge = 1 << 10

// ErrTooLarge is the fault of a record that is larger than [MaxSize].
var ErrTooLarge = errors.New("the record is larger than 8 MiB; only its first 1 KiB is shown")

// Record is one JSON value or one CSV row.
type Record struct {
	// Bytes is the record as it was written, without its line end.
	Bytes []byte
	// Line is the line of its input on which the record starts, counted from 1.
	Line int
	// Header is the header of a CSV row, and nil for JSON.
	Header *Header
	// Err is a fault that spoils this record and not its neighbours.
	Err error
}

var errNotUTF8 = errors.New("the row or its header is not UTF-8, so it cannot be delivered as JSON")

// CheckJSON returns the error that [Record.AppendJSON] would.
func (r *Record) CheckJSON() error {
	if r.Header != nil && (!utf8.Valid(r.Bytes) || !utf8.Valid(r.Header.line)) {
		return errNotUTF8
	}
	return nil
}

// AppendJSON appends a valid record as one line of JSON, without a line end. A CSV
// row becomes an object of strings.
func (r *Record) AppendJSON(dst []byte) ([]byte, error) {
	if r.Header != nil {
		return r.Header.appendObject(dst, r.Bytes)
	}
	return appendOneLine(dst, r.Bytes), nil
}

func (r *Record) spoilAsTooLarge() {
	r.Bytes, r.Err = bytes.Clone(r.Bytes[:min(len(r.Bytes), keptOfTooLarge)]), ErrTooLarge
}

// FramingError is a fault after which records can no longer be told apart, such as
// an unclosed quote or a cut-off array.
type FramingError struct {
	Line int
	Err  error
}

func (e *FramingError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *FramingError) Unwrap() error { return e.Err }

// Format is a way of laying out records.
type Format string

// The formats.
const (
	// Detect tells CSV from JSON by the input's first bytes.
	Detect Format = ""
	// NDJSON is one record a line, unless the input plainly is an array of objects.
	NDJSON Format = "ndjson"
	// JSON is an array of records, or records one after another, each starting a line.
	JSON Format = "json"
	// CSV is a header and rows, separated by commas, semicolons, tabs or bars.
	CSV Format = "csv"
)

// FormatOf returns the format that a file's name announces, or [Detect].
func FormatOf(name string) Format {
	if IsCompressed(name) {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	switch ending(name) {
	case ".ndjson", ".jsonl":
		return NDJSON
	case ".json":
		return JSON
	case ".csv", ".tsv":
		return CSV
	default:
		return Detect
	}
}

// Layout is how an input is written, so that an output can be written alike.
type Layout struct {
	// header is nil for JSON.
	header    *Header
	array     bool
	lineEnd   string
	titleRows int
}

// Header returns the header of a CSV input, and nil for JSON.
func (l Layout) Header() *Header { return l.header }

// IsArray reports whether the records are the elements of a JSON array.
func (l Layout) IsArray() bool { return l.array }

// TitleRows returns how many rows above the header were passed over, not counting empty ones.
func (l Layout) TitleRows() int { return l.titleRows }
