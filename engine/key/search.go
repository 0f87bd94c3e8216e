package key

import (
	"encoding/binary"
	"math/bits"
)

// search reads an object that is not encoded, in which most members only need to be validated.
func (r *jsonReader) search(start int, of *node) int {
	text := r.text
	i := spaceEnd(text, start+1)
	if byteAt(text, i) == '}' {
		return i + 1
	}
	var wanted nameSet
	if of != nil {
		wanted = of.names
	}
	for {
		next, isValue := skipMembers(text, i, wanted)
		if isValue {
			i = r.value(next, nil, false)
		} else {
			i = r.member(next, of, false)
		}
		i = spaceEnd(text, i)
		switch byteAt(text, i) {
		case ',':
			i = spaceEnd(text, i+1)
		case '}':
			return i + 1
		default:
			return invalid
		}
	}
}

// nameSet is a Bloom filter of member names, by their lengths and first bytes.
type nameSet uint64

func nameSetOf(length int, first byte) nameSet { return 1 << ((uint(first) + 7*uint(length)) % 64) }

// skipMembers skips members, with their commas, while they have a short ASCII name that is not wanted, and a
// plain string or a small integer. It returns the start of the next member, or of its value if it has passed its name.
//
// In records whose members vary, the time goes to branches that the processor cannot predict. So this
// finds the ends of short tokens by arithmetic, and calls only functions that are inlined.
func skipMembers(text []byte, i int, wanted nameSet) (next int, isValue bool) {
	for i < len(text)-lookahead && text[i] == '"' {
		name := (*[lookahead]byte)(text[i+1:])
		n := plainLength((*[16]byte)(name[:]))
		if name[n] != '"' || name[n+1] != ':' || wanted&nameSetOf(n, name[0]) != 0 {
			break
		}
		start := spaceEnd(text, i+n+3)
		if start >= len(text)-lookahead {
			return start, true
		}
		end, value := start, (*[lookahead]byte)(text[start:])
		if value[0] == '"' {
			for n, end = 16, end+1; n == 16 && end < len(text)-16; end += n {
				n = plainLength((*[16]byte)(text[end:]))
			}
			if text[end] != '"' {
				return start, true
			}
			end++
		} else {
			end += digitsLength(binary.LittleEndian.Uint64(value[:]))
			if value[0]-'1' > 8 {
				return start, true
			}
		}
		if byteAt(text, end) != ',' {
			return start, true
		}
		i = spaceEnd(text, end+1)
	}
	return i, false
}

// lookahead is a name of 16 bytes, its closing quote and a colon.
const lookahead = 18

// plainLength counts the leading bytes that need no attention in a string.
func plainLength(text *[16]byte) int {
	first := bits.TrailingZeros64(specialBytes(binary.LittleEndian.Uint64(text[:8])))
	return (first + first/64*bits.TrailingZeros64(specialBytes(binary.LittleEndian.Uint64(text[8:])))) / 8
}

// digitsLength counts the leading digits of eight bytes.
func digitsLength(word uint64) int {
	const ones = 0x0101010101010101
	word ^= ones * '0'
	return bits.TrailingZeros64((word|(word+ones*(0x80-10)))&(ones*0x80)) / 8
}
