package record

import (
	"bytes"
	"fmt"
	"slices"
)

// maxTitleRows leaves rows in a sample to hold a header against.
const maxTitleRows = 20

// split is a way to read a sample: a title, which may have no rows, and a table.
type split struct {
	title, table sample
	separator    byte
	// tie is set if another separator would do as well.
	tie error
}

func (s sample) splitAt(header int, candidates string) split {
	separator, tie := s[header:].separator(candidates)
	return split{s[:header], s[header:], separator, tie}
}

func (s split) header() *sampleRow { return &s.table[0] }

func (s split) has(names []string) bool {
	return len(names) > 0 && s.header().named(s.separator, names) == len(names)
}

// findHeader skips a title only on good evidence, as what it skips is in
// neither output. Where the evidence points both ways, it fails.
func (s sample) findHeader(candidates string, needed []string) (split, error) {
	top := s.splitAt(0, candidates)
	rival, sure := s.findRival(top, candidates)
	switch rivalFits := rival != nil && rival.has(needed); {
	case top.has(needed) && (!rivalFits || top.header().filled(top.separator) > 1 && !rival.isSetApart() && !rival.isFuller()):
		return top, nil
	case rivalFits && !top.has(needed) && !rival.titleHoldsTable():
		return *rival, nil
	case len(needed) > 0 && !rivalFits:
		for i := 1; i < len(s); i++ {
			// One name alone may be a record's cell, under a header that lacks the column.
			if at := s.splitAt(i, candidates); at.has(needed) && !at.titleHoldsTable() && (len(needed) > 1 || at.isFuller() || at.isSetApart()) {
				return at, nil
			}
		}
	}
	switch {
	case rival == nil:
		return top, top.doubt()
	case sure && rival.titleIsNoTable() && !rival.table.recurs(rival.separator) && rival.doubt() == nil:
		return *rival, nil
	default:
		return top, fmt.Errorf("either this line, %.64q, or line %d, %.64q, could be the header: %s",
			top.header().Bytes, rival.header().Line, rival.header().Bytes, nameAColumn)
	}
}

// titleIsNoTable is the last word before rows are passed over. It is false where they could
// be a header and its records, above a record that has a separator too many or no number.
func (s split) titleIsNoTable() bool {
	first, header := s.title[0], s.header()
	if first.filled(s.separator) > 1 && first.reach(s.separator) >= header.width(s.separator) {
		return false
	}
	if s.isSetApart() {
		return true
	}
	belowNames := false
	for _, row := range s.title {
		if row.filled(s.separator) > 1 {
			if belowNames {
				return false
			}
			belowNames = !row.hasValue(s.separator) && !row.isProse(s.separator)
		}
	}
	isPhrase := s.titleCells() == 1 && (first.width(s.separator) > 1 || bytes.ContainsRune(first.Bytes, ' '))
	return s.table.heads(s.separator, isValue) || s.table.isPivot(s.separator) || isPhrase && !header.isProse(s.separator)
}

const nameAColumn = "write the name of one of the header's columns as csv.headerColumn in the manifest"

// findRival returns the later row with the best claim to be the header, if any has
// one, and whether that claim settles the matter.
func (s sample) findRival(top split, candidates string) (rival *split, sure bool) {
	mostNames := 0
	for i := 1; i < len(s); i++ {
		at := s.splitAt(i, candidates)
		isLate := i > maxTitleRows
		if isLate && !at.isFuller() {
			continue
		}
		if names := at.header().filled(at.separator); names > mostNames && at.header().Err == nil {
			if possible, certain := at.weigh(top); possible {
				rival, sure, mostNames = &at, certain && !isLate, names
			}
		}
	}
	return rival, sure
}

// weigh says whether the header may be here in place of the top row, and whether it must.
func (s split) weigh(top split) (possible, certain bool) {
	first, header, rows := top.header(), s.header(), s.table[1:]
	if s.headerHasValue() {
		// A column may be named by a number, but so seldom that this settles nothing.
		lone := first.filled(s.separator) == 1 && !top.isIndexed() && s.titleCells() == 1
		return lone && header.filled(s.separator) > 1 && s.table.heads(s.separator, isValue), false
	}
	fitsTop := first.filled(top.separator) > 1 && s.table.mostly(func(r *sampleRow) bool { return r.width(top.separator) == first.width(top.separator) })
	topIsOdd := first.hasValue(top.separator) && !top.table.heads(top.separator, isValue) || first.isProse(top.separator) && !header.isProse(top.separator)
	if !s.isFuller() || fitsTop && s.separator != top.separator {
		// By its shape this is a record, so only an oddity above it raises a doubt.
		if len(s.title) > 1 && s.isSetApart() && s.table.heads(s.separator, isValue) {
			return true, false
		}
		return (topIsOdd || s.isSetApart()) && s.isTyped() && !s.titleHoldsRecords() && !slices.ContainsFunc(s.title[1:], s.isRecordLike), false
	}
	titleCells := s.titleCells()
	switch {
	case len(rows) > 0 && !rows.mostly(func(r *sampleRow) bool { return r.width(s.separator) > titleCells }):
		return false, false
	case s.titleHoldsRecords():
		return s.isTyped(), false
	case fitsTop || top.isIndexed():
		// The top row is as wide as the table, as a header with unnamed columns is.
		return s.isTyped(), topIsOdd || s.isSetApart()
	case titleCells > 1:
		return len(rows) > 1 || s.isSetApart() || s.isTyped(), s.isTyped()
	case first.filled(top.separator) > 1 && !topIsOdd && header.isProse(s.separator):
		// These are short rows, with a comma in their text.
		return false, false
	default:
		return s.weighUnderLoneCells()
	}
}

// weighUnderLoneCells tells a title from a file of one column, some of whose cells hold a separator.
func (s split) weighUnderLoneCells() (possible, certain bool) {
	first, prose := s.title[0], s.header().isProse(s.separator)
	padded, typed, apart := first.width(s.separator) > 1, s.isTyped(), s.isSetApart()
	worded := padded || bytes.ContainsRune(first.Bytes, ' ') || len(s.title) == 1 && !prose
	return padded || len(s.table) > 1 || !prose, typed && (apart || worded) || apart && worded && !prose
}

// isTyped reports whether a column has digits in its cells and none in its name, or is a pivot table's.
func (s split) isTyped() bool {
	return s.table.heads(s.separator, hasDigit) || s.table.isPivot(s.separator)
}

func (s split) headerHasValue() bool {
	return s.header().hasValue(s.separator) && !s.table.isPivot(s.separator)
}

// titleCells is the most cells that any row of the title fills.
func (s split) titleCells() (most int) {
	for _, row := range s.title {
		most = max(most, row.filled(s.separator))
	}
	return most
}

func (s split) isFuller() bool {
	return s.header().filled(s.separator) > s.titleCells() && !s.headerHasValue()
}

// isSetApart is false where empty rows part the records too.
func (s split) isSetApart() bool {
	return s.header().afterGap && !s.table[1:].mostly(func(r *sampleRow) bool { return r.afterGap })
}

// isIndexed is true of the header that a data frame of one column is saved with.
func (s split) isIndexed() bool {
	return s.header().width(s.separator) == 2 && s.header().Bytes[0] == s.separator
}

func (s split) isRecordLike(row sampleRow) bool {
	return row.width(s.separator) == s.header().width(s.separator) && row.filled(s.separator) > 1 && !row.isProse(s.separator)
}

// titleHoldsRecords reports whether the title could be a table of its own: names, and values below them.
func (s split) titleHoldsRecords() bool { return s.titleTableWidth() > 0 }

// titleTableWidth is the number of those names, and 0 if there is no such table.
func (s split) titleTableWidth() (width int) {
	names, loneValues := 0, 0
	for _, row := range s.title {
		switch filled := row.filled(s.separator); {
		case !row.hasValue(s.separator):
			if !row.isProse(s.separator) {
				names = max(names, filled)
			}
		case filled == 1:
			loneValues++
		case names > 1:
			width = names
		}
	}
	if loneValues > 1 {
		return max(width, names, 1)
	}
	return width
}

// titleHoldsTable is titleHoldsRecords but for labels with their values.
func (s split) titleHoldsTable() bool {
	return s.titleTableWidth() >= min(3, s.header().filled(s.separator))
}

// doubt returns an error if the header does not look like one, though no other row does either.
func (s split) doubt() error {
	header, rows := s.header(), s.table[1:]
	if s.headerHasValue() && !s.table.heads(s.separator, isValue) || s.table.startsAlike(s.separator) {
		return fmt.Errorf("%.64q looks like a record: if there is no header, write csv.columns in the manifest; if there is one, %s", header.Bytes, nameAColumn)
	}
	if named := header.reach(s.separator); header.filled(s.separator) > 1 || s.isIndexed() {
		// A label and its value are padded to the table's width.
		if header.width(s.separator) >= 2*named && rows.mostly(func(r *sampleRow) bool { return r.reach(s.separator) >= 2*named }) {
			return fmt.Errorf("%.64q names at most half of the columns: if it is a title, remove it; otherwise %s", header.Bytes, nameAColumn)
		}
		return nil
	}
	wider := rows.mostly(func(r *sampleRow) bool { return r.filled(s.separator) > 1 })
	if wider && (len(rows) > 1 || header.width(s.separator) > 1) {
		return fmt.Errorf("%.64q names one column, and the rows below it have more: if it is a title, remove it; otherwise %s", header.Bytes, nameAColumn)
	}
	return nil
}
