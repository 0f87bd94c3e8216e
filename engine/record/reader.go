package record

import (
	"bytes"
	"cmp"
	"io"
)

// Reader splits an input into records.
type Reader struct {
	source source
	layout Layout
	empty  bool
	// Only one of these is set: rows for CSV, and values for JSON.
	rows   *csvFramer
	values *jsonFramer
	// envelopes is nil unless a record could be an envelope.
	envelopes  *envelopeWatch
	hasRecords bool
}

// NewReader reads as far into the input as it takes to learn its layout. A byte
// order mark selects UTF-8 or UTF-16; without one, bytes pass as they are.
func NewReader(in io.Reader, options Options) (*Reader, error) {
	decoded := decode(in)
	r := &Reader{source: source{in: getBuffer(decoded), line: 1}}
	s, format := &r.source, options.Format
	if err := refuseBinary(s.head()); err != nil {
		return nil, err
	}
	if format == Detect {
		format = detect(s.head(), options.CSV)
	}
	var err error
	if format == CSV {
		r.rows = &csvFramer{source: s}
		r.layout.header, err = r.rows.readHeader(decoded, options.CSV)
		r.layout.titleRows = r.rows.found.TitleRows
		r.empty = r.layout.header == nil
	} else {
		if format != Lines && endsLinesWithCR(s.head()) {
			s.restart(crToLF{io.MultiReader(bytes.NewReader(bytes.Clone(s.peek(1))), decoded)})
		}
		member := &memberFinder{name: options.RecordsIn}
		values := &jsonFramer{source: s, strictLines: format == NDJSON || format == Lines, wholeLines: format == Lines, member: member}
		_, ok := values.skipSpace()
		if format != Lines {
			r.envelopes, values.arrays = &envelopeWatch{member: member}, values.opensArray()
		}
		r.values, r.empty, r.layout.array = values, !ok, values.arrays
	}
	return r, cmp.Or(s.failure(), err)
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

// Read returns the next record, whose bytes stay valid unless [Reader.Use] is given their
// buffer again. The error is [io.EOF] after the last record, and otherwise a [*FramingError].
func (r *Reader) Read() (record Record, err error) {
	if r.rows != nil {
		record, err = r.rows.next()
	} else {
		record, err = r.values.next()
	}
	if r.source.err != nil {
		err = cmp.Or(r.source.failure(), err)
		r.source.releaseIfRead()
	}
	if err != nil {
		return Record{}, err
	}
	if r.envelopes != nil && (!r.hasRecords || record.Err != nil || mayEndWithArray(record.Bytes)) {
		r.envelopes.check(&record, !r.hasRecords)
	}
	r.hasRecords = true
	return record, nil
}

// Use makes the Reader store the next records in buffer, until that is full. This lets a
// caller reuse the memory of records that it no longer needs.
func (r *Reader) Use(buffer []byte) {
	buffer = append(buffer[:0], r.source.current()...)
	r.source.block, r.source.start = buffer, 0
}
