package batch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/fieldpath"
	"metering.dev/dedup/engine/internal/format/csvcell"
	"metering.dev/dedup/engine/internal/format/hive"
	"metering.dev/dedup/engine/internal/warning"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

const setPartitionColumns = "set batch.partitionColumns, or add --partition-columns, to read such directories as columns"

// partitionWatch warns of key=value directories whose values do not reach the records. Records that
// differ only in those would count as duplicates.
type partitionWatch struct {
	// keys maps a folded key to what has been seen of it among the inputs.
	keys map[string]*partitionKey
	// billed maps a folded key to the history's first two values, of which one differs from any input's.
	billed map[string][]hive.Partition
}

type partitionKey struct {
	first hive.Partition
	// other is nil until a directory has another value than the first.
	other *hive.Partition
	// isIgnored is set once a table has lacked the column.
	isIgnored, isReported bool
}

// observeHistory leaves out dates and times, in which history is expected to differ from the inputs.
func (w *partitionWatch) observeHistory(c *chunk) {
	if w.billed == nil {
		w.billed = map[string][]hive.Partition{}
	}
	for _, p := range c.partitions {
		name := csvcell.FoldName(p.Name)
		known := w.billed[name]
		if len(c.records) > 0 && !p.IsTime() && (len(known) == 0 || len(known) == 1 && known[0].Value != p.Value) {
			w.billed[name] = append(known, p)
		}
	}
}

// observe takes the first chunk of an input's table.
func (w *partitionWatch) observe(c *chunk, job *Job) (warnings []warning.Warning) {
	if len(c.partitions) == 0 || len(c.records) == 0 {
		return nil
	}
	values := firstValues(c)
	if job.PartitionColumns {
		return overridden(c, values, job)
	}
	if w.keys == nil {
		w.keys = map[string]*partitionKey{}
	}
	for _, p := range c.partitions {
		name := csvcell.FoldName(p.Name)
		if w.keys[name] == nil {
			w.keys[name] = &partitionKey{first: p}
		}
		seen := w.keys[name]
		for _, other := range slices.Concat([]hive.Partition{p}, w.billed[name]) {
			if seen.other == nil && other.Value != seen.first.Value {
				seen.other = &other
			}
		}
		seen.isIgnored = seen.isIgnored || !hasColumn(c, values, p.Name)
		var message string
		switch {
		case !seen.isIgnored || seen.isReported:
			continue
		case job.uses(p.Name):
			message = fmt.Sprintf("the rule reads %.64q, which is not in the records but in the directory %v", p.Name, p)
		case seen.other != nil:
			message = fmt.Sprintf("the directories %v and %v are not part of the records, so they are neither compared nor written", seen.first, *seen.other)
		default:
			continue
		}
		seen.isReported = true
		warnings = append(warnings, warning.Warning{Kind: warning.IgnoredPartitions, Message: message + ": " + setPartitionColumns})
	}
	return warnings
}

// overridden warns if a file has a directory's key as a column, with another value in its first record.
func overridden(c *chunk, values map[string]string, job *Job) (warnings []warning.Warning) {
	for _, p := range c.partitions {
		// A writer may spell the number 5 as month=05.
		isEqual := strings.TrimLeft(values[csvcell.FoldName(p.Name)], "0") == strings.TrimLeft(p.Value, "0")
		isNullMarker := c.format() == record.CSV && slices.Contains(job.CSV.NullValues, p.Value)
		if values != nil && !isEqual && !isNullMarker {
			warnings = append(warnings, warning.Warning{Kind: warning.IgnoredPartitions, Source: c.source(), Message: fmt.Sprintf(
				"the directory %v is ignored, because the file has that column itself, with another value", p)})
		}
	}
	return warnings
}

// firstValues returns the text of the top-level fields of a chunk's first valid record, by their
// folded names, or nil if there is no such record. A null is empty.
func firstValues(c *chunk) map[string]string {
	for _, rec := range c.records {
		if rec.Err != nil {
			continue
		}
		object, err := rec.AppendJSON(nil)
		members := membersOf(object)
		if err != nil || len(members) == 0 {
			continue
		}
		values := map[string]string{}
		for name, value := range members {
			var text string
			if json.Unmarshal(value, &text) != nil {
				text = string(value)
			}
			values[csvcell.FoldName(name)] = text
		}
		return values
	}
	return nil
}

func hasColumn(c *chunk, values map[string]string, name string) bool {
	if c.own.names() != nil {
		return slices.Contains(foldedNames(c.own), csvcell.FoldName(name))
	}
	_, found := values[csvcell.FoldName(name)]
	return found
}

// explainMissingColumn adds advice to the error of a table that lacks a column of the rule.
func (j Job) explainMissingColumn(c *chunk, err error) error {
	for _, p := range c.partitions {
		if !j.PartitionColumns && j.reads(p.Name) && c.own.names() != nil && !hasColumn(c, nil, p.Name) {
			return fmt.Errorf("%w; its path has the directory %v: %s", err, p, setPartitionColumns)
		}
	}
	if j.lacksMatchField(c) {
		return fmt.Errorf("%w; if a match field has another name here, add it to input.fallbacks in a manifest", err)
	}
	return err
}

// lacksMatchField reports whether a table has no column for a match field that has no fallback.
func (j Job) lacksMatchField(c *chunk) bool {
	if j.rule == nil || c.own.names() == nil {
		return false
	}
	return slices.ContainsFunc(j.rule.Match.Fields, func(field key.Path) bool {
		hasFallback := slices.ContainsFunc(j.rule.Match.Fallbacks, func(f key.Fallback) bool { return f.Field.String() == field.String() })
		return !hasFallback && !hasColumn(c, nil, field.String()) && !hasColumn(c, nil, fieldpath.Split(field.String())[0])
	})
}

// reads reports whether the rule, as far as it is known, has a top-level column as a match field or a timestamp.
func (j Job) reads(column string) bool {
	isColumn := func(name string) bool { return csvcell.FoldName(name) == csvcell.FoldName(column) }
	return slices.ContainsFunc(slices.Concat(j.CSV.Needed, j.CSV.Optional), isColumn) || slices.ContainsFunc(j.fields, func(field decide.FieldRead) bool {
		return slices.ContainsFunc(field.Paths, func(path key.Path) bool { return namesColumn(path, column) })
	})
}

// uses is [Job.reads] that includes the conflict fields and the ledger's.
func (j Job) uses(column string) bool {
	return j.reads(column) || slices.ContainsFunc(j.values, func(field valueField) bool { return namesColumn(field.path, column) })
}

func namesColumn(path key.Path, column string) bool {
	segments, folded := fieldpath.Split(path.String()), csvcell.FoldName(column)
	return csvcell.FoldName(path.String()) == folded || len(segments) == 1 && csvcell.FoldName(segments[0]) == folded
}

// addsPartition reports whether an input record is compared on a directory's key that a record of the
// history lacks. Other members of JSON records come and go, but all of the input's records have this one.
func (e schemaExample) addsPartition(c *chunk, billed schemaExample) bool {
	return e.format == record.JSON && billed.format != record.CSV && slices.ContainsFunc(c.partitions, func(p hive.Partition) bool {
		return slices.Contains(e.fields, p.Name) && !slices.Contains(billed.fields, p.Name)
	})
}
