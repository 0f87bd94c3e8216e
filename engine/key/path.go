package key

import (
	"fmt"
	"regexp"

	"metering.dev/dedup/engine/internal/fieldpath"
)

// Path names a field: a CSV column, or a place in a JSON record.
type Path struct {
	name     string
	segments []string
}

var pathSyntax = regexp.MustCompile(`^(/([^~]|~[01])*|[^./][^.]*(\.[^.]+)*)$`)

// ParsePath reads a dotted path such as data.id, or a JSON Pointer such as /items/0/id.
func ParsePath(name string) (Path, error) {
	if !pathSyntax.MatchString(name) {
		return Path{}, fmt.Errorf("%q is not a field: write a name such as id, a path such as data.id, "+
			"or a JSON Pointer such as /items/0/id, in which ~ is ~0 and / is ~1", name)
	}
	return Path{name, fieldpath.Split(name)}, nil
}

// String returns the path as it was written.
func (p Path) String() string { return p.name }

// node is a place in a JSON record that some path leads to or through.
type node struct {
	name string
	// children are few, so a linear search is faster than a map.
	children []*node
	// names has the children's.
	names nameSet
	// ends lists the read paths that end here, by index.
	ends []int
	// read is set if a read path leads to or through this node, ignored if an
	// ignored one ends here.
	read, ignored bool
	// seenIn is the number of the last record that had this member. It detects a repeated name.
	seenIn uint64
}

func newTree(read, ignored []Path) *node {
	root := &node{}
	for i, path := range read {
		n := root.addPath(path, true)
		n.ends = append(n.ends, i)
	}
	for _, path := range ignored {
		root.addPath(path, false).ignored = true
	}
	return root
}

func (n *node) addPath(path Path, read bool) *node {
	for _, segment := range path.segments {
		child := n.child([]byte(segment))
		if child == nil {
			child = &node{name: segment}
			n.children = append(n.children, child)
			n.names |= nameSetOf(len(segment), (segment + `"`)[0]) // A record has the quote there if the name is empty.
		}
		n = child
		n.read = n.read || read
	}
	return n
}

// child returns nil where no path leads, and may be called on nil.
func (n *node) child(name []byte) *node {
	if n != nil {
		for _, child := range n.children {
			if child.name == string(name) {
				return child
			}
		}
	}
	return nil
}
