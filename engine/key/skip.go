package key

import (
	"encoding/binary"
	"math/bits"
)

// skipPlain passes unread holes while they hold plain strings or whole numbers, and leaves all
// else to its caller. It is most of the work on most records, so it makes no calls.
func skipPlain(holes []hole, text []byte, i int) ([]hole, int) {
	for ; len(holes) > 0 && holes[0].at == nil; holes = holes[1:] {
		h := &holes[0]
		end := i + len(h.before)
		if end >= len(text) || i > len(text)-len(h.start.words)*8 || !h.start.isAt((*[24]byte)(text[i:])) {
			break
		}
		if c := text[end]; c == '"' {
			var marks uint64
			for end++; marks == 0 && end < len(text)-7; end += 8 {
				marks = unplain(binary.LittleEndian.Uint64(text[end : end+8]))
			}
			if end += bits.TrailingZeros64(marks)/8 - 8; marks == 0 || text[end] != '"' {
				break
			}
			i = end + 1
		} else if end = digitsEnd(text, end); c != '0' && byteAt(text, end) == ',' {
			i = end
		} else {
			break
		}
	}
	return holes, i
}

// prefix is up to 24 bytes of text, in a form that is quick to compare. A longer one is found nowhere.
type prefix struct{ words, masks [3]uint64 }

func prefixOf(text string) (p prefix) {
	if len(text) > 8*len(p.words) {
		return prefix{words: [3]uint64{1}}
	}
	for i, c := range []byte(text) {
		p.words[i/8] |= uint64(c) << (i % 8 * 8)
		p.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return p
}

func (p *prefix) isAt(text *[24]byte) bool {
	return binary.LittleEndian.Uint64(text[0:8])&p.masks[0] == p.words[0] &&
		binary.LittleEndian.Uint64(text[8:16])&p.masks[1] == p.words[1] &&
		binary.LittleEndian.Uint64(text[16:24])&p.masks[2] == p.words[2]
}
