package record

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// sampleRow is one of an input's first rows, cut out before the separator is known.
type sampleRow struct {
	Record
	// counts holds the number of each of the separators outside quotes.
	counts [len(separators)]int
	// afterGap is set if an empty row comes before it.
	afterGap bool
}

// sample is consecutive rows, from which the separator and the header are told.
type sample []sampleRow

func (r *sampleRow) width(separator byte) int {
	return 1 + r.counts[strings.IndexByte(separators, separator)]
}

// texts yields the cells that are not blank, trimmed, with their positions.
func (r *sampleRow) texts(separator byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i, rest, more := 0, r.Bytes, true; more; i++ {
			var cell []byte
			cell, rest, more = cutCell(rest, separator)
			if cell = bytes.TrimSpace(cell); len(cell) > 0 && !yield(i, cell) {
				return
			}
		}
	}
}

func (r *sampleRow) count(separator byte, test func(cell []byte) bool) (n int) {
	for _, cell := range r.texts(separator) {
		if test(cell) {
			n++
		}
	}
	return n
}

func (r *sampleRow) filled(separator byte) int {
	return r.count(separator, func([]byte) bool { return true })
}

// reach is the width up to the last cell that is filled.
func (r *sampleRow) reach(separator byte) (width int) {
	for i := range r.texts(separator) {
		width = i + 1
	}
	return width
}

func (r *sampleRow) hasValue(separator byte) bool { return r.count(separator, isValue) > 0 }

// named counts those of the names that the row has as cells.
func (r *sampleRow) named(separator byte, names []string) (n int) {
	wanted := make(map[string]int, len(names))
	for _, name := range names {
		wanted[fold(name)]++
	}
	for _, cell := range r.texts(separator) {
		name := fold(string(cell))
		n, wanted[name] = n+wanted[name], 0
	}
	return n
}

var quotedText = regexp.MustCompile(`"[^"]*"`)

// isProse reports whether the row is punctuated as a sentence or a label is. A quoted cell may hold anything.
func (r *sampleRow) isProse(separator byte) bool {
	isLabel := func(cell []byte) bool { return cell[len(cell)-1] == ':' }
	return bytes.Contains(quotedText.ReplaceAll(r.Bytes, []byte("x")), []byte{separator, ' '}) ||
		r.width(separator) > 1 && r.count(separator, isLabel) > 0
}

func hasDigit(cell []byte) bool { return bytes.ContainsAny(cell, "0123456789") }

// isValue is true of a number, an amount, a date or a time, which columns are seldom named by.
func isValue(cell []byte) bool {
	first, _ := utf8.DecodeRune(cell)
	return hasDigit(cell) && !unicode.IsLetter(first) &&
		!bytes.ContainsFunc(cell, func(c rune) bool { return unicode.IsLetter(c) && !strings.ContainsRune("TZEe", c) })
}

func (s sample) mostly(test func(*sampleRow) bool) bool {
	passed := 0
	for i := range s {
		if test(&s[i]) {
			passed++
		}
	}
	return 2*passed > len(s)
}

// separator returns the one that the first row has most of. One that the other rows have
// as many of comes first, since a name may hold any number of commas. Of two that
// are level, one with a space after it is punctuation.
func (s sample) separator(candidates string) (byte, error) {
	return best(candidates, func(separator byte) int {
		width := s[0].width(separator)
		score := 2 * (width - 1)
		if width > 1 && !bytes.Contains(s[0].Bytes, []byte{separator, ' '}) {
			score++
		}
		if width > 1 && s[1:].mostly(func(r *sampleRow) bool { return r.width(separator) == width }) {
			score += 2 * MaxSize
		}
		return score
	})
}

// separatorFor returns the one that gives most rows the given width, or else the most cells.
func (s sample) separatorFor(candidates string, width int) (byte, error) {
	if width == 1 {
		return candidates[0], nil
	}
	return best(candidates, func(separator byte) (score int) {
		for _, row := range s {
			if score += row.width(separator) - 1; row.width(separator) == width {
				score += MaxSize
			}
		}
		return score
	})
}

// best returns the candidate with the highest score, and an error too if another has as much.
func best(candidates string, score func(separator byte) int) (byte, error) {
	scores := make([]int, len(candidates))
	for i := range scores {
		scores[i] = score(candidates[i])
	}
	top := slices.Max(scores)
	first := slices.Index(scores, top)
	if other := slices.Index(scores[first+1:], top); other >= 0 && top > 0 {
		return candidates[first], fmt.Errorf("either %q or %q could be the separator: write csv.separator in the manifest",
			candidates[first], candidates[first+1+other])
	}
	return candidates[first], nil
}
