package batch

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"metering.dev/dedup/engine/internal/parquetfile"
	"metering.dev/dedup/engine/record"
)

// A chunk ends at whichever of these comes first.
const (
	chunkRecords = 4096
	chunkBytes   = 1 << 20
)

// chunk is consecutive records of one input. An input that has a layout gives at
// least one, even with no records.
type chunk struct {
	input
	records []record.Record
	layout  record.Layout
	// A Parquet file has a schema in place of a layout, and a row for each record.
	schema *parquetfile.Schema
	rows   []parquetfile.Row
	// read is how many bytes of the input have been read.
	read   int64
	isLast bool
	// doubt is set for CSV history whose first row may not be its header.
	doubt error
}

// format is JSON for lines too.
func (c *chunk) format() record.Format {
	switch {
	case c.schema != nil:
		return Parquet
	case c.layout.Header() != nil:
		return record.CSV
	default:
		return record.JSON
	}
}

func (c *chunk) source() string {
	if c.name == Standard {
		return "stdin"
	}
	return c.name
}

// readAhead frames the inputs on a goroutine of its own, which overlaps reading with
// judging and lets a run be interrupted while a pipe is silent.
func (f *files) readAhead(ctx context.Context, inputs []input) iter.Seq2[chunk, error] {
	return func(yield func(chunk, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		chunks, ended := make(chan chunk), make(chan error, 1)
		go func() {
			ended <- f.readAll(ctx, inputs, func(c chunk) error {
				select {
				case chunks <- c:
					return nil
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			})
		}()
		for {
			select {
			case c := <-chunks:
				if !yield(c, nil) {
					return
				}
			case err := <-ended:
				if err != nil {
					yield(chunk{}, err)
				}
				return
			case <-ctx.Done():
				yield(chunk{}, context.Cause(ctx))
				return
			}
		}
	}
}

func (f *files) readAll(ctx context.Context, inputs []input, emit func(chunk) error) error {
	for _, in := range inputs {
		c := chunk{input: in}
		if err := f.read(ctx, c, emit); err != nil {
			return fmt.Errorf("%s: %w", c.source(), err)
		}
	}
	return nil
}

func (f *files) read(ctx context.Context, c chunk, emit func(chunk) error) error {
	// These few would not be known for the start of a compressed stream.
	if c.size >= 0 && c.size < 4 && record.IsCompressed(c.name) {
		return errors.New("it has next to no bytes, so its compressed stream is cut off")
	}
	file, err := f.open(ctx, c.input)
	if err != nil {
		return err
	}
	defer file.Close()
	counted := &countingReader{Reader: file}
	buffered := bufio.NewReaderSize(counted, 64<<10)
	plain, err := record.Decompress(buffered)
	if err != nil {
		return err
	}
	content := bufio.NewReader(plain)
	options := record.Options{Format: cmp.Or(f.Format, formatOf(c.name)), CSV: f.CSV}
	if c.isHistory {
		// What was billed may be in another format than what is coming in, and than its name says.
		if options.Format, err = record.CorrectFormat(cmp.Or(formatOf(c.name), f.Format), content); err != nil {
			return err
		}
		options.CSV.OnDoubt = func(doubt error) { c.doubt = doubt }
	}
	if options.Format == Parquet || options.Format == record.Detect && startsAsParquet(content) {
		return readParquet(c, file, content, emit)
	}

	reader, err := record.NewReaderWith(content, options)
	if err != nil || reader.Empty() {
		return err
	}
	return fill(c, func(c *chunk) error {
		rec, err := reader.Read()
		if err == nil {
			c.records = append(c.records, rec)
		}
		return err
	}, func(c chunk) error {
		c.layout, c.read = reader.Layout(), counted.bytes
		return emit(c)
	})
}

// fill emits chunks like c, to which add appends one record at a time until [io.EOF].
func fill(c chunk, add func(*chunk) error, emit func(chunk) error) error {
	for size := 0; ; {
		err := add(&c)
		if c.isLast = errors.Is(err, io.EOF); c.isLast {
			return emit(c)
		}
		if err != nil {
			return err
		}
		if size += len(c.records[len(c.records)-1].Bytes); len(c.records) < chunkRecords && size < chunkBytes {
			continue
		}
		if err := emit(c); err != nil {
			return err
		}
		c.records, c.rows, size = make([]record.Record, 0, len(c.records)), make([]parquetfile.Row, 0, len(c.rows)), 0
	}
}

type countingReader struct {
	io.Reader
	bytes int64
}

func (r *countingReader) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	r.bytes += int64(n)
	return n, err
}
