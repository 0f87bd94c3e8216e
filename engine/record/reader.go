package record

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// sniffSize is how much of an input is enough to tell its format.
const sniffSize = 4 << 10

// Reader cuts an input into records.
type Reader struct {
	source source
	layout Layout
	empty  bool
	frame  func() (Record, error)
}

// Decompress returns the contents of in, which is plain or gzip.
func Decompress(in io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(in)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) != "\x1f\x8b" {
		return buffered, nil
	}
	unzipped, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, fmt.Errorf("the gzip header is broken: %w", err)
	}
	return unzipped, nil
}

// NewReader reads as far into the input as it takes to learn its layout. A byte
// order mark selects UTF-8 or UTF-16; without one, bytes pass as they are.
func NewReader(in io.Reader, format Format) (*Reader, error) {
	decoded := transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	r := &Reader{source: source{in: bufio.NewReaderSize(decoded, chunkSize), line: 1}}
	s := &r.source
	if format == Detect {
		format = detect(s.peek(sniffSize))
	}
	var err error
	if format == CSV {
		rows := &csvFramer{source: s}
		r.layout.header, err = rows.readHeader()
		r.frame, r.empty = rows.next, r.layout.header == nil
	} else {
		values := &jsonFramer{source: s, strictLines: format == NDJSON}
		_, ok := values.skipSpace()
		values.arrays = values.opensArray()
		r.frame, r.empty, r.layout.array = values.next, !ok, values.arrays
	}
	return r, cmp.Or(s.failure(), err)
}

// detect takes an input for CSV only if its first line has a separator and no line
// starts like JSON, so that a bad first line cannot turn NDJSON into a table.
func detect(head []byte) Format {
	format := Detect
	for line := range bytes.Lines(head) {
		switch line = bytes.TrimSpace(line); {
		case len(line) == 0:
		case line[0] == '{' || line[0] == '[':
			return JSON
		case format == Detect && bytes.ContainsAny(line, separators):
			format = CSV
		case format == Detect:
			format = JSON
		}
	}
	return cmp.Or(format, JSON)
}

// Empty reports whether the input holds nothing but white space, and so has no layout.
func (r *Reader) Empty() bool { return r.empty }

// Layout returns how the input is written. Its line end is known once a record
// has been read.
func (r *Reader) Layout() Layout {
	layout := r.layout
	layout.lineEnd = cmp.Or(r.source.lineEnd, "\n")
	return layout
}

// Read returns the next record, whose bytes stay valid. The error is [io.EOF] after
// the last record, and otherwise a [*FramingError].
func (r *Reader) Read() (Record, error) {
	record, err := r.frame()
	if err = cmp.Or(r.source.failure(), err); err != nil {
		return Record{}, err
	}
	return record, nil
}
