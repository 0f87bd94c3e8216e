// Package batch runs a rule over files, with state that starts empty and ends with the run.
package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/record"
)

// Standard stands for standard input or output where a path is expected.
const Standard = "-"

// examplesKept is how many invalid records a Result shows.
const examplesKept = 5

var (
	// ErrTooManyInvalid means that the errors and the summary were written, and the
	// output file was not.
	ErrTooManyInvalid = errors.New("too many records are invalid")
	// ErrSameFile means that one file was named for two purposes.
	ErrSameFile = errors.New("one file is named twice")
)

// Job is what to read and where to write. Files appear whole or not at all, and are
// compressed if their names end in .gz.
type Job struct {
	// Inputs are paths or globs, read in order, a glob in name order.
	Inputs []string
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
}

// Result is the outcome of a run.
type Result struct {
	engine.Summary
	// FirstInvalid holds the first few invalid records' entries, without their text.
	FirstInvalid []engine.Rejection
	// FinishedBefore is set if the counts are those of an earlier run, which ended then.
	FinishedBefore time.Time
}

// Judge gives verdicts, as an [engine.Meter] does.
type Judge interface {
	CheckHeader(header *record.Header) error
	Judge(ctx context.Context, records []record.Record) ([]engine.Verdict, error)
}

// Run judges the job's inputs by a rule. The Result is whole if the error is nil or
// [ErrTooManyInvalid].
func Run(ctx context.Context, rule engine.Rule, job Job) (Result, error) {
	meter := engine.OpenBatch(rule, engine.Options{MemoryLimit: job.MemoryLimit})
	result, err := RunWith(ctx, meter, job)
	return result, errors.Join(err, meter.Close())
}

// RunWith is [Run] with a judge that keeps its own state, such as a remote meter. It
// is given the same records at a time whenever the inputs are the same.
func RunWith(ctx context.Context, judge Judge, job Job) (result Result, err error) {
	done, err := findMarker(job)
	if err != nil {
		return result, err
	}
	if done != nil {
		return done.recall(job)
	}
	inputs, err := Expand(job.Inputs)
	if err != nil {
		return result, err
	}
	if err := checkDistinct(inputs, job.Output, job.Errors, job.Summary, job.markerPath()); err != nil {
		return result, err
	}
	r := run{meter: judge}
	defer func() {
		err = errors.Join(err, r.output.discard(), r.errors.discard(), r.marker.discard(), r.summary.discard())
	}()
	if err := r.createOutputs(job); err != nil {
		return result, err
	}
	for c, err := range readAhead(ctx, inputs, job) {
		if err == nil {
			err = r.judge(ctx, c)
		}
		if err != nil {
			return result, err
		}
	}
	return r.result, r.finish(job)
}

type run struct {
	meter                           Judge
	output, errors, marker, summary *output
	// accepted is nil until an input has shown its layout.
	accepted *record.Writer
	rejected *jsontext.Encoder
	result   Result
}

func (r *run) createOutputs(job Job) (err error) {
	if err := job.removeUnfinished(); err != nil {
		return err
	}
	if r.output, err = job.create(job.Output); err != nil {
		return err
	}
	if r.errors, err = job.create(job.Errors); err != nil {
		return err
	}
	if job.Errors != "" {
		// Only a file's name can be invalid UTF-8 here.
		r.rejected = jsontext.NewEncoder(r.errors, jsontext.AllowInvalidUTF8(true))
	}
	if r.marker, err = job.create(job.markerPath()); err != nil {
		return err
	}
	r.summary, err = job.create(job.Summary)
	return err
}

func (r *run) judge(ctx context.Context, c chunk) error {
	if r.accepted == nil {
		r.accepted = record.NewWriter(r.output, c.layout)
	}
	err := r.accepted.Admit(c.layout.Header())
	if err == nil {
		err = r.meter.CheckHeader(c.layout.Header())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.source, err)
	}
	verdicts, err := r.meter.Judge(ctx, c.records)
	if err != nil {
		return err
	}
	for i, verdict := range verdicts {
		if err := r.route(c.source, c.records[i], verdict); err != nil {
			return err
		}
	}
	return r.accepted.Flush()
}

func (r *run) route(source string, rec record.Record, verdict engine.Verdict) error {
	index := r.result.Records
	r.result.Add(verdict.Code)
	if verdict.Output {
		if err := r.accepted.Write(rec); err != nil {
			return err
		}
	}
	isExample := verdict.Code != engine.Duplicate && len(r.result.FirstInvalid) < examplesKept
	if verdict.Code == engine.Accepted || r.rejected == nil && !isExample {
		return nil
	}
	entry := verdict.Rejection(rec, index)
	entry.Source = source
	if isExample {
		r.result.FirstInvalid = append(r.result.FirstInvalid, entry)
	}
	if r.rejected == nil {
		return nil
	}
	entry.SetRecord(rec.Bytes)
	return json.MarshalEncode(r.rejected, &entry)
}

func (r *run) finish(job Job) error {
	if r.accepted != nil {
		if err := r.accepted.Close(); err != nil {
			return err
		}
	}
	outputs := []*output{r.errors, r.output}
	refusal := checkInvalidShare(r.result.Summary, job.MaxInvalidPercent)
	if refusal != nil {
		outputs = []*output{r.errors}
	}
	if err := publish(outputs...); err != nil {
		return err
	}
	if refusal == nil && job.Once != nil {
		if err := r.mark(job); err != nil {
			return err
		}
	}
	// The summary comes last, so that whoever sees it can rely on the others. In a pod it
	// would also hide the reason for a failure.
	if err := publishJSON(r.summary, r.result.Summary); err != nil {
		return err
	}
	return refusal
}

func checkInvalidShare(s engine.Summary, maxPercent *int32) error {
	switch {
	case s.Records > 0 && s.Invalid == s.Records:
		return fmt.Errorf("%w: all %d, so the output file is not written", ErrTooManyInvalid, s.Records)
	case maxPercent != nil && s.Invalid*100 > s.Records*int64(*maxPercent):
		return fmt.Errorf("%w: %d of %d is more than maxInvalidPercent, %d, so the output file is not written",
			ErrTooManyInvalid, s.Invalid, s.Records, *maxPercent)
	default:
		return nil
	}
}
