package record

import (
	"bytes"
	"strings"
)

// nesting follows JSON's brackets and strings, and nothing else of its grammar.
type nesting struct {
	depth             int
	inString, escaped bool
	// last is the last byte outside a string that is not white space.
	last byte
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
	case n.inString:
		n.inString, n.escaped = c != '"', c == '\\'
	case c > ' ':
		switch n.last = c; c {
		case '"':
			n.inString = true
		case '{', '[':
			n.depth++
		case '}', ']':
			n.depth--
		}
	}
}

func (n *nesting) wantsValue() bool { return n.last == ':' || n.last == '[' || n.last == ',' }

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
