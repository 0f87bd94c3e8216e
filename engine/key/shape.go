package key

import "slices"

// A meter's records mostly differ only in their values. Where the text between those is
// that of an earlier record, it is known to be valid, to repeat no name, and how it is
// encoded. Comparing it is several times quicker than reading it.

const (
	shapesKept = 4
	// These two bound what learning and trying cost where no two records are alike.
	missesPerLesson = 64
	missesTried     = 8
	largestShape    = 16 << 10
)

// shapes are those of recent records, the last one that fitted first.
type shapes struct {
	known  []*shape
	misses int
	// inARow counts the misses since the last fit or lesson.
	inARow int
	// values holds the encodings of the holes, each up to its end.
	values []byte
	ends   []int
}

// shape is a valid record with holes for its members' values. Only objects are not holes.
type shape struct {
	holes []hole
	tail  string
	// encoding is that of the whole record, if that is wanted.
	encoding []piece
}

type hole struct {
	// before is the text since the last hole.
	before string
	// start is the same, in a form for [skipPlain].
	start prefix
	// The rest is what the reader would know on its way here.
	at     *node
	depth  int
	encode bool
}

// piece is fixed bytes, and then the encoding of a hole unless that is noHole.
type piece struct {
	fixed []byte
	hole  int
}

const noHole = -1

// read does what r.read would with a valid record, and reports false if no shape fits.
func (s *shapes) read(r *jsonReader, text []byte) bool {
	for i, known := range s.known {
		if s.inARow < missesTried && s.fill(known, r, text) {
			s.known[0], s.known[i], s.inARow = known, s.known[0], 0
			return true
		}
	}
	return false
}

func (s *shapes) fill(known *shape, r *jsonReader, text []byte) bool {
	r.begin()
	r.text, s.ends = text, append(s.ends[:0], 0)
	i := 0
	for holes := known.holes; len(holes) > 0; holes = holes[1:] {
		// An encoding needs the end of every hole.
		if !r.whole {
			if holes, i = skipPlain(holes, text, i); len(holes) == 0 {
				break
			}
		}
		h := &holes[0]
		start := i + len(h.before)
		if start >= len(text) || string(text[i:start]) != h.before {
			return false
		}
		r.depth = h.depth
		if i = r.value(start, h.at, h.encode); i == invalid {
			return false
		}
		s.ends = append(s.ends, len(r.out)-saltSize)
	}
	s.values = append(s.values[:0], r.out[saltSize:]...)
	out := r.out[:saltSize]
	for _, p := range known.encoding {
		if out = append(out, p.fixed...); p.hole != noHole {
			out = append(out, s.values[s.ends[p.hole]:s.ends[p.hole+1]]...)
		}
	}
	r.out = out
	return string(text[i:]) == known.tail
}

// missed is told of a valid record that no shape fitted.
func (s *shapes) missed(text []byte, root *node, whole bool) {
	s.inARow++
	if s.misses++; s.misses%missesPerLesson != 1 || len(text) > largestShape {
		return
	}
	l := learner{jsonReader: jsonReader{text: text}}
	encoding, _ := l.object(spaceEnd(text, 0), hole{at: root, encode: whole})
	learnt := &shape{holes: l.holes, tail: string(text[l.done:])}
	if whole {
		learnt.encoding = joined(encoding)
	}
	s.known, s.inARow = slices.Insert(s.known[:min(len(s.known), shapesKept-1)], 0, learnt), 0
}
