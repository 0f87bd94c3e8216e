package key

import (
	"bytes"
	"slices"
)

// learner finds the shape of a valid record.
type learner struct {
	jsonReader
	holes []hole
	// done is where the last hole ends.
	done int
}

// object reads one that stands where a hole like outer would, and returns its encoding.
func (l *learner) object(start int, outer hole) (encoding []piece, end int) {
	var members [][]piece
	for end = spaceEnd(l.text, start+1); l.text[end] != '}'; end = spaceEnd(l.text, end) {
		if l.text[end] == ',' {
			end = spaceEnd(l.text, end+1)
		}
		name, nameEnd := l.string(end)
		h := hole{at: outer.at.child(name), depth: outer.depth + 1}
		h.encode = outer.encode && (h.at == nil || !h.at.ignored)
		var value []piece
		if value, end = l.member(spaceEnd(l.text, spaceEnd(l.text, nameEnd)+1), h); h.encode {
			members = append(members, append([]piece{{appendString(nil, name), noHole}}, value...))
		}
	}
	slices.SortFunc(members, func(a, b []piece) int { return bytes.Compare(a[0].fixed, b[0].fixed) })
	encoding = slices.Concat(members...)
	return append(slices.Insert(encoding, 0, piece{[]byte{tagObject}, noHole}), piece{[]byte{tagObjectEnd}, noHole}), end + 1
}

func (l *learner) member(start int, h hole) (encoding []piece, end int) {
	// An object that a path ends at must be read as a whole.
	if l.text[start] == '{' && (h.at == nil || len(h.at.ends) == 0) {
		return l.object(start, h)
	}
	h.before = string(l.text[l.done:start])
	h.start = prefixOf(h.before)
	l.holes, l.done = append(l.holes, h), l.value(start, nil, false)
	return []piece{{nil, len(l.holes) - 1}}, l.done
}

// joined makes one piece of each that has no hole and the next.
func joined(pieces []piece) (all []piece) {
	var fixed []byte
	for i, p := range pieces {
		if fixed = append(fixed, p.fixed...); p.hole != noHole || i == len(pieces)-1 {
			all, fixed = append(all, piece{fixed, p.hole}), nil
		}
	}
	return all
}
