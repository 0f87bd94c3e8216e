package record

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// A sample ends at whichever of these comes first.
const (
	sampleRows = 32
	sampleSize = 1 << 20
)

// headerNext, after the separator in a sep= line, says that another Reader has found
// the header, and that it comes next.
const headerNext = " header=next"

// sepLine allows for the quotes and padding that the line gets from being saved as a row.
var sepLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n])(` + headerNext + `|"?[,;\t| ]*)(\r|\n|$)`)

// opening is what comes before the records of a CSV input.
type opening struct {
	// titleRows does not count empty rows.
	titleRows  int
	firstTitle Record
	separator  byte
	hasHeader  bool
	// headerLine is 0 until it is known, and until then only empty rows are skipped.
	headerLine int
	// isGuess is set if neither the settings nor the rule's columns confirm the header, and
	// mayBeRecord if it also resembles the rows below it.
	isGuess, mayBeRecord bool
	// namedBelow is as in [Header].
	namedBelow map[string]int
}

// readHeader reads the first rows twice: to learn how the input opens, and then in
// earnest. unread is the reader behind the source. It returns nil if there is no row at all.
func (f *csvFramer) readHeader(unread io.Reader, options CSVOptions) (*Header, error) {
	declared, err := readSepLine(f.head(), options.Separator)
	if err != nil {
		return nil, &FramingError{Line: 1, Err: err}
	}
	seen := bytes.NewBuffer(bytes.Clone(f.peek(1)[declared.length:]))
	f.restart(io.MultiReader(bytes.NewReader(seen.Bytes()), io.TeeReader(io.LimitReader(unread, int64(sampleSize-seen.Len())), seen)))
	f.splitOn(declared.candidates)
	open, err := f.survey(declared, options)
	if seen.Len() == sampleSize && (errors.Is(err, io.EOF) || errors.Is(err, errUnclosedQuote)) {
		open, err = openUnseen(declared.candidates, options)
	}
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	f.restart(io.MultiReader(seen, unread))
	f.opening, f.emptyRows, f.firstEmptyLine = open, 0, 0
	f.header, err = f.open(open, options.Columns)
	if f.header != nil {
		f.header.declared = declared.length > 0 && !declared.headerNext
		f.header.namedBelow = open.namedBelow
	}
	return f.header, err
}

// openUnseen is for an input whose first row does not end within a sample.
func openUnseen(candidates string, options CSVOptions) (opening, error) {
	if len(candidates) > 1 {
		return opening{}, &FramingError{Line: 1, Err: errors.New("no row ends within the first MiB: close the quote that is open, or write csv.separator in the manifest")}
	}
	return opening{separator: candidates[0], hasHeader: len(options.Columns) == 0}, nil
}

// declaration is what a sep= line and the settings say.
type declaration struct {
	// length is that of the line without its end, and 0 if there is none.
	length     int
	candidates string
	headerNext bool
}

func readSepLine(head []byte, setting byte) (declaration, error) {
	d, separator := declaration{candidates: separators}, setting
	if match := sepLine.FindSubmatch(head); match != nil {
		d.length, d.headerNext, separator = len(match[0])-len(match[3]), string(match[2]) == headerNext, match[1][0]
	}
	switch {
	case separator == 0 && d.length == 0:
		return d, nil
	case strings.IndexByte(separators, separator) < 0:
		return d, fmt.Errorf("the separator %q is not a comma, semicolon, tab or bar", separator)
	case setting != 0 && separator != setting && d.headerNext:
		return d, fmt.Errorf("the sender took %q for the separator, and csv.separator is %q: %s", separator, setting, shareSettings)
	case setting != 0 && separator != setting:
		return d, fmt.Errorf("this line says that the separator is %q, and csv.separator that it is %q: remove one of them", separator, setting)
	}
	d.candidates = string(separator)
	return d, nil
}

const shareSettings = "give the sender this meter's manifest"

// open reads up to the first record.
func (f *csvFramer) open(open opening, columns []string) (*Header, error) {
	if !open.hasHeader {
		f.splitOn(string(open.separator))
		return headerOf(columns, open.separator)
	}
	for f.line < open.headerLine && len(f.peek(1)) > 0 {
		line := f.line
		scan, err := f.collect()
		if err != nil {
			return nil, err
		}
		f.drop()
		if !scan.hasText {
			f.countEmpty(scan, line)
		}
	}
	f.splitOn(string(open.separator))
	row, _, err := f.row()
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	f.opening.headerLine = row.Line
	header, err := newHeader(row.Bytes, open.separator)
	if err = cmp.Or(row.Err, err); err != nil {
		return nil, &FramingError{Line: row.Line, Err: fmt.Errorf("in the header: %w", err)}
	}
	return header, nil
}
