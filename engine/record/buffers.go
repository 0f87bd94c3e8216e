package record

import (
	"bufio"
	"bytes"
	"io"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A request of one record is a few hundred bytes. This file keeps it from leaving many kilobytes of buffers as garbage.

var buffers sync.Pool

func getBuffer(in io.Reader) *bufio.Reader {
	buffered, ok := buffers.Get().(*bufio.Reader)
	if !ok {
		buffered = bufio.NewReaderSize(nil, chunkSize)
	}
	buffered.Reset(in)
	return buffered
}

func putBuffer(buffered *bufio.Reader) {
	buffered.Reset(nil)
	buffers.Put(buffered)
}

// decode converts a short input at once, because a [transform.Reader] allocates buffers that cannot be reused.
func decode(in io.Reader) io.Reader {
	raw, decoder := getBuffer(in), unicode.BOMOverride(transform.Nop)
	short, end := raw.Peek(sniffSize)
	if end == nil {
		return transform.NewReader(raw, decoder)
	}
	defer putBuffer(raw)
	text, _, _ := transform.Bytes(decoder, short) // It replaces what it cannot decode.
	return &endedInput{*bytes.NewReader(text), end}
}

// endedInput is all of an input, and the error that ended it.
type endedInput struct {
	text bytes.Reader
	end  error
}

func (in *endedInput) Read(b []byte) (int, error) {
	if in.text.Len() == 0 {
		return 0, in.end
	}
	return in.text.Read(b)
}
