package batch

import (
	"errors"
	"fmt"
	"io"

	"metering.dev/dedup/engine/internal/parquetfile"
	"metering.dev/dedup/engine/record"
)

// A writer writes the accepted records in the format of the first input.
type writer interface {
	// admit fails if the chunk's records cannot be written in that format.
	admit(c *chunk) error
	write(c *chunk, i int) error
	// Flush passes on what it can of the records so far.
	Flush() error
	Close() error
}

func newWriter(out io.Writer, name string, first *chunk) (writer, error) {
	switch named := formatOf(name); {
	case first.schema == nil && named == Parquet:
		return nil, fmt.Errorf("%w: the input is text, and %s would not be Parquet; write another ending", ErrBadPath, name)
	case first.schema == nil:
		return textWriter{record.NewWriter(out, first.layout)}, nil
	case named != Parquet && named != record.Detect:
		return nil, fmt.Errorf("%w: the input is Parquet, and so would %s be; write the ending .parquet", ErrBadPath, name)
	default:
		return parquetWriter{parquetfile.NewWriter(out, first.schema)}, nil
	}
}

type textWriter struct{ *record.Writer }

func (w textWriter) admit(c *chunk) error {
	if c.schema != nil {
		return errors.New("it is Parquet and the first input is not: run each format by itself")
	}
	return w.Admit(c.layout.Header())
}

func (w textWriter) write(c *chunk, i int) error { return w.Write(c.records[i]) }

type parquetWriter struct{ *parquetfile.Writer }

func (w parquetWriter) admit(c *chunk) error {
	if c.schema == nil {
		return errors.New("it is not Parquet and the first input is: run each format by itself")
	}
	return w.Admit(c.schema)
}

func (w parquetWriter) write(c *chunk, i int) error { return w.Write(c.rows[i]) }

// Flush does nothing, since no reader can use the file before its end.
func (parquetWriter) Flush() error { return nil }
