package parquet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"metering.dev/dedup/engine/internal/fieldpath"
)

// Constant is a string column that has one value in all rows of a file, such as a key=value directory.
type Constant struct {
	Name, Value string
	IsNull      bool
}

// WithConstants adds an optional string column for each constant, unless there is a column of its name.
func (s *Schema) WithConstants(constants []Constant) (*Schema, error) {
	fields, err := constantFields(constants)
	if err != nil {
		return nil, err
	}
	fields = slices.DeleteFunc(fields, func(field *node) bool { return s.root.child(field.name) != nil })
	return s.widen(&node{element: s.root.element, kind: structNode, children: slices.Concat(s.root.children, fields)})
}

func constantFields(constants []Constant) ([]*node, error) {
	if len(constants) == 0 {
		return nil, nil
	}
	elements := []element{{Children: childCount(len(constants))}}
	for _, c := range constants {
		elements = append(elements, element{
			Name: c.Name, Repetition: thrift.New(format.Optional), Type: thrift.New(format.ByteArray),
			Converted: thrift.New(deprecated.UTF8), Logical: thrift.New(logicalType{Value: &format.StringType{}}),
		})
	}
	schema, err := newSchema(elements, nil)
	if err != nil {
		return nil, err
	}
	return schema.root.children, nil
}

// Union returns a schema that holds the rows of both without loss, which is s itself if that does.
// Fields that only other has come last, at any depth. It fails if a field has two types.
func (s *Schema) Union(other *Schema) (*Schema, error) { return s.widen(other.root) }

func (s *Schema) widen(root *node) (*Schema, error) {
	if _, err := bind(root, s.root, nil); err == nil {
		return s, nil
	}
	elements, err := appendUnion(nil, childPair{s.root.element.Name, s.root, root}, nil)
	if err != nil {
		return nil, err
	}
	if len(elements) > maxListSize {
		return nil, fmt.Errorf("the files have more than %d fields between them, which is not supported", maxListSize)
	}
	elements[0].Repetition = s.root.element.Repetition
	dropAmbiguousFieldIDs(elements)
	return newSchema(elements, withoutOtherSchemas(s.metadata))
}

// appendUnion appends the footer's elements for a field. Lists and maps get the standard layout.
func appendUnion(elements []element, field childPair, path []string) (_ []element, err error) {
	first, second := cmp.Or(field.first, field.second), cmp.Or(field.second, field.first)
	optional := field.first.isNullable() || field.second.isNullable()
	switch {
	case first.isAlwaysNull():
		first = second
	case second.isAlwaysNull():
		second = first
	case first.typeName() != second.typeName():
		return nil, fmt.Errorf("column %.200q is %s in this file, but %s in an earlier one: give it one type in all files",
			fieldpath.Join(path), second.typeName(), first.typeName())
	}
	children := pairChildren(first, second)
	own := first.standardElements(len(children))
	own[0].Name, own[0].FieldID, own[0].Repetition = field.name, first.element.FieldID, thrift.New(format.Required)
	if optional {
		own[0].Repetition = thrift.New(format.Optional)
	}
	elements = append(elements, own...)
	for _, child := range children {
		elements, err = appendUnion(elements, child, append(slices.Clip(path), child.name))
		if err != nil {
			return nil, err
		}
	}
	return elements, nil
}

// standardElements returns the elements that come before those of the node's children.
func (n *node) standardElements(children int) []element {
	collection := func(converted deprecated.ConvertedType, logical format.LogicalTypeValue, entry string) []element {
		return []element{
			{Children: childCount(1), Converted: thrift.New(converted), Logical: thrift.New(logicalType{Value: logical})},
			{Children: childCount(children), Name: entry, Repetition: thrift.New(format.Repeated)},
		}
	}
	switch n.kind {
	case structNode:
		return []element{{Children: childCount(children), Logical: n.element.Logical}}
	case listNode:
		return collection(deprecated.List, &format.ListType{}, "list")
	case mapNode:
		return collection(deprecated.Map, &format.MapType{}, "key_value")
	default:
		return []element{*n.element}
	}
}

func childCount(n int) thrift.Null[int32] { return thrift.New(int32(n)) } //nolint:gosec // At most twice maxListSize.

// dropAmbiguousFieldIDs removes all IDs if two fields share one, as when each file numbers its own.
func dropAmbiguousFieldIDs(elements []element) {
	seen, ambiguous := map[int32]bool{}, false
	for _, e := range elements[1:] {
		if e.FieldID.Valid {
			ambiguous = ambiguous || seen[e.FieldID.V]
			seen[e.FieldID.V] = true
		}
	}
	if ambiguous {
		for i := range elements {
			elements[i].FieldID = thrift.Null[int32]{}
		}
	}
}
