package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	gzipMagic, gzipExtension = "\x1f\x8b", ".gz"
	zstdMagic, zstdExtension = "\x28\xb5\x2f\xfd", ".zst"
	// defaultZstdWindow is the largest window that the zstd program accepts by default.
	defaultZstdWindow = 128 << 20
)

// Decompress returns the contents of in, which is plain, gzip or zstd. The result
// holds only memory, so it needs no closing.
func Decompress(in io.Reader) (io.Reader, error) {
	return DecompressWithin(in, defaultZstdWindow, func() error { return nil })
}

// DecompressWithin is [Decompress] for a caller with a memory budget. A zstd decoder keeps
// up to window bytes, so reserve is called before one is created, and may return an error.
func DecompressWithin(in io.Reader, window uint64, reserve func() error) (io.Reader, error) {
	// Reads that are larger than the buffer bypass it.
	buffered := bufio.NewReaderSize(in, len(zstdMagic))
	magic, err := buffered.Peek(len(zstdMagic))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(magic, []byte(gzipMagic)):
		unzipped, err := gzip.NewReader(bufio.NewReader(buffered))
		if err != nil {
			return nil, fmt.Errorf("the gzip header is broken: %w", err)
		}
		return unzipped, nil
	case isZstd(magic):
		if err := reserve(); err != nil {
			return nil, err
		}
		// With a concurrency of one, the decoder starts no goroutine.
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window), zstd.WithDecoderMaxMemory(window))
		return zstdReader{decoder, window}, err
	default:
		return buffered, nil
	}
}

// isZstd also accepts a skippable frame, with which pzstd's files start.
func isZstd(magic []byte) bool {
	return string(magic) == zstdMagic || len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18"
}

// zstdReader adds context to the decoder's errors.
type zstdReader struct {
	decoder *zstd.Decoder
	window  uint64
}

func (r zstdReader) Read(b []byte) (int, error) {
	n, err := r.decoder.Read(b)
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return n, fmt.Errorf("the zstd stream is broken, or needs a window of over %d MiB: compress it without --long or --ultra", r.window>>20)
	default:
		return n, fmt.Errorf("in the zstd stream: %w", err)
	}
}

// Compress returns a writer that compresses as the name's extension says, .gz or .zst,
// and otherwise passes bytes as they are. Closing it does not close w.
func Compress(w io.Writer, name string) io.WriteCloser {
	switch extension(name) {
	case gzipExtension:
		return gzip.NewWriter(w)
	case zstdExtension:
		// Only a bad option is an error. With no frame, an empty output would look truncated.
		encoder, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
		return encoder
	default:
		return plainWriter{w}
	}
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

// IsCompressed reports whether a file's extension is that of gzip or zstd.
func IsCompressed(name string) bool {
	return extension(name) == gzipExtension || extension(name) == zstdExtension
}

func extension(name string) string { return strings.ToLower(filepath.Ext(name)) }
