package jsonvalue

import (
	"strconv"

	"metering.dev/dedup/engine/internal/fieldpath"
	"metering.dev/dedup/engine/key"
)

// Named is a place in a record that one of a rule's paths leads to or through. Every other
// place is nil. A decoder leaves out a field that is at its default unless it is named, so
// that adding an optional field to a schema changes no key.
type Named struct {
	name     string
	children []*Named
}

// NewNamed returns the root of a record in which these paths are named.
func NewNamed(paths ...key.Path) *Named {
	root := &Named{}
	for _, path := range paths {
		n := root
		for _, segment := range fieldpath.Split(path.String()) {
			if n.Member(segment) == nil {
				n.children = append(n.children, &Named{name: segment})
			}
			n = n.Member(segment)
		}
	}
	return root
}

// Member returns the place of an object's member. It may be called on nil.
func (n *Named) Member(name string) *Named {
	if n != nil {
		for _, child := range n.children {
			if child.name == name {
				return child
			}
		}
	}
	return nil
}

// Element returns the place of an array's element. It may be called on nil.
func (n *Named) Element(i int) *Named {
	if n == nil || len(n.children) == 0 {
		return nil
	}
	return n.Member(strconv.Itoa(i))
}
