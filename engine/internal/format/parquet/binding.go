package parquet

import (
	"fmt"
	"slices"

	"metering.dev/dedup/engine/internal/fieldpath"
)

// binding says where a value of the rows' schema comes from.
type binding struct {
	// in is the file's node, or nil if it has none. The value is then the constant, or null if that is nil.
	in, out  *node
	constant []byte
	// children follow those of out.
	children []*binding
}

// bind fails unless every possible value of in fits out.
func bind(in, out *node, path []string) (*binding, error) {
	b := &binding{in: in, out: out}
	switch {
	case in.isNullable() && !out.optional:
		return nil, mismatch(path, in, out)
	case in == nil, in.isAlwaysNull():
		return b, nil
	case in.typeName() != out.typeName():
		return nil, mismatch(path, in, out)
	}
	for _, pair := range pairChildren(out, in) {
		path := append(slices.Clip(path), pair.name)
		if pair.first == nil {
			return nil, mismatch(path, pair.second, nil)
		}
		child, err := bind(pair.second, pair.first, path)
		if err != nil {
			return nil, err
		}
		b.children = append(b.children, child)
	}
	return b, nil
}

// setConstants fills in the fields of a row that its file lacks.
func (b *binding) setConstants(constants []Constant) error {
	fields, err := constantFields(constants)
	if err != nil {
		return err
	}
	for i, field := range fields {
		at := slices.IndexFunc(b.children, func(child *binding) bool { return child.out.name == field.name })
		switch {
		case at < 0:
			return mismatch([]string{field.name}, field, nil)
		case b.children[at].in != nil, constants[i].IsNull:
		case b.children[at].out.typeName() != field.typeName():
			return mismatch([]string{field.name}, field, b.children[at].out)
		default:
			b.children[at].constant = []byte(constants[i].Value)
		}
	}
	return nil
}

// childPair holds the children of two nodes that stand for the same thing. Either may be nil.
type childPair struct {
	// name is as in a footer.
	name          string
	first, second *node
}

// pairChildren takes two nodes of one type. Its result has the order of the first one's children,
// followed by the fields that only the second has.
func pairChildren(first, second *node) (pairs []childPair) {
	positions := make(map[string]int, len(first.children))
	for i, child := range first.children {
		positions[first.childName(i)] = i
		pairs = append(pairs, childPair{name: first.childName(i), first: child})
	}
	for i, child := range second.children {
		if at, found := positions[second.childName(i)]; found {
			pairs[at].second = child
		} else {
			pairs = append(pairs, childPair{name: second.childName(i), second: child})
		}
	}
	return pairs
}

// childName gives the parts of lists and maps their standard names, since writers differ in those.
func (n *node) childName(i int) string {
	switch {
	case n.kind == structNode:
		return n.children[i].element.Name
	case n.kind == listNode:
		return "element"
	case i == 0:
		return "key"
	default:
		return "value"
	}
}

// isNullable is also true for a field that is absent.
func (n *node) isNullable() bool { return n == nil || n.optional }

func (n *node) isAlwaysNull() bool { return n.kind == scalarNode && n.columns[0].isAlwaysNull }

func mismatch(path []string, in, out *node) error {
	return fmt.Errorf("column %.200q is %s in this file, but %s in the output", fieldpath.Join(path), in.describe(), out.describe())
}

func (n *node) typeName() string {
	if unknown := n.element.Logical.V.Unknown; unknown != "" {
		return fmt.Sprintf("%s with the unknown logical type %.64x", n.knownTypeName(), unknown)
	}
	return n.knownTypeName()
}

func (n *node) knownTypeName() string {
	switch {
	case n.kind == scalarNode:
		return n.columns[0].name
	case n.kind == mapNode && len(n.children) == 1:
		return "MAP without values"
	default:
		return string(n.kind)
	}
}

func (n *node) describe() string {
	switch {
	case n == nil:
		return "absent"
	case n.optional:
		return "optional " + n.typeName()
	default:
		return "required " + n.typeName()
	}
}
