package record

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// chunkSize is the size of the buffers for reading and writing. Records are copied to
// blocks that start small, as most requests are, and grow to blockSize.
const (
	chunkSize = 8 << 10
	blockSize = 64 << 10
)

// source feeds the input to a framer in chunks, counts its lines, and collects
// the current record in bounded memory.
type source struct {
	in *bufio.Reader
	// unread is the unconsumed end of the buffer. Consumed bytes are discarded only before the next read.
	unread []byte
	// err is the error that ended the input, io.EOF included.
	err  error
	line int
	// lineEnd is the input's first line end, once one is seen.
	lineEnd string

	// The current record is block[start:]. Earlier records keep the bytes before it.
	block    []byte
	start    int
	overflow bool
}

// releaseIfRead gives up the buffer once the input has ended and all of it has been consumed.
func (s *source) releaseIfRead() {
	if s.err != nil && len(s.unread) == 0 && s.in != nil {
		putBuffer(s.in)
		s.in, s.unread = nil, nil
	}
}

// peek returns the unread bytes, at least n of them unless the input ends first.
func (s *source) peek(n int) []byte {
	if len(s.unread) < n && s.err == nil {
		s.read(n)
	}
	return s.unread
}

func (s *source) read(n int) {
	_, _ = s.in.Discard(s.in.Buffered() - len(s.unread))
	_, s.err = s.in.Peek(n)
	s.unread, _ = s.in.Peek(s.in.Buffered())
}

// restart makes the source read another input, from line 1.
func (s *source) restart(in io.Reader) {
	s.in.Reset(in)
	s.unread, s.err, s.line, s.lineEnd = nil, nil, 1, ""
	s.drop()
}

// head returns the first sniffSize unread bytes, whatever the sizes of the underlying reads.
func (s *source) head() []byte {
	buffered := s.peek(sniffSize)
	return buffered[:min(len(buffered), sniffSize)]
}

func (s *source) startsWith(text string) bool {
	return bytes.HasPrefix(s.peek(len(text)), []byte(text))
}

// skip consumes n bytes that peek has returned.
func (s *source) skip(n int) { s.unread = s.unread[n:] }

// keep consumes bytes that peek has returned, and adds them to the current record.
func (s *source) keep(b []byte) {
	s.skip(len(b))
	size := len(s.block) - s.start + len(b)
	// Allow one extra byte, which may turn out to be the CR of a line end.
	s.overflow = s.overflow || size > MaxSize+1
	if s.overflow {
		return
	}
	if len(s.block)+len(b) > cap(s.block) {
		s.block, s.start = append(make([]byte, 0, max(min(4*cap(s.block), blockSize), min(2*size, MaxSize+1))), s.block[s.start:]...), 0
	}
	s.block = append(s.block, b...)
}

// current returns what has been collected of the current record.
func (s *source) current() []byte { return s.block[s.start:] }

// drop discards what has been collected of the current record.
func (s *source) drop() { s.block, s.overflow = s.block[:s.start], false }

// take ends the current record, which started on the given line, and returns it.
// part is the subslice of the collected bytes to use.
func (s *source) take(part []byte, line int) Record {
	record := Record{Bytes: part[:len(part):len(part)], Line: line}
	s.start = len(s.block)
	if s.overflow || len(part) > MaxSize {
		record.markTooLarge()
		s.overflow = false
	}
	return record
}

// failure returns the error that cut the input short, or nil if there is none so far.
func (s *source) failure() error {
	if s.err == nil || len(s.unread) > 0 || errors.Is(s.err, io.EOF) {
		return nil
	}
	if errors.Is(s.err, io.ErrUnexpectedEOF) {
		return &FramingError{Line: s.line, Err: errors.New("the input is cut off")}
	}
	return &FramingError{Line: s.line, Err: s.err}
}

func (s *source) endLine(lineEnd string) {
	s.line++
	if s.lineEnd == "" {
		s.lineEnd = lineEnd
	}
}
