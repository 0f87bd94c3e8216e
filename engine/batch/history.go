package batch

import (
	"fmt"
	"maps"
	"slices"

	"metering.dev/dedup/engine"
)

// remember fails on a history file with no valid record, all of whose repeats would pass.
func (r *run) remember(c *chunk, verdicts []engine.Verdict) error {
	for _, verdict := range verdicts {
		r.billed.Add(verdict.Code)
		r.result.History.Add(verdict.Code)
	}
	if !c.isLast {
		return nil
	}
	if r.billed.Records > 0 && r.billed.Invalid == r.billed.Records {
		return fmt.Errorf("%s: none of this history's %d records is valid under the rule, so their repeats would pass", c.source(), r.billed.Records)
	}
	r.billed = engine.Summary{}
	r.result.HistoryFiles++
	return nil
}

// checkComparable fails if whole rows are compared, and an input has the columns of none
// of the history's CSV files, so that no row of it could be found there.
func (r *run) checkComparable(c *chunk) error {
	header := c.layout.Header()
	if header == nil || r.whole == nil {
		return nil
	}
	keys := slices.Clone(header.Keys())
	for _, field := range r.whole.Ignore {
		for _, position := range header.Find(field.String()) {
			keys[position] = ""
		}
	}
	slices.Sort(keys)
	columns := fmt.Sprintf("%.64q", slices.DeleteFunc(keys, func(key string) bool { return key == "" }))
	switch {
	case c.isHistory:
		r.billedColumns[columns] = true
	case len(r.billedColumns) > 0 && !r.billedColumns[columns]:
		return fmt.Errorf("its columns %s are not those of the history, %s, so every repeat would pass: compare SpecificFields, or ignore the others",
			columns, slices.Min(slices.Collect(maps.Keys(r.billedColumns))))
	}
	return nil
}
