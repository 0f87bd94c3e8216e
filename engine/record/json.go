package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

const jsonSpace = " \t\r\n"

// jsonFramer finds where JSON records end without parsing them, so that a
// malformed or oversized one costs no memory and spares its neighbours.
type jsonFramer struct {
	*source
	strictLines bool
	// arrayLine is the line on which the enclosing array opened, or 0 outside one.
	arrayLine int
	// sawLines is set once a record stood outside an array: from then on an array
	// is a bad record among lines, not more framing.
	sawLines bool
}

func (f *jsonFramer) next() (Record, error) {
	for f.arrayLine == 0 {
		first, ok := f.skipSpace()
		if !ok {
			return Record{}, io.EOF
		}
		if first != '[' || f.strictLines || f.sawLines {
			f.sawLines = true
			return f.lines(), nil
		}
		f.arrayLine = f.line
		f.skip(1)
		if c, _ := f.skipSpace(); c == ']' {
			f.arrayLine = 0
			f.skip(1)
			f.drop()
		}
	}
	return f.element()
}

// skipSpace moves to the next byte that is not white space, and returns it. The
// indentation before that byte is collected, as it may be part of a record's line.
func (f *jsonFramer) skipSpace() (c byte, ok bool) {
	for {
		switch c, ok = f.peekByte(); c {
		case ' ', '\t', '\r':
			f.keep(f.peek(1)[:1])
		case '\n':
			f.countLine()
			f.skip(1)
			f.drop()
		default:
			return c, ok
		}
	}
}

// countLine notes that a line feed comes next.
func (f *jsonFramer) countLine() {
	if bytes.HasSuffix(f.current(), []byte{'\r'}) {
		f.endLine("\r\n")
	} else {
		f.endLine("\n")
	}
}

// lines reads a record that starts a line. While its brackets are open, it takes in
// the lines that a pretty-printer could have written for it: a line that starts with
// a brace is always the next record.
func (f *jsonFramer) lines() Record {
	line := f.line
	var open nesting
	for {
		chunk := f.peek(1)
		text, _, ended := bytes.Cut(chunk, []byte{'\n'})
		if !f.strictLines {
			open.scan(text)
		}
		f.keep(text)
		if len(chunk) == 0 || ended && !f.continues(open) {
			return f.take(bytes.TrimSuffix(f.current(), []byte{'\r'}), line)
		}
	}
}

// continues consumes a line feed, and reports whether the record goes on after it.
func (f *jsonFramer) continues(open nesting) bool {
	f.countLine()
	if open.depth > 0 && !open.inString {
		if ahead := f.peek(2); len(ahead) > 1 && strings.IndexByte(jsonSpace+`"}],`, ahead[1]) >= 0 {
			f.keep(ahead[:1])
			return true
		}
	}
	f.skip(1)
	return false
}

// element reads one element of an array, and the comma or bracket after it.
func (f *jsonFramer) element() (Record, error) {
	f.skipSpace()
	f.drop()
	line := f.line
	var open nesting
	for chunk := f.peek(1); len(chunk) > 0; chunk = f.peek(1) {
		for i, c := range chunk {
			switch {
			case c == '\n' && open.inString:
				return Record{}, &FramingError{Line: f.line, Err: errors.New("a string is not closed")}
			case c == '\n':
				f.line++
			case open.depth == 0 && !open.inString && (c == ',' || c == ']' || c == '}'):
				f.keep(chunk[:i])
				return f.endElement(c, line)
			}
			open.step(c)
		}
		f.keep(chunk)
	}
	return Record{}, &FramingError{Line: f.line, Err: fmt.Errorf("the array that opens on line %d is cut off", f.arrayLine)}
}

func (f *jsonFramer) endElement(delimiter byte, line int) (Record, error) {
	if delimiter == '}' || len(f.current()) == 0 {
		return Record{}, &FramingError{Line: f.line, Err: fmt.Errorf("%q stands where the array needs a record", delimiter)}
	}
	f.skip(1)
	if delimiter == ']' {
		f.arrayLine = 0
	}
	return f.take(bytes.TrimRight(f.current(), jsonSpace), line), nil
}

// nesting follows JSON's brackets and strings, and nothing else of its grammar.
type nesting struct {
	depth             int
	inString, escaped bool
}

func (n *nesting) scan(text []byte) {
	for _, c := range text {
		n.step(c)
	}
}

func (n *nesting) step(c byte) {
	switch {
	case n.escaped:
		n.escaped = false
	case c == '"':
		n.inString = !n.inString
	case n.inString:
		n.escaped = c == '\\'
	case c == '{' || c == '[':
		n.depth++
	case c == '}' || c == ']':
		n.depth--
	}
}

// appendOneLine appends a JSON record, compacted if it spans lines.
func appendOneLine(dst, record []byte) []byte {
	if bytes.IndexByte(record, '\n') < 0 {
		return append(dst, record...)
	}
	var open nesting
	for _, c := range record {
		if open.step(c); open.inString || strings.IndexByte(jsonSpace, c) < 0 {
			dst = append(dst, c)
		}
	}
	return dst
}
