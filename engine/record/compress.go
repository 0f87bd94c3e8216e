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
	gzipMagic, gzipEnding = "\x1f\x8b", ".gz"
	zstdMagic, zstdEnding = "\x28\xb5\x2f\xfd", ".zst"
	// fileWindow is the most that the zstd program itself reads without being told to.
	fileWindow = 128 << 20
)

// Decompress returns the contents of in, which is plain, gzip or zstd. The result
// holds only memory, so it needs no closing.
func Decompress(in io.Reader) (io.Reader, error) {
	return DecompressWithin(in, fileWindow, func() error { return nil })
}

// DecompressWithin is [Decompress] for a caller who counts memory. A zstd decoder
// keeps up to window bytes, so reserve is called before one is made, and may refuse.
func DecompressWithin(in io.Reader, window uint64, reserve func() error) (io.Reader, error) {
	buffered := bufio.NewReader(in)
	magic, err := buffered.Peek(len(zstdMagic))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(magic, []byte(gzipMagic)):
		unzipped, err := gzip.NewReader(buffered)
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

// isZstd knows a skippable frame too, which is what pzstd starts with.
func isZstd(magic []byte) bool {
	return string(magic) == zstdMagic || len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18"
}

// zstdReader says what the decoder's errors are about.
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

// Compress returns a writer that compresses as the name's ending says, .gz or .zst,
// and otherwise passes bytes as they are. Closing it does not close w.
func Compress(w io.Writer, name string) io.WriteCloser {
	switch ending(name) {
	case gzipEnding:
		return gzip.NewWriter(w)
	case zstdEnding:
		// Only a bad option is an error. With no frame, an empty output would look cut off.
		encoder, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
		return encoder
	default:
		return plainWriter{w}
	}
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

// IsCompressed reports whether a file's name announces gzip or zstd.
func IsCompressed(name string) bool { return ending(name) == gzipEnding || ending(name) == zstdEnding }

func ending(name string) string { return strings.ToLower(filepath.Ext(name)) }
