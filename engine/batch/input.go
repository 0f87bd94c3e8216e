package batch

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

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
	source  string
	layout  record.Layout
	records []record.Record
}

// readAhead frames the inputs on a goroutine of its own, which overlaps reading with
// judging and lets a run be interrupted while a pipe is silent.
func readAhead(ctx context.Context, paths []string, job Job) iter.Seq2[chunk, error] {
	return func(yield func(chunk, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		chunks, ended := make(chan chunk), make(chan error, 1)
		go func() {
			ended <- readAll(paths, job, func(c chunk) error {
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

func readAll(paths []string, job Job, emit func(chunk) error) error {
	for _, path := range paths {
		if err := readFile(path, job, emit); err != nil {
			return err
		}
	}
	return nil
}

func readFile(path string, job Job, emit func(chunk) error) error {
	source, in := "stdin", job.Stdin
	if path != Standard {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() == 0 && isGzipName(path) {
			return fmt.Errorf("%s: it has no bytes, so its gzip stream is cut off", path)
		}
		source, in = path, file
	}
	if err := frame(source, in, cmp.Or(job.Format, record.FormatOf(path)), emit); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}

func frame(source string, in io.Reader, format record.Format, emit func(chunk) error) error {
	in, err := record.Decompress(bufio.NewReaderSize(in, 64<<10))
	if err != nil {
		return err
	}
	reader, err := record.NewReader(in, format)
	if err != nil || reader.Empty() {
		return err
	}
	var records []record.Record
	for size := 0; ; {
		rec, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return emit(chunk{source, reader.Layout(), records})
		}
		if err != nil {
			return err
		}
		records = append(records, rec)
		if size += len(rec.Bytes); len(records) < chunkRecords && size < chunkBytes {
			continue
		}
		if err := emit(chunk{source, reader.Layout(), records}); err != nil {
			return err
		}
		records, size = make([]record.Record, 0, len(records)), 0
	}
}
