package jsonschema

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"metering.dev/dedup/engine/internal/fieldpath"
	"metering.dev/dedup/engine/key"
)

// node is a JSON value in a schema. Its methods may be called on nil.
type node struct {
	raw      jsontext.Value
	members  map[string]*node
	elements []*node
	// base is the URI against which a $ref here is resolved.
	base *url.URL
}

func (n *node) object() map[string]*node {
	if n == nil {
		return nil
	}
	return n.members
}

func (n *node) member(name string) *node { return n.object()[name] }

func (n *node) list() []*node {
	if n == nil {
		return nil
	}
	return n.elements
}

// text is empty unless the value is a string.
func (n *node) text() string {
	if n == nil || n.raw.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, n.raw) // The decoder has checked it.
	return string(text)
}

func readNode(text []byte, in *jsontext.Decoder) (*node, error) {
	start, n := in.InputOffset(), &node{}
	opener, err := in.ReadToken()
	if err != nil {
		return nil, err
	}
	if in.StackDepth() > key.MaxDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", key.MaxDepth)
	}
	switch opener.Kind() {
	case '{':
		n.members = map[string]*node{}
		for err == nil && in.PeekKind() != '}' {
			var name *node
			name, err = readNode(text, in)
			if err == nil {
				n.members[name.text()], err = readNode(text, in)
			}
		}
	case '[':
		for err == nil && in.PeekKind() != ']' {
			var element *node
			element, err = readNode(text, in)
			n.elements = append(n.elements, element)
		}
	default:
		n.raw = valueSince(text, start, in)
		return n, nil
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	n.raw = valueSince(text, start, in)
	return n, err
}

// valueSince returns the value that the decoder has read since it was at an offset of its text.
func valueSince(text []byte, start int64, in *jsontext.Decoder) jsontext.Value {
	return bytes.TrimLeft(text[start:in.InputOffset()], ",: \t\r\n")
}

// documents finds the subschemas of a schema and its references by URI. It never fetches one.
type documents struct{ byURI map[string]*node }

func readDocuments(schema string, references map[string]string) (d *documents, root *node, err error) {
	d = &documents{byURI: map[string]*node{}}
	read := func(name, text string) (*node, error) {
		data := []byte(text)
		n, err := readNode(data, jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true)))
		if err != nil {
			return nil, err
		}
		uri := resolve(&url.URL{}, name)
		d.byURI[uri.String()] = n
		d.index(n, uri)
		return n, nil
	}
	for _, name := range slices.Sorted(maps.Keys(references)) {
		if _, err := read(name, references[name]); err != nil {
			return nil, nil, fmt.Errorf("the reference %s: %w", name, err)
		}
	}
	root, err = read("", schema)
	return d, root, err
}

// index gives each value its base URI, and lists those that have an $id or an $anchor.
func (d *documents) index(n *node, base *url.URL) {
	if id := n.member("$id").text(); id != "" {
		base = resolve(base, id)
		d.byURI[base.String()] = n
	}
	if anchor := n.member("$anchor").text(); anchor != "" {
		d.byURI[resolve(base, "#"+anchor).String()] = n
	}
	n.base = base
	// In order, so that every replica picks the same one of two values with one $id.
	for _, name := range slices.Sorted(maps.Keys(n.members)) {
		d.index(n.members[name], base)
	}
	for _, element := range n.elements {
		d.index(element, base)
	}
}

func resolve(base *url.URL, reference string) *url.URL {
	relative, err := url.Parse(reference)
	if err != nil {
		return &url.URL{Opaque: reference}
	}
	resolved := base.ResolveReference(relative)
	resolved.Fragment, resolved.RawFragment = relative.Fragment, ""
	return resolved
}

// referredToBy returns the target of a subschema's $ref. It returns nil for one that is not in the
// registry, whose values are then compared as they are.
func (d *documents) referredToBy(from *node) *node {
	reference := from.member("$ref").text()
	if reference == "" {
		return nil
	}
	// A registry matches a reference's name as it is written, even under an $id.
	for _, base := range []*url.URL{from.base, {}} {
		uri := resolve(base, reference)
		var pointer []string
		if strings.HasPrefix(uri.Fragment, "/") {
			pointer, uri.Fragment = fieldpath.Split(uri.Fragment), ""
		}
		if document := d.byURI[uri.String()]; document != nil {
			return document.at(pointer)
		}
	}
	return nil
}

func (n *node) at(pointer []string) *node {
	for _, segment := range pointer {
		if i, err := strconv.Atoi(segment); err == nil && i >= 0 && i < len(n.list()) {
			n = n.elements[i]
		} else {
			n = n.member(segment)
		}
	}
	return n
}
