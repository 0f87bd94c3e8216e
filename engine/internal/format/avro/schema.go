// Package avro reads Avro data as JSON records, and reads and writes Avro container files.
//
// Schemas, their references and defaults, the codecs and the writing of files are left to
// twmb/avro. Three things are not, and the tests compare each with that library:
//
//   - Decoding values. The library's decoder cannot be given a budget, so a message of a few
//     kilobytes can make it allocate hundreds of megabytes. It also builds Go maps that would
//     have to be encoded again, where this package writes JSON without allocating.
//   - Reading a file's blocks. The library's reader returns only decoded values, while an
//     accepted record must keep its bytes.
//   - Converting a record to another file's schema. The library follows Avro's resolution
//     rules, which drop fields and round longs, and could make distinct records equal.
package avro

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"metering.dev/dedup/engine/internal/fieldpath"
	"metering.dev/dedup/engine/key"
)

const (
	maxSchemaSize   = 4 << 20
	maxBranches     = 1000
	maxListedFields = 200
)

// laxNames accepts names such as "event-id", as Python's writers do.
var laxNames = avro.WithLaxNames(nil)

// Schema is a writer's schema. It never changes, and is safe for concurrent use.
type Schema struct {
	parsed *avro.Schema
	root   *node
	// file is the header of the container file that the schema came from, if it did.
	file header
}

// Parse reads a schema. References are the schemas whose types it names, each after
// those that it depends on.
func Parse(schema string, references ...string) (*Schema, error) {
	var cache avro.SchemaCache
	var parsed *avro.Schema
	size := 0
	for _, text := range append(slices.Clip(references), schema) {
		size += len(text)
		if size > maxSchemaSize {
			return nil, fmt.Errorf("the Avro schema is larger than %d MiB", maxSchemaSize>>20)
		}
		var err error
		parsed, err = cache.Parse(withoutMistypedDefaults(text), laxNames)
		if err != nil {
			return nil, invalidSchema(err)
		}
	}
	return compile(parsed)
}

func invalidSchema(err error) error {
	return fmt.Errorf("the Avro schema is invalid: %.300q", err.Error())
}

// CheckField fails if no record can have the field. The error lists the fields that exist.
// Below an array or a map, any field may exist.
func (s *Schema) CheckField(path key.Path) error {
	if hasPath([]*node{s.root}, fieldpath.Split(path.String())) {
		return nil
	}
	fields := s.root.appendPaths(nil, nil, nil)
	if len(fields) > maxListedFields {
		fields = append(fields[:maxListedFields], "and more")
	}
	return fmt.Errorf("the schema has no field %.200q; its fields are %s", path.String(), strings.Join(fields, ", "))
}

// Names returns the top-level fields, as JSON member names.
func (s *Schema) Names() []string {
	names := make([]string, len(s.root.fields))
	for i, f := range s.root.fields {
		names[i] = f.name
	}
	return names
}

// hasPath reports whether a value of one of the types can have the path.
func hasPath(types []*node, segments []string) bool {
	if len(segments) == 0 || len(types) == 0 {
		return len(types) > 0
	}
	var next []*node
	for _, t := range types {
		for _, n := range t.alternatives() {
			if n.items != nil {
				return true
			}
			if f := n.field(segments[0]); f != nil && !slices.Contains(next, f.node) {
				next = append(next, f.node)
			}
		}
	}
	return hasPath(next, segments[1:])
}

// appendPaths lists the leaves, and does not enter a record that it is already in.
func (n *node) appendPaths(paths, segments []string, entered []*node) []string {
	before := len(paths)
	for _, record := range n.alternatives() {
		if slices.Contains(entered, record) {
			continue
		}
		for _, f := range record.fields {
			if len(paths) > maxListedFields {
				return paths
			}
			paths = f.node.appendPaths(paths, append(slices.Clip(segments), f.name), append(slices.Clip(entered), record))
		}
	}
	if len(paths) == before && len(segments) > 0 {
		paths = append(paths, strconv.Quote(fieldpath.Join(segments)))
	}
	return paths
}
