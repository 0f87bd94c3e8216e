// Package batch runs a rule over files, with state that starts empty and ends with the run.
package batch

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// Standard stands for standard input or output where a path is expected.
const Standard = "-"

var (
	// ErrTooManyInvalid means that the errors and the summary were written, and the
	// output file was not.
	ErrTooManyInvalid = errors.New("too many records are invalid")
	// ErrSameFile means that one file was named for two purposes.
	ErrSameFile = errors.New("one file is named twice")
	// ErrBadPath means that a URL is malformed, or an output's name belies its format.
	ErrBadPath = errors.New("a file is misnamed")
	// ErrTerminal means that an output is not text, and would go to a terminal.
	ErrTerminal = errors.New("a terminal can show only text")
)

// Job is what to read and where to write. A path may be the URL of an object, such as
// s3://BUCKET/KEY. Files appear whole or not at all, and are compressed if their names end
// in .gz or .zst.
type Job struct {
	// Inputs are paths or globs, read in order, a glob in name order.
	Inputs []string
	// History is like Inputs, but is read first and only remembered, and may match nothing.
	// The job's own outputs are left out of it.
	History []string
	// Protected are other files that the caller reads, such as the manifest, which no output may replace.
	Protected []string
	// CSV is taken from the rule by [Run].
	CSV record.CSVOptions
	// Format overrides what the inputs' names and contents say.
	Format record.Format
	// Output, Errors and Summary are paths. What has no path is not written.
	Output, Errors, Summary string
	// MaxInvalidPercent, if set, is the largest share of invalid records that passes.
	MaxInvalidPercent *int32
	// Once, if set, makes a run that succeeds leave a marker beside Output, and one that
	// finds the marker read nothing and write only the summary.
	Once *Once
	// AlsoMark is the key of another run for the same time, which this one makes needless.
	AlsoMark string
	// MemoryLimit is as in [engine.Options].
	MemoryLimit int64

	Stdin  io.Reader
	Stdout io.Writer
	// OnProgress, if set, is told the bytes read so far. The total is -1 if it is unknown.
	OnProgress func(read, total int64)
	// OnRejected, if set, is told of each record of the inputs that is not accepted.
	// The record's bytes are valid only during the call.
	OnRejected func(record.Record, engine.Code)

	// fields are those that a Parquet file must have.
	fields []key.Path
	// rule is nil if the judge keeps it to itself.
	rule *engine.Rule
}

// Result is the outcome of a run.
type Result struct {
	engine.Summary
	// History counts the records of so many files, which are no part of the Summary.
	History      engine.Summary
	HistoryFiles int
	// UnmatchedHistory lists the patterns of the history that gave no file.
	UnmatchedHistory []string
	// Warnings tell of what is allowed but often a mistake, such as a skipped row. If there
	// are many, the last one counts those that are left out.
	Warnings []string
	// TitleRows counts the rows above the files' headers, which are not records.
	TitleRows int
	// FirstInvalid holds the first few invalid records' entries, without their text.
	FirstInvalid []engine.Rejection
	// FinishedBefore is set if the counts are those of an earlier run, which ended then.
	FinishedBefore time.Time
}

// Judge gives verdicts, as an [engine.Meter] does. It must not keep the records.
// If it also has a method Warnings() []string, the run adds those to its own at the end.
type Judge interface {
	CheckHeader(header *record.Header) error
	Prepare(ctx context.Context, records []record.Record) (judge func() ([]engine.Verdict, error))
}

// Run judges the job's inputs by a rule. The Result is whole if the error is nil or
// [ErrTooManyInvalid].
func Run(ctx context.Context, rule engine.Rule, job Job) (Result, error) {
	job.rule, job.CSV, job.fields = &rule, rule.CSV, slices.Clone(rule.Match.Fields)
	for _, t := range []*engine.Timestamp{rule.EventTime, rule.ArrivalTime} {
		if t != nil {
			job.fields = append(job.fields, t.Field)
		}
	}
	meter := engine.OpenBatch(rule, engine.Options{MemoryLimit: job.MemoryLimit})
	result, err := RunWith(ctx, meter, job)
	return result, errors.Join(err, meter.Close())
}

// RunWith is [Run] with a judge that keeps its own state, such as a remote meter. It
// is given the same records at a time whenever the inputs are the same.
func RunWith(ctx context.Context, judge Judge, job Job) (result Result, err error) {
	if err := job.checkURLs(); err != nil {
		return result, err
	}
	f := &files{Job: job}
	defer func() { err = errors.Join(err, f.buckets.Close()) }()
	done, err := f.findMarker(ctx)
	if err != nil {
		return result, err
	}
	if done != nil {
		return f.recall(ctx, done)
	}
	inputs, unmatched, err := f.list(ctx)
	if err != nil {
		return result, err
	}
	r := run{files: f, meter: judge, result: Result{UnmatchedHistory: unmatched}}
	r.history = newHistory(job, inputs, &r.warnings)
	err = r.do(ctx, inputs)
	return r.result, err
}
