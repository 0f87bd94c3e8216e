package key

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply a record may be nested.
const MaxDepth = 256

// ErrTooDeep is the error for a record that is nested too deeply.
var ErrTooDeep = fmt.Errorf("the record is nested more than %d deep", MaxDepth)

// jsonReader validates JSON in one pass, in which it also finds the values at the
// tree's paths and encodes the values to be compared.
//
// Its methods take the index at which a value starts, and return that of its end, or
// [invalid].
type jsonReader struct {
	root *node
	// whole is set if the record itself is to be encoded.
	whole   bool
	encoder valueEncoder
	records uint64

	text  []byte
	depth int
	// refusal is set if the text is rejected for a reason other than its syntax.
	refusal error
	found   []value
	// out starts with the salt. hasNumber is set if a number has been encoded in it.
	out       []byte
	hasNumber bool
	// unescaped holds the contents of the strings that had to be decoded, and so are not slices of text.
	unescaped []byte
	members   memberStack
}

func (e *Extractor) readJSON(text []byte) error {
	r := &e.json
	if !e.templates.read(r, text) {
		if byteAt(text, spaceEnd(text, 0)) != '{' {
			return errors.New("the record is not a JSON object")
		}
		r.begin()
		if err := r.read(text, r.root, r.whole); err != nil {
			return err
		}
		e.templates.missed(text, r.root, r.whole)
	}
	return nil
}

// begin resets the reader after the last record, or after a failed attempt at this one.
func (r *jsonReader) begin() {
	r.records++
	clear(r.found)
	r.hasNumber = false
	r.refusal, r.out, r.unescaped, r.members.open = nil, r.out[:saltSize], r.unescaped[:0], r.members.open[:0]
}

func (r *jsonReader) read(text []byte, at *node, encode bool) error {
	r.text, r.depth = text, 0
	end := r.value(spaceEnd(text, 0), at, encode)
	switch {
	case r.refusal != nil:
		return r.refusal
	case end == invalid:
		return syntaxError(text)
	case spaceEnd(text, end) < len(text):
		return fmt.Errorf("text follows the record's JSON object, after byte %d", end)
	default:
		return nil
	}
}

// syntaxError parses invalid text again with jsontext, to get a precise error.
func syntaxError(text []byte) error {
	// Given a bytes.Buffer, the decoder reads it in place.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(utf8.Valid(text)))
	var err error
	for err == nil {
		_, err = decoder.ReadToken()
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the record is not JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	return errors.New("the record's JSON is cut off")
}

func (r *jsonReader) refuse(refusal error) int {
	r.refusal = refusal
	return invalid
}

func (r *jsonReader) value(start int, at *node, encode bool) (end int) {
	var contents []byte
	switch byteAt(r.text, start) {
	case '"':
		contents, end = r.string(start, encode || at != nil && at.read)
		if encode {
			r.out = r.encoder.appendText(r.out, contents)
		}
	case '{', '[':
		end = r.container(start, at, encode)
	case 'n':
		end = r.literal(start, "null", encode)
	case 't':
		end = r.literal(start, "true", encode)
	case 'f':
		end = r.literal(start, "false", encode)
	default:
		end = numberEnd(r.text, start)
		if encode && end != invalid {
			r.out, r.hasNumber = r.encoder.appendNumber(r.out, r.text[start:end]), true
		}
	}
	if at != nil && end != invalid {
		r.capture(at, r.text[start:end], contents)
	}
	return end
}

func (r *jsonReader) capture(at *node, raw, contents []byte) {
	if raw[0] != '"' && raw[0] != 'n' {
		contents = raw
	}
	for _, i := range at.ends {
		r.found[i] = value{raw: raw, text: contents}
	}
}

func (r *jsonReader) literal(start int, literal string, encode bool) int {
	if encode {
		r.out = append(r.out, literal[0])
	}
	return literalEnd(r.text, start, literal)
}

// string refuses half of a surrogate pair only if the rule reads the string. Producers leave one
// behind when they cut off a text within an emoji, which must not cost the record.
func (r *jsonReader) string(start int, isRead bool) (contents []byte, end int) {
	end = plainEnd(r.text, start+1)
	if byteAt(r.text, end) == '"' {
		return r.text[start+1 : end], end + 1
	}
	end = stringEnd(r.text, end)
	if end == invalid {
		return nil, invalid
	}
	all, err := jsontext.AppendUnquote(r.unescaped, r.text[start:end])
	switch {
	case err == nil:
	case !isValidButForSurrogates(r.text[start:end]):
		return nil, invalid
	case isRead:
		return nil, r.refuse(fmt.Errorf("the string at byte %d has half of a surrogate pair, so it cannot be compared", start+1))
	}
	contents, r.unescaped = all[len(r.unescaped):], all
	return contents, end
}

func isValidButForSurrogates(text jsontext.Value) bool {
	return utf8.Valid(text) && text.IsValid(jsontext.AllowInvalidUTF8(true))
}

func (r *jsonReader) container(start int, at *node, encode bool) int {
	r.depth++
	if r.depth > MaxDepth {
		return r.refuse(ErrTooDeep)
	}
	if !encode && r.text[start] == '{' {
		end := r.search(start, at)
		r.depth--
		return end
	}
	text, first := r.text, len(r.members.open)
	opener, closer := byte(tagArray), byte(tagArrayEnd)
	if text[start] == tagObject {
		opener, closer = tagObject, tagObjectEnd
	}
	if encode {
		r.out = append(r.out, opener)
	}
	i := spaceEnd(text, start+1)
	for n := 0; byteAt(text, i) != closer; n++ {
		if n > 0 {
			if byteAt(text, i) != ',' {
				return invalid
			}
			i = spaceEnd(text, i+1)
		}
		if opener == tagObject {
			i = r.member(i, at, encode)
		} else {
			i = r.element(i, n, at, encode)
		}
		i = spaceEnd(text, i)
		if i == invalid {
			return invalid
		}
	}
	r.depth--
	if encode {
		twice, ok := r.members.close(first, r.out)
		if !ok {
			return r.refuse(repeated(twice))
		}
		r.out = append(r.out, closer)
	}
	return i + 1
}

func (r *jsonReader) element(start, n int, of *node, encode bool) int {
	if of == nil {
		return r.value(start, nil, encode)
	}
	var index [20]byte
	at := of.child(strconv.AppendInt(index[:0], int64(n), 10))
	return r.value(start, at, encode && (at == nil || !at.ignored))
}

func (r *jsonReader) member(start int, of *node, encode bool) int {
	if byteAt(r.text, start) != '"' {
		return invalid
	}
	name, i := r.string(start, encode)
	i = spaceEnd(r.text, i)
	if byteAt(r.text, i) != ':' {
		return invalid
	}
	i = spaceEnd(r.text, i+1)
	at := of.child(name)
	if at != nil && at.read {
		if at.seenIn == r.records {
			return r.refuse(repeated(name))
		}
		at.seenIn = r.records
	}
	if !encode || at != nil && at.ignored {
		return r.value(i, at, false)
	}
	from := len(r.out)
	r.out = appendString(r.out, name)
	r.encoder.isBase64 = holdsBase64(name)
	i = r.value(i, at, true)
	r.encoder.isBase64 = false
	if i != invalid {
		r.members.push(r.out, from)
	}
	return i
}

func repeated(name []byte) error {
	return fmt.Errorf("the member %.64q appears twice, so its value is ambiguous", name)
}
