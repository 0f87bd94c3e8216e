package key

import "slices"

// Most records of a meter differ only in their values. A template is an earlier record
// with a slot in place of each value:
//
//	{"id":_,"data":{"tokens":_}}
//
// If the text between a new record's values equals a template's, then that text is known
// to be valid and to repeat no member name, and its encoding is known too. Comparing it
// is several times faster than parsing it.

const (
	maxTemplates    = 4
	maxTemplateSize = 16 << 10

	// These bound the wasted work if no two records are alike. After 8 misses in a row no template is tried
	// until the next is built. That is after 64 misses, or up to 2,048 while the new ones do not match either.
	minMissesPerBuild, maxMissesPerBuild = 64, 2048
	maxMissesInARow                      = 8
)

// templateCache holds the templates of recent records.
type templateCache struct {
	// recent starts with the template that matched last.
	recent []*template
	// A template is built when misses reaches nextBuild. backoff is then added to the usual wait.
	misses, nextBuild, backoff int
	// missesInARow counts the misses since a template last matched or was built.
	missesInARow int
	// values holds the encoded values of the current record. Slot i's is values[ends[i]:ends[i+1]].
	values []byte
	ends   []int
}

// template has a slot for each member's value. A nested object is part of the template
// instead, unless one of the rule's paths ends at it.
type template struct {
	slots []slot
	// tail is the text after the last slot.
	tail string
	// encoding says how to encode the whole record. It is nil if the rule compares specific fields.
	encoding []piece
}

type slot struct {
	// before is the text since the previous slot.
	before string
	// packed is the same text, in the form that [skipPlain] compares.
	packed prefix
	// The remaining fields are the state that the parser would have at this value.
	at               *node
	depth            int
	encode, isBase64 bool
}

// piece is a part of an encoding: fixed bytes, and then a slot's encoded value unless slot is noSlot.
type piece struct {
	fixed []byte
	slot  int
}

const noSlot = -1

// read has the same effect as r.read on a valid record. It reports false if no template matches.
func (c *templateCache) read(r *jsonReader, text []byte) bool {
	for i, t := range c.recent {
		if c.missesInARow < maxMissesInARow && c.match(t, r, text) {
			c.recent[0], c.recent[i], c.missesInARow, c.backoff = t, c.recent[0], 0, 0
			return true
		}
	}
	return false
}

func (c *templateCache) match(t *template, r *jsonReader, text []byte) bool {
	r.begin()
	r.text, c.ends = text, append(c.ends[:0], 0)
	i := 0
	for slots := t.slots; len(slots) > 0; slots = slots[1:] {
		// No slot can be skipped if the whole record is encoded.
		if !r.whole {
			slots, i = skipPlain(slots, text, i)
			if len(slots) == 0 {
				break
			}
		}
		s := &slots[0]
		start := i + len(s.before)
		if start >= len(text) || string(text[i:start]) != s.before {
			return false
		}
		r.depth, r.encoder.isBase64 = s.depth, s.isBase64
		i = r.value(start, s.at, s.encode)
		r.encoder.isBase64 = false
		if i == invalid {
			return false
		}
		c.ends = append(c.ends, len(r.out)-saltSize)
	}
	c.values = append(c.values[:0], r.out[saltSize:]...)
	out := r.out[:saltSize]
	for _, p := range t.encoding {
		out = append(out, p.fixed...)
		if p.slot != noSlot {
			out = append(out, c.values[c.ends[p.slot]:c.ends[p.slot+1]]...)
		}
	}
	r.out = out
	return string(text[i:]) == t.tail
}

// missed is called with a valid record that matched no template, and may build one from it.
func (c *templateCache) missed(text []byte, root *node, whole bool) {
	c.missesInARow++
	c.misses++
	if c.misses < c.nextBuild || len(text) > maxTemplateSize {
		return
	}
	c.recent = slices.Insert(c.recent[:min(len(c.recent), maxTemplates-1)], 0, buildTemplate(text, root, whole))
	c.missesInARow, c.nextBuild = 0, c.misses+minMissesPerBuild+c.backoff
	c.backoff = min(2*c.backoff+minMissesPerBuild, maxMissesPerBuild-minMissesPerBuild)
}
