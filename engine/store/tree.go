package store

import (
	"cmp"
	"iter"
	"slices"
)

const (
	fanOutBits = 3
	fanOut     = 1 << fanOutBits
	maxDepth   = 64 / fanOutBits
)

// nodeID names a node of the tree: the keys whose first bits, three for each level
// of Depth, are those of Prefix.
type nodeID struct {
	Depth  uint8
	Prefix uint64
}

func (p nodeID) bits() int { return int(p.Depth) * fanOutBits }

// branch returns which of the children holds the keys with the given prefix.
func (p nodeID) branch(prefix uint64) int { return int(prefix << p.bits() >> (64 - fanOutBits)) }

func (p nodeID) child(branch int) nodeID {
	return nodeID{p.Depth + 1, p.Prefix | uint64(branch)<<(64-fanOutBits-p.bits())}
}

// node holds runs, oldest first, all of which are newer than its descendants'.
type node struct {
	nodeID
	runs []*run
	// filters are those of the runs. Having them here saves a look-up a cache miss for each run.
	filters  []filter
	children [fanOut]*node
}

// toward returns the next node on a key's path, or nil.
func (n *node) toward(key Key) *node { return n.children[n.branch(prefixOf(key))] }

// at returns the descendant with the given ID, and creates it if necessary.
func (n *node) at(p nodeID) *node {
	for n.Depth < p.Depth {
		branch := n.branch(p.Prefix)
		if n.children[branch] == nil {
			n.children[branch] = &node{nodeID: n.child(branch)}
		}
		n = n.children[branch]
	}
	return n
}

func (n *node) add(r *run) {
	n = n.at(r.Node)
	n.runs = append(n.runs, r)
	slices.SortFunc(n.runs, func(a, b *run) int { return cmp.Compare(a.Age, b.Age) })
	n.listFilters()
}

func (n *node) remove(r *run) {
	n = n.at(r.Node)
	n.runs = slices.DeleteFunc(n.runs, func(other *run) bool { return other == r })
	n.listFilters()
}

func (n *node) listFilters() {
	n.filters = make([]filter, len(n.runs))
	for i, r := range n.runs {
		n.filters[i] = r.filter
	}
}

// all yields n and its descendants.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.walk(yield) }
}

func (n *node) walk(yield func(*node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, child := range n.children {
		if child != nil && !child.walk(yield) {
			return false
		}
	}
	return true
}
