package batch

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"metering.dev/dedup/engine/record"
)

func (f *files) readAll(ctx context.Context, inputs []input, fill filler) error {
	for _, in := range inputs {
		c := chunk{input: in}
		if err := f.read(ctx, c, fill); err != nil {
			return fmt.Errorf("%s: %w", c.source(), err)
		}
	}
	return nil
}

func (f *files) read(ctx context.Context, c chunk, fill filler) (err error) {
	// These few would not be known for the start of a compressed stream.
	if c.size >= 0 && c.size < 4 && record.IsCompressed(c.name) {
		return errors.New("it has next to no bytes, so its compressed stream is cut off")
	}
	file, err := f.open(ctx, c.input)
	if err != nil {
		return err
	}
	// A failed download is the cause, whatever a decoder made of the missing bytes.
	defer func() { err = cmp.Or(file.Close(), err) }()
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
		return readParquet(c, file, content, fill)
	}

	reader, err := record.NewReader(content, options)
	if err != nil {
		return err
	}
	c.isBlank = reader.Empty()
	return fill(c, func(c *chunk) error {
		if c.isBlank {
			return io.EOF
		}
		if len(c.records) == 0 {
			reader.Use(c.text)
		}
		rec, err := reader.Read()
		if err == nil {
			c.records = append(c.records, rec)
		}
		return err
	}, func(c *chunk) {
		c.layout, c.read = reader.Layout(), counted.bytes
		if c.isLast {
			c.warnings = reader.Warnings()
		}
	})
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
