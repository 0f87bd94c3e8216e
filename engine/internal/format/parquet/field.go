package parquet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"metering.dev/dedup/engine/internal/fieldpath"
	"metering.dev/dedup/engine/key"
)

const maxListedFields = 200

// CheckField fails if no row can have the field. The error lists the fields that exist.
// Below a list, a map or a JSON column, any field may exist.
func (s *Schema) CheckField(path key.Path) error {
	if s.root.has(fieldpath.Split(path.String())) {
		return nil
	}
	fields := s.root.appendFields(nil, nil)
	if extra := len(fields) - maxListedFields; extra > 0 {
		fields = append(fields[:maxListedFields], fmt.Sprintf("and %d more", extra))
	}
	return fmt.Errorf("the schema has no column %.200q; its columns are %s", path.String(), strings.Join(fields, ", "))
}

func (n *node) has(segments []string) bool {
	switch {
	case len(segments) == 0:
		return true
	case n.kind == structNode:
		child := n.child(segments[0])
		return child != nil && child.has(segments[1:])
	default:
		return n.kind != scalarNode || n.columns[0].isJSON
	}
}

func (n *node) appendFields(fields, segments []string) []string {
	if n.kind != structNode {
		return append(fields, strconv.Quote(fieldpath.Join(segments)))
	}
	for _, child := range n.children {
		fields = child.appendFields(fields, append(slices.Clip(segments), child.name))
	}
	return fields
}

// NestedFields returns the paths of the fields of structs, at any depth. A path leaves out the lists
// and maps that it passes through.
func (s *Schema) NestedFields() [][]string { return s.root.appendNested(nil, nil) }

func (n *node) appendNested(paths [][]string, path []string) [][]string {
	for _, child := range n.children {
		inner := path
		if n.kind == structNode {
			inner = append(slices.Clip(path), child.name)
			if len(path) > 0 {
				paths = append(paths, inner)
			}
		}
		paths = child.appendNested(paths, inner)
	}
	return paths
}
