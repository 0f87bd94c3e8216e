package record

import (
	"bytes"
	"fmt"
	"slices"
)

// checkTitle fails if a row above the header looks like the records. It applies however the
// header was found, since a record that is skipped as a title is never billed. The user
// vouches for the first rows, up to a number.
func (s split) checkTitle(vouchedFor int) error {
	titleRows := len(s.title)
	s.title = s.title[min(max(vouchedFor, 0), titleRows):]
	if len(s.title) == 0 {
		return nil
	}
	header := s.header()
	// Joined files repeat the header, and sorting puts the copies together.
	records := slices.DeleteFunc(slices.Clone(s.table[1:]), func(row sampleRow) bool { return bytes.EqualFold(row.Bytes, header.Bytes) })
	row, found := s.findAlike(s.title, records)
	// If fewer rows are below the header than above it, they may be only totals. So the rows
	// above it are then compared with each other too.
	if full := s.fullTitleRows(); !found && len(full) > max(1, len(records)) {
		row, found = s.findAlike(full[:1], full[1:min(len(full), sampleRows)])
	}
	if !found {
		return nil
	}
	return &FramingError{Line: row.Line, Err: fmt.Errorf(
		"%.64q looks like a record, but is above the header, %.64q, on line %d: if it is a record, move the header to the first line; if it is a title, write csv.titleRows: %d in the manifest",
		row.Bytes, header.Bytes, header.Line, titleRows)}
}

// fullTitleRows returns the title's rows that are as wide as the header, and fuller than a label and its value.
func (s split) fullTitleRows() sample {
	width, names := s.header().width(s.separator), s.header().filled(s.separator)
	return slices.DeleteFunc(slices.Clone(s.title), func(row sampleRow) bool {
		return row.width(s.separator) != width || row.filled(s.separator) <= max(2, names/2)
	})
}

// findAlike returns the first of the rows that looks like the records.
func (s split) findAlike(rows, records sample) (sampleRow, bool) {
	columns := s.profileColumns(records)
	tableHasPhrases := s.isPhrase(*s.header()) || slices.ContainsFunc(records, s.isPhrase)
	for _, row := range rows {
		if s.isPhrase(row) && !tableHasPhrases || s.isLabel(row) && s.isSetApart() {
			continue
		}
		if len(records) == 0 && s.fitsHeader(row) || len(records) > 0 && s.fitsColumns(row, columns) {
			return row, true
		}
	}
	return sampleRow{}, false
}

func (s split) isPhrase(row sampleRow) bool {
	return row.isProse(s.separator) || row.filled(s.separator) == 1 && bytes.ContainsRune(bytes.TrimSpace(row.Bytes), ' ')
}

// isLabel is true of a word and its value, such as "Account,123".
func (s split) isLabel(row sampleRow) bool {
	label, _, _ := cutCell(row.Bytes, s.separator)
	return row.filled(s.separator) == 2 && !hasDigit(label)
}

// fitsHeader is for a header with no records below it: after sorting, or on a day with no
// usage. A label and its value fill two cells, so a row of two needs more evidence.
func (s split) fitsHeader(row sampleRow) bool {
	filled, header := row.filled(s.separator), s.header()
	if s.isSetApart() {
		return filled >= max(3, header.filled(s.separator))
	}
	return filled > 2 || filled >= min(2, header.filled(s.separator)) && row.width(s.separator) >= header.reach(s.separator)
}

// fitsColumns needs more of the cells to be alike when they are less distinctive than an ID.
func (s split) fitsColumns(row sampleRow, columns []columnProfile) bool {
	switch c := s.compare(row, columns); {
	case c.sharesID:
		return c.alike > c.unlike
	case c.sharesDigits:
		return c.alike > 2*c.unlike
	default:
		return c.alike > 0 && c.unlike == 0 && !s.isSetApart()
	}
}

// cellType is a coarse class of cells. Types combine as a set.
type cellType uint8

const (
	plainText cellType = 1 << iota
	textWithDigits
	numberOrTime
)

func typeOf(cell []byte) cellType {
	switch {
	case isValue(cell):
		return numberOrTime
	case hasDigit(cell):
		return textWithDigits
	default:
		return plainText
	}
}

// columnProfile is what the records of a sample hold in one column.
type columnProfile struct {
	types cellType
	// filled counts the cells that are neither empty nor null.
	filled          int
	isUsuallyFilled bool
}

func (s split) profileColumns(records sample) []columnProfile {
	columns := make([]columnProfile, min(s.header().width(s.separator), maxColumns))
	for _, row := range records {
		for i, cell := range row.texts(s.separator) {
			if i < len(columns) && !noValue.Match(cell) {
				columns[i].types |= typeOf(cell)
				columns[i].filled++
			}
		}
	}
	for i := range columns {
		columns[i].isUsuallyFilled = 2*columns[i].filled >= len(records)
	}
	return columns
}

// comparison is how a row's cells compare with the records' cells in the same columns.
type comparison struct {
	// unlike includes the cells that the row lacks and the records usually have.
	alike, unlike int
	// sharesDigits is set if a cell that is alike has a digit, and sharesID if it is
	// one word with letters too, such as e1.
	sharesDigits, sharesID bool
}

func (s split) compare(row sampleRow, columns []columnProfile) (c comparison) {
	for _, column := range columns {
		if column.isUsuallyFilled {
			c.unlike++
		}
	}
	for i, cell := range row.texts(s.separator) {
		if i < len(columns) && columns[i].isUsuallyFilled {
			c.unlike--
		}
		switch {
		case noValue.Match(cell), i < len(columns) && columns[i].types == 0:
			// A null fits any column, and an empty column says nothing of its type.
		case i >= len(columns) || columns[i].types&typeOf(cell) == 0:
			c.unlike++
		default:
			c.alike++
			c.sharesDigits = c.sharesDigits || hasDigit(cell)
			c.sharesID = c.sharesID || typeOf(cell) == textWithDigits && !bytes.ContainsRune(cell, ' ')
		}
	}
	return c
}

// headerMayBeRecord reports whether the header has something in common with the rows below it.
func (s split) headerMayBeRecord() bool {
	bothHaveDigits := func(top, cell []byte) bool { return hasDigit(top) && hasDigit(cell) }
	return s.table.recurs(s.separator) || !s.isTyped() && s.table.anyColumn(s.separator, bothHaveDigits)
}
