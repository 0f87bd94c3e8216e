package key

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply a record may be nested.
const MaxDepth = 256

// ErrTooDeep is the fault of a record that is nested too deeply.
var ErrTooDeep = fmt.Errorf("the record is nested more than %d deep", MaxDepth)

// jsonReader validates JSON in one pass, in which it also finds the values at the
// tree's paths and encodes what is asked for.
type jsonReader struct {
	root    *node
	records uint64

	text    []byte
	buffer  bytes.Buffer
	decoder jsontext.Decoder
	found   []value
	out     []byte

	// members is a stack of the encoded members of the objects being read.
	members []member
	scratch []byte
}

// member is out[start:end], of which out[start:nameEnd] is the name. It is small, since
// one record can have a million.
type member struct{ start, nameEnd, end int32 }

func (e *Extractor) readJSON(text []byte) error {
	if !bytes.HasPrefix(bytes.TrimLeft(text, " \t\r\n"), []byte("{")) {
		return errors.New("the record is not a JSON object")
	}
	r := &e.json
	r.records++
	r.found, r.out, r.members = e.values, e.encoded, r.members[:0]
	if err := r.read(text, r.root, e.fields == 0); err != nil {
		return explain(err)
	}
	for _, v := range e.values[:e.fields] {
		switch {
		case v.raw == nil:
			r.out = append(r.out, tagAbsent)
		case v.raw[0] == '{' || v.raw[0] == '[':
			if err := r.read(v.raw, nil, true); err != nil {
				return err
			}
		default:
			r.appendScalar(v.raw)
		}
	}
	e.encoded = r.out
	return nil
}

func explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the record's JSON is cut off")
	case ok:
		return fmt.Errorf("the record is not JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	default:
		return err
	}
}

func (r *jsonReader) read(text []byte, at *node, encode bool) error {
	// Given a bytes.Buffer, the decoder reads it in place.
	r.text, r.buffer = text, *bytes.NewBuffer(text)
	r.decoder.Reset(&r.buffer, jsontext.AllowDuplicateNames(true))
	if err := r.value(at, encode); err != nil {
		return err
	}
	if rest := text[r.decoder.InputOffset():]; len(bytes.TrimLeft(rest, " \t\r\n")) > 0 {
		return fmt.Errorf("text follows the record's JSON object, after byte %d", r.decoder.InputOffset())
	}
	return nil
}

func (r *jsonReader) value(at *node, encode bool) (err error) {
	start := r.decoder.InputOffset()
	switch kind := r.decoder.PeekKind(); {
	case kind != '{' && kind != '[':
		var raw jsontext.Value
		if raw, err = r.decoder.ReadValue(); err == nil && encode {
			r.appendScalar(raw)
		}
	case r.decoder.StackDepth() == MaxDepth:
		err = ErrTooDeep
	case kind == '{':
		err = r.object(at, encode)
	default:
		err = r.array(at, encode)
	}
	if err == nil && at != nil && len(at.ends) > 0 {
		r.capture(at, bytes.TrimLeft(r.text[start:r.decoder.InputOffset()], " \t\r\n:,"))
	}
	return err
}

func (r *jsonReader) capture(at *node, raw []byte) {
	v := value{raw: raw, text: raw}
	switch raw[0] {
	case '"':
		v.text = unquote(raw)
	case 'n':
		v.text = nil
	}
	for _, i := range at.ends {
		r.found[i] = v
	}
}

func (r *jsonReader) array(at *node, encode bool) error {
	if err := r.delimiter(tagArray, encode); err != nil {
		return err
	}
	for i := int64(0); r.decoder.PeekKind() != ']'; i++ {
		var index [20]byte
		child := at.child(strconv.AppendInt(index[:0], i, 10))
		if err := r.value(child, encode && (child == nil || !child.ignored)); err != nil {
			return err
		}
	}
	return r.delimiter(tagArrayEnd, encode)
}

func (r *jsonReader) object(at *node, encode bool) error {
	if err := r.delimiter(tagObject, encode); err != nil {
		return err
	}
	first := len(r.members)
	for r.decoder.PeekKind() != '}' {
		if err := r.member(at, encode); err != nil {
			return err
		}
	}
	if err := r.sortMembers(r.members[first:]); err != nil {
		return err
	}
	r.members = r.members[:first]
	return r.delimiter(tagObjectEnd, encode)
}

func (r *jsonReader) member(of *node, encode bool) error {
	if kind := r.decoder.PeekKind(); kind == '{' || kind == '[' {
		// ReadValue would descend into it before it objects.
		_, err := r.decoder.ReadToken()
		return err
	}
	quoted, err := r.decoder.ReadValue()
	if err != nil {
		return err
	}
	name := unquote(quoted)
	at := of.child(name)
	if at != nil && at.read {
		if at.seenIn == r.records {
			return repeated(name)
		}
		at.seenIn = r.records
	}
	if !encode || at != nil && at.ignored {
		return r.value(at, false)
	}
	start := len(r.out)
	r.out = appendString(r.out, name)
	nameEnd := len(r.out)
	err = r.value(at, true)
	r.members = append(r.members, member{int32(start), int32(nameEnd), int32(len(r.out))}) //nolint:gosec // A record is at most 8 MiB.
	return err
}

// sortMembers puts the members that end out in the order of their encoded names.
func (r *jsonReader) sortMembers(members []member) error {
	if len(members) < 2 {
		return nil
	}
	start := members[0].start
	byName := func(a, b member) int { return bytes.Compare(r.out[a.start:a.nameEnd], r.out[b.start:b.nameEnd]) }
	slices.SortFunc(members, byName)
	r.scratch = r.scratch[:0]
	for i, m := range members {
		if i > 0 && byName(members[i-1], m) == 0 {
			return repeated(stringAt(r.out[m.start:m.nameEnd]))
		}
		r.scratch = append(r.scratch, r.out[m.start:m.end]...)
	}
	copy(r.out[start:], r.scratch)
	return nil
}

func (r *jsonReader) delimiter(tag byte, encode bool) error {
	if encode {
		r.out = append(r.out, tag)
	}
	_, err := r.decoder.ReadToken()
	return err
}

func (r *jsonReader) appendScalar(raw []byte) {
	switch raw[0] {
	case '"':
		r.out = appendString(r.out, unquote(raw))
	case 'n', 't', 'f':
		r.out = append(r.out, raw[0])
	default:
		r.out = appendNumber(r.out, raw)
	}
}

// unquote returns the contents of a string that the decoder has validated.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}

func repeated(name []byte) error {
	return fmt.Errorf("the member %.64q stands twice, so its value is ambiguous", name)
}
