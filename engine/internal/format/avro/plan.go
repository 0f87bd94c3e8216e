package avro

import (
	"encoding/binary"
	"fmt"
	"slices"

	"metering.dev/dedup/engine/internal/fieldpath"
)

// conversion says how a value of one type is encoded as another. It allows only those of
// Avro's resolution rules that keep every value. The others drop fields, round longs to
// floats, and read milliseconds as microseconds.
type conversion struct {
	from, to *node
	// parts convert each branch of from, or the value to a branch of to, or the items, or the fields of to.
	parts []*conversion
	// indexes hold that branch of to, or each symbol's new index, or where each field of to is in from (-1 if it is not).
	indexes []int
	// fills are the values of the fields that from lacks.
	fills [][]byte
}

// planner remembers each pair of types, since a type may contain itself.
type planner map[[2]*node]*conversion

func fits(from, to *node) error {
	_, err := planner{}.plan(from, to, nil)
	return err
}

func (p planner) plan(from, to *node, path []string) (*conversion, error) {
	if c := p[[2]*node{from, to}]; c != nil {
		return c, nil
	}
	c := &conversion{from: from, to: to}
	p[[2]*node{from, to}] = c
	var err error
	switch {
	case from.kind == unionKind:
		isTaken := map[int]bool{}
		for _, branch := range from.branches {
			// Two named types must not become one.
			i := matchingBranch(branch, to)
			if i < 0 || isTaken[i] && isNamed(branch.kind) {
				return nil, typeConflict(path, from, to)
			}
			isTaken[i] = true
			err = p.addPart(c, branch, to, path)
			if err != nil {
				return nil, err
			}
		}
	case matchingBranch(from, to) < 0:
		err = typeConflict(path, from, to)
	case to.kind == unionKind:
		c.indexes = []int{matchingBranch(from, to)}
		err = p.addPart(c, from, to.branches[c.indexes[0]], path)
	case from.items != nil:
		err = p.addPart(c, from.items, to.items, path)
	case from.kind == enumKind:
		err = c.planSymbols(path)
	case from.kind == recordKind:
		err = p.planFields(c, path)
	}
	return c, err
}

func (p planner) addPart(c *conversion, from, to *node, path []string) error {
	part, err := p.plan(from, to, path)
	c.parts = append(c.parts, part)
	return err
}

// matchingBranch returns which of the alternatives of to can take the type, or -1.
func matchingBranch(from, to *node) int {
	for _, matches := range []func(*node) bool{
		func(b *node) bool { return b.label == from.label && b.name == from.name },
		func(b *node) bool { return b.label == from.label || b.label == "long" && from.label == "int" },
	} {
		if i := slices.IndexFunc(to.alternatives(), matches); i >= 0 {
			return i
		}
	}
	return -1
}

func conflict(path []string, reason string) error {
	subject := "the record"
	if len(path) > 0 {
		subject = fmt.Sprintf("field %.200q", fieldpath.Join(path))
	}
	return fmt.Errorf("the Avro schemas cannot be combined: %s %s", subject, reason)
}

func typeConflict(path []string, from, to *node) error {
	return conflict(path, fmt.Sprintf("is %.200s in this file, but %.200s in another", from.label, to.label))
}

func (c *conversion) planSymbols(path []string) error {
	indexes := make(map[string]int, len(c.to.symbols))
	for i, symbol := range c.to.symbols {
		indexes[symbol] = i
	}
	for _, symbol := range c.from.symbols {
		i, ok := indexes[symbol]
		if !ok {
			return conflict(path, fmt.Sprintf("has the symbol %.200s in only some files", symbol))
		}
		c.indexes = append(c.indexes, i)
	}
	return nil
}

func (p planner) planFields(c *conversion, path []string) error {
	unused := make(map[string]int, len(c.from.fields))
	for i, f := range c.from.fields {
		unused[f.name] = i
	}
	for _, f := range c.to.fields {
		name, fieldPath := f.name, append(slices.Clip(path), f.name)
		for _, alias := range f.aliases {
			if c.from.field(name) == nil && c.to.field(alias) == nil {
				name = alias
			}
		}
		i, ok := unused[name]
		delete(unused, name)
		c.fills = append(c.fills, f.defaultDatum)
		switch {
		case ok:
			c.indexes = append(c.indexes, i)
			err := p.addPart(c, c.from.fields[i].node, f.node, fieldPath)
			if err != nil {
				return err
			}
		case f.defaultDatum == nil:
			return conflict(fieldPath, "is in only some files, and has no default")
		default:
			c.indexes, c.parts = append(c.indexes, -1), append(c.parts, nil)
		}
	}
	for _, f := range c.from.fields {
		if _, isLost := unused[f.name]; isLost {
			return conflict(append(path, f.name), "is in only some files, and no file's schema has all the fields beside it")
		}
	}
	return nil
}

// addedFields returns the fields that the planned conversions fill in.
func (p planner) addedFields() map[*field]bool {
	added := map[*field]bool{}
	for _, c := range p {
		for i := range c.fills {
			if c.indexes[i] < 0 {
				added[c.to.fields[i]] = true
			}
		}
	}
	return added
}

// withConstants returns a copy, so that a record nested in one of its own type gets no constants.
func (c *conversion) withConstants(constants map[string]string) (*conversion, error) {
	top := *c
	top.fills = slices.Clone(c.fills)
	for i := range top.fills {
		f := c.to.fields[i]
		value, ok := constants[f.name]
		if !ok || c.indexes[i] >= 0 {
			continue
		}
		var fill []byte
		if branch := f.node.branch("string"); branch >= 0 {
			fill = binary.AppendVarint(fill, int64(branch))
		} else if f.node.label != "string" {
			return nil, conflict([]string{f.name}, "is a directory's name for this file, but "+f.node.label+" in another")
		}
		top.fills[i] = append(binary.AppendVarint(fill, int64(len(value))), value...)
	}
	return &top, nil
}
