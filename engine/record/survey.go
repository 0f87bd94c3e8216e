package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// maxNamedTitleRows is how far down csv.headerColumn is sought.
const maxNamedTitleRows = 1000

// survey learns from an input's first rows how it opens. The error is [io.EOF] if there are none.
func (f *csvFramer) survey(declared declaration, options CSVOptions) (opening, error) {
	rows, err := f.sample(nil)
	if len(rows) == 0 {
		return opening{}, err
	}
	var found split
	first, isGuess := rows[0], false
	switch {
	case declared.headerNext:
		found = split{table: rows, separator: declared.candidates[0]}
		err = checkForwarded(first, found.separator, options)
	case bytes.IndexByte(first.Bytes, 0) >= 0:
		err = errNUL
	case jsonStart.Match(first.Bytes):
		err = errors.New("this is JSON, and its name or content type says CSV")
	case len(options.Columns) > 0:
		var open opening
		if open, err = rows.openWithColumns(declared.candidates, options.Columns); err == nil {
			return open, nil
		}
	case options.HeaderColumn != "":
		found, err = f.splitAtColumn(rows, declared.candidates, options.HeaderColumn)
	default:
		if found, err = rows.findHeader(declared.candidates, options.Needed); found.tie != nil {
			first, err = *found.header(), found.tie
		} else if err != nil && options.OnDoubt != nil {
			options.OnDoubt(&FramingError{Line: first.Line, Err: err})
			err = nil
		}
		isGuess = !found.has(options.Needed)
	}
	if err != nil {
		return opening{}, &FramingError{Line: first.Line, Err: err}
	}
	open := opening{
		titleRows: len(found.title), separator: found.separator, hasHeader: true, headerLine: found.header().Line,
		isGuess: isGuess, mayBeRecord: isGuess && found.headerMayBeRecord(), namedBelow: found.findBelow(options.Needed),
	}
	if len(found.title) > 0 {
		open.firstTitle = first.Record
	}
	return open, found.checkTitle(options.TitleRows)
}

// findBelow returns the first line below the header that has each name that the header lacks.
func (s split) findBelow(names []string) map[string]int {
	if len(names) == 0 || s.has(names) {
		return nil
	}
	lines := map[string]int{}
	for _, name := range names {
		if i := slices.IndexFunc(s.table, func(row sampleRow) bool { return row.named(s.separator, []string{name}) > 0 }); i > 0 {
			lines[name] = s.table[i].Line
		}
	}
	return lines
}

// sample fills rows up. An error only ends the sample: it is met again when the rows are read in earnest.
func (f *csvFramer) sample(rows sample) (sample, error) {
	for len(rows) < sampleRows {
		line := f.line
		row, scan, err := f.row()
		if err != nil {
			return rows, err
		}
		rows = append(rows, sampleRow{row, scan.separators, row.Line > line})
	}
	return rows, nil
}

// checkForwarded holds the header that a sender found against the settings, which the sender may not have had.
func checkForwarded(header sampleRow, separator byte, options CSVOptions) error {
	switch {
	case len(options.Columns) > 0 && !header.isHeaderOf(separator, options.Columns):
		return fmt.Errorf("the sender took %.64q for the header, and those are not csv.columns: %s", header.Bytes, shareSettings)
	case options.HeaderColumn != "" && header.named(separator, []string{options.HeaderColumn}) == 0:
		return fmt.Errorf("the sender took %.64q for the header, and csv.headerColumn, %.64q, is not in it: %s", header.Bytes, options.HeaderColumn, shareSettings)
	default:
		return nil
	}
}

func (r *sampleRow) isHeaderOf(separator byte, columns []string) bool {
	return r.width(separator) == len(columns) && r.named(separator, columns) == len(columns)
}

// openWithColumns knows a header that is there after all, lest it be billed.
func (s sample) openWithColumns(candidates string, columns []string) (opening, error) {
	separator, err := s.separatorFor(candidates, len(columns))
	open := opening{separator: separator, hasHeader: s[0].isHeaderOf(separator, columns), headerLine: s[0].Line}
	if err != nil || open.hasHeader {
		return open, err
	}
	for _, row := range s {
		if named := row.named(separator, columns); named > 1 && 2*named >= len(columns) {
			return open, fmt.Errorf("csv.columns is for input with no header, and line %d, %.64q, looks like one: remove that line, or the setting", row.Line, row.Bytes)
		}
	}
	return open, nil
}

// splitAtColumn searches beyond the sample, for a title of any usual length.
func (f *csvFramer) splitAtColumn(rows sample, candidates, column string) (split, error) {
	var title sample
	names, more := []string{column}, len(rows) == sampleRows
	for len(rows) > 0 && len(title) <= maxNamedTitleRows {
		if at := rows.splitAt(0, candidates); at.has(names) && at.tie == nil {
			return split{title: title, table: rows, separator: at.separator}, nil
		}
		for _, separator := range []byte(candidates) {
			if rows[0].width(separator) > 1 && rows[0].named(separator, names) > 0 {
				return split{title: title, table: rows, separator: separator}, nil
			}
		}
		if title, rows = append(title, rows[0]), rows[1:]; more {
			var err error
			rows, err = f.sample(rows)
			more = err == nil
		}
	}
	return split{}, fmt.Errorf("csv.headerColumn is %.64q, and none of the first rows has a cell of that name: correct the name, or move the header to the first line", column)
}
