package batch

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/warning"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// maxShapes bounds the search. A history with more is too varied to rule anything out.
const maxShapes = 64

// history watches for billed files in which no repeat could be found, since every repeat
// would then pass in silence.
type history struct {
	// match is nil if the rule is not known.
	match *key.Match
	// optional is nil unless a record with no key is valid.
	optional *key.Extractor
	// mayMeetCSV is false if the inputs are known not to be CSV.
	mayMeetCSV bool

	total engine.Summary
	files int
	// file and fileHasKey are of the file that is being read.
	file       engine.Summary
	fileHasKey bool
	keyless    []string
	doubted    []doubted
	// unconfirmed are warnings of headers, which are dropped if the inputs have the same columns.
	unconfirmed []headerWarning
	warnings    *warning.List

	// shapes are dropped once a record of the inputs fits one of them.
	shapes []example
	// misfit is the first record of the inputs, while none fits.
	misfit *example
}

// doubted is a CSV file whose first row is its header if the inputs have those columns.
// An output has fewer rows to go by than its input had, and may have none.
type doubted struct {
	columns string
	err     error
}

type headerWarning struct {
	columns string
	warning warning.Warning
}

func newHistory(job Job, inputs []input, warnings *warning.List) *history {
	h := &history{warnings: warnings, mayMeetCSV: slices.ContainsFunc(inputs, func(in input) bool {
		format := cmp.Or(job.Format, formatOf(in.name))
		return !in.isHistory && (format == record.CSV || format == record.Detect)
	})}
	if job.rule != nil {
		h.match = new(job.rule.Compared())
		if job.rule.OnMissingField == engine.AcceptMissing {
			h.optional = key.NewExtractor("", *h.match)
		}
	}
	return h
}

// keyed yields the records that were given a key.
func (h *history) keyed(c *chunk, verdicts []engine.Verdict) iter.Seq[record.Record] {
	return func(yield func(record.Record) bool) {
		for i, verdict := range verdicts {
			if verdict.Code != engine.Accepted && verdict.Code != engine.Duplicate {
				continue
			}
			if h.optional != nil && h.optional.Read(c.records[i]) == nil {
				if _, missing := h.optional.Missing(); missing {
					continue
				}
			}
			if !yield(c.records[i]) {
				return
			}
		}
	}
}

// warn passes on a warning of a history file, unless an earlier run's output could have caused it.
// Such an output has no records if they were all duplicates.
func (h *history) warn(c *chunk, w warning.Warning) {
	switch header := c.layout.Header(); {
	case w.Kind != warning.NoRecords && w.Kind != warning.DoubtfulHeader:
		h.warnings.Add(w)
	case header != nil:
		h.unconfirmed = append(h.unconfirmed, headerWarning{listNames(header.Keys()), w})
	}
}

// remember takes note of a chunk of the history. It fails on a file with no valid record.
func (h *history) remember(c *chunk, verdicts []engine.Verdict) error {
	for _, verdict := range verdicts {
		h.file.Add(verdict.Code)
		h.total.Add(verdict.Code)
	}
	for rec := range h.keyed(c, verdicts) {
		if h.fileHasKey = true; h.match == nil || len(h.shapes) > maxShapes {
			break
		}
		s := shapeOf(rec, c.format(), *h.match)
		if !slices.ContainsFunc(h.shapes, func(known example) bool { return known.shape == s }) {
			h.shapes = append(h.shapes, example{s, c.source()})
		}
		// Only to CSV can it matter how the records of one file differ.
		if s.format == record.CSV || !h.mayMeetCSV {
			break
		}
	}
	if !c.isLast {
		return nil
	}
	if h.file.Records > 0 && h.file.Invalid == h.file.Records {
		return fmt.Errorf("%s: %w", c.source(), cmp.Or(c.doubt,
			fmt.Errorf("none of this history's %d records is valid under the rule, so their repeats would pass", h.file.Records)))
	}
	if h.file.Records > 0 && !h.fileHasKey {
		h.keyless = append(h.keyless, c.source())
	}
	if c.doubt != nil {
		h.doubted = append(h.doubted, doubted{listNames(c.layout.Header().Keys()), fmt.Errorf("%s: %w", c.source(), c.doubt)})
	}
	h.file, h.fileHasKey = engine.Summary{}, false
	h.files++
	return nil
}

// compare holds a chunk of the inputs against the history.
func (h *history) compare(c *chunk, verdicts []engine.Verdict) error {
	lacks := func(columns string) bool {
		header := c.layout.Header()
		return header == nil || listNames(header.Keys()) != columns
	}
	for _, file := range h.doubted {
		if lacks(file.columns) {
			return file.err
		}
	}
	for _, file := range h.unconfirmed {
		if lacks(file.columns) {
			h.warnings.Add(file.warning)
		}
	}
	h.doubted, h.unconfirmed = nil, nil
	if len(h.shapes) == 0 || len(h.shapes) > maxShapes {
		return nil
	}
	for rec := range h.keyed(c, verdicts) {
		s := shapeOf(rec, c.format(), *h.match)
		if slices.ContainsFunc(h.shapes, s.mayEqual) {
			h.shapes, h.misfit = nil, nil
			break
		}
		if h.misfit == nil {
			h.misfit = &example{s, c.source()}
		}
		if s.format == record.CSV {
			// All the other rows are like this one.
			return h.misfit.explain(h.shapes)
		}
	}
	return nil
}

// conclude fails if no record of the inputs could equal one of the history.
func (h *history) conclude(result *Result) error {
	if h.misfit != nil {
		return h.misfit.explain(h.shapes)
	}
	result.History, result.HistoryFiles = h.total, h.files
	// This is no failure, since the rule lets a night's output be such a file.
	if len(h.keyless) > 0 {
		h.warnings.Add(warning.Warning{Kind: warning.KeylessHistory, Message: fmt.Sprintf(
			"no record has the match fields in %d of the history's %d files, such as %s, so their repeats pass", len(h.keyless), h.files, h.keyless[0])})
	}
	return nil
}
