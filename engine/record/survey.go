package record

import (
	"bytes"
	"errors"
	"fmt"
)

// maxNamedTitleRows is how far down csv.headerColumn is sought.
const maxNamedTitleRows = 1000

// survey learns from an input's first rows how it opens. The error is [io.EOF] if there are none.
func (f *csvFramer) survey(declared declaration, options CSVOptions) (opening, error) {
	rows, err := f.sample(nil)
	if len(rows) == 0 {
		return opening{}, err
	}
	first, open := rows[0], opening{}
	switch {
	case declared.headerNext:
		open = opening{separator: declared.candidates[0], hasHeader: true}
		err = checkForwarded(first, open.separator, options)
	case bytes.IndexByte(first.Bytes, 0) >= 0:
		err = errNUL
	case jsonStart.Match(first.Bytes):
		err = errors.New("this is JSON, and its name or content type says CSV")
	case len(options.Columns) > 0:
		open, err = rows.openWithColumns(declared.candidates, options.Columns)
	case options.HeaderColumn != "":
		open, err = f.openAtColumn(rows, declared.candidates, options.HeaderColumn)
	default:
		var found split
		if found, err = rows.findHeader(declared.candidates, options.Needed); found.tie != nil {
			first, err = *found.header(), found.tie
		} else if err != nil && options.OnDoubt != nil {
			options.OnDoubt(&FramingError{Line: first.Line, Err: err})
			err = nil
		}
		open = opening{len(found.title), found.separator, true, found.header().Line}
	}
	if err != nil {
		return open, &FramingError{Line: first.Line, Err: err}
	}
	return open, nil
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

// openAtColumn searches beyond the sample, for a title of any usual length.
func (f *csvFramer) openAtColumn(rows sample, candidates, column string) (opening, error) {
	names, more := []string{column}, len(rows) == sampleRows
	for titleRows := 0; len(rows) > 0 && titleRows <= maxNamedTitleRows; titleRows++ {
		if at := rows.splitAt(0, candidates); at.has(names) && at.tie == nil {
			return opening{titleRows, at.separator, true, rows[0].Line}, nil
		}
		for _, separator := range []byte(candidates) {
			if rows[0].width(separator) > 1 && rows[0].named(separator, names) > 0 {
				return opening{titleRows, separator, true, rows[0].Line}, nil
			}
		}
		if rows = rows[1:]; more {
			var err error
			rows, err = f.sample(rows)
			more = err == nil
		}
	}
	return opening{}, fmt.Errorf("csv.headerColumn is %.64q, and none of the first rows has a cell of that name", column)
}
