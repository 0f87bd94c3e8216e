package record

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
)

// anyColumn reports whether, in some column, most cells pass a test beside the first row's.
func (s sample) anyColumn(separator byte, test func(top, cell []byte) bool) bool {
	tops := make([][]byte, min(s[0].width(separator), maxColumns))
	for i, cell := range s[0].texts(separator) {
		if i < len(tops) {
			tops[i] = cell
		}
	}
	// lead is how far the cells that pass outnumber those that fail.
	lead := make([]int8, len(tops))
	for _, row := range s[1:] {
		for i, cell := range row.texts(separator) {
			if i >= len(lead) {
				break
			}
			if lead[i]--; tops[i] != nil && test(tops[i], cell) {
				lead[i] += 2
			}
		}
	}
	return slices.Max(lead) > 0
}

var noValue = regexp.MustCompile(`^(?i:null|n/a|nan|none|\\N|-)$`)

// heads reports whether the first row has a cell that fails a test which most cells below it pass.
func (s sample) heads(separator byte, test func(cell []byte) bool) bool {
	return s.anyColumn(separator, func(top, cell []byte) bool { return test(cell) && !test(top) && !noValue.Match(top) })
}

// startsAlike reports whether the first row has an ID or a time that differs only in its
// digits from most below it, as no name does.
func (s sample) startsAlike(separator byte) bool {
	return s.anyColumn(separator, func(top, cell []byte) bool {
		return hasDigit(top) && len(withoutDigits(top)) > 0 && hasDigit(cell) && bytes.Equal(withoutDigits(top), withoutDigits(cell))
	})
}

func withoutDigits(cell []byte) []byte {
	return slices.DeleteFunc(slices.Clone(cell), func(c byte) bool { return '0' <= c && c <= '9' })
}

// recurs reports whether a cell of the first row is found again in its column, as a
// name is only where the whole header is repeated.
func (s sample) recurs(separator byte) bool {
	return slices.ContainsFunc(s[1:], func(row sampleRow) bool {
		pair := sample{s[0], row}
		return pair.anyColumn(separator, bytes.Equal) &&
			pair.anyColumn(separator, func(top, cell []byte) bool { return !bytes.EqualFold(top, cell) })
	})
}

var (
	year        = regexp.MustCompile(`^20[0-4]\d$`)
	dateOrMonth = regexp.MustCompile(`^(20\d\d[-/]\d\d?([-/]\d\d?)?|\d\d?[-/.]\d\d?[-/.](20)?\d\d|\d\d?/20\d\d)$`)
)

// isPivot reports whether all the values of the first row are periods that name columns
// of amounts. A number passes for a year only in a run of them.
func (s sample) isPivot(separator byte) bool {
	var years []int
	for _, cell := range s[0].texts(separator) {
		if year.Match(cell) {
			n, _ := strconv.Atoi(string(cell))
			years = append(years, n)
		} else if isAmount(cell) {
			return false
		}
	}
	slices.Sort(years)
	isRun := len(years) == 0 || len(years) > 1 && years[len(years)-1]-years[0] == len(years)-1 && len(slices.Compact(years)) == len(years)
	return isRun && s.anyColumn(separator, func(top, cell []byte) bool { return isPeriod(top) && isAmount(cell) }) &&
		!s.anyColumn(separator, func(top, cell []byte) bool { return isPeriod(top) && isPeriod(cell) })
}

func isPeriod(cell []byte) bool { return year.Match(cell) || dateOrMonth.Match(cell) }

func isAmount(cell []byte) bool { return isValue(cell) && !isPeriod(cell) }
