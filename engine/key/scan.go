package key

import (
	"encoding/binary"
	"math/bits"
)

// These functions find the end of a piece of JSON that starts at text[i]. They exist
// because jsontext's tokens cost more than all the rest of a verdict. Fuzz tests hold
// them to jsontext, which still reads every unusual string and words every error.

// invalid stands in for an end where the text is not JSON.
const invalid = -1

// byteAt returns zero, which JSON has nowhere, beyond the text.
func byteAt(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func spaceEnd(text []byte, i int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\r' | 1<<'\n'
	for uint(i) < uint(len(text)) && text[i] <= ' ' && uint64(spaces)>>text[i]&1 != 0 {
		i++
	}
	return i
}

// plainEnd passes the bytes that stand for themselves in a string: ASCII, but for
// quotes, backslashes and control characters. It takes eight at a time.
func plainEnd(text []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		// A byte that is sought borrows, or has its high bit already. That can mark
		// later bytes wrongly, but never an earlier one.
		if sought := (word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & highs; sought != 0 {
			return i + bits.TrailingZeros64(sought)/8
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] < 0x80 && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// stringEnd starts within a string, and validates nothing.
func stringEnd(text []byte, i int) int {
	for ; i < len(text); i++ {
		switch text[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return invalid
}

func numberEnd(text []byte, i int) int {
	if byteAt(text, i) == '-' {
		i++
	}
	if byteAt(text, i) == '0' {
		i++
	} else {
		i = digitsEnd(text, i)
	}
	if byteAt(text, i) == '.' {
		i = digitsEnd(text, i+1)
	}
	if c := byteAt(text, i); c != 'e' && c != 'E' {
		return i
	}
	if c := byteAt(text, i+1); c == '+' || c == '-' {
		i++
	}
	return digitsEnd(text, i+1)
}

func digitsEnd(text []byte, start int) int {
	i := start
	for byteAt(text, i)-'0' <= 9 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

func literalEnd(text []byte, i int, literal string) int {
	if end := i + len(literal); end <= len(text) && string(text[i:end]) == literal {
		return end
	}
	return invalid
}
