package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/batch"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/warning"
	"metering.dev/dedup/engine/record"
)

// A Reporter prints a run's counts and warnings, so that nothing is dropped silently even
// without an error output. On a terminal it also shows progress and more detail.
type Reporter struct {
	out     io.Writer
	bar     *progressbar.ProgressBar // nil until there is progress to show
	codes   map[engine.Code]int64    // nil except on a terminal
	repeats *repeats                 // nil too if the rule is not known
	// AboutInvalid is printed if there are invalid records and no --errors.
	AboutInvalid string
}

// NewReporter sets the job's callbacks. The rule may be nil.
func NewReporter(out io.Writer, job *batch.Job, rule *engine.Rule) *Reporter {
	r := &Reporter{out: out, AboutInvalid: "The invalid records were left out. To keep them, add --errors FILE."}
	if !isTerminal(out) {
		return r
	}
	r.codes = map[engine.Code]int64{}
	if rule != nil {
		r.repeats = newRepeats(*rule)
	}
	job.OnRejected = r.count
	// A bar would garble records that are typed or shown on the same terminal.
	showsRecords := isTerminal(job.Stdout) && slices.Contains([]string{job.Output, job.Errors, job.Summary}, batch.Standard)
	if !showsRecords {
		job.OnProgress = r.showProgress
	}
	return r
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (r *Reporter) count(rec record.Record, code engine.Code) {
	r.codes[code]++
	if decide.IsDuplicate(code) && r.repeats != nil {
		r.repeats.add(rec)
	}
}

func (r *Reporter) showProgress(read, total int64) {
	if r.bar == nil {
		r.bar = progressbar.NewOptions64(cmp.Or(total, 1),
			progressbar.OptionSetWriter(r.out),
			progressbar.OptionShowBytes(true),
			progressbar.OptionShowCount(),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish())
	}
	_ = r.bar.Set64(read) // A failure to draw the bar must not fail the run.
}

// Finish reports on a run that ended with err.
func (r *Reporter) Finish(result batch.Result, job batch.Job, err error) {
	if r.bar != nil {
		_ = r.bar.Clear()
	}
	if err != nil && !errors.Is(err, batch.ErrTooManyInvalid) {
		return
	}
	for _, text := range result.Warnings {
		r.line("warning: %s", text)
	}
	if !result.FinishedBefore.IsZero() {
		r.line("This run already finished at %s, so nothing was read or written. Its counts were:", result.FinishedBefore.Format(time.RFC3339))
	} else if len(job.History) > 0 {
		r.line("history: files %d, records %d, invalid %d", result.HistoryFiles, result.History.Records, result.History.Invalid)
	}
	if result.Queued > 0 {
		r.line("records %d, queued %d, invalid %d", result.Records, result.Queued, result.Invalid)
		r.line("The meter will drop the duplicates among the queued records, and list them on its error topic.")
	} else {
		var conflicts string
		if result.Conflicts.IsSet {
			conflicts = fmt.Sprintf(" (conflicts %d)", result.Conflicts.Count)
		}
		r.line("records %d, accepted %d, duplicates %d%s, invalid %d", result.Records, result.Accepted, result.Duplicates, conflicts, result.Invalid)
	}
	if result.TitleRows > 0 {
		r.line("title rows skipped above a header: %d", result.TitleRows)
	}
	for _, code := range engine.ErrorCodes() {
		if n := r.codes[code]; n > 0 {
			r.line("%10d  %s", n, code)
		}
	}
	if r.repeats != nil {
		r.listRepeats()
	}
	r.listDelays(result.DuplicateDelays)
	r.listEntries("The first conflicts:", result.FirstConflicts)
	r.listEntries("The first invalid records:", result.FirstInvalid)
	if result.Invalid > 0 && job.Errors == "" && result.FinishedBefore.IsZero() {
		r.line("%s", r.AboutInvalid)
	}
}

func (r *Reporter) listEntries(heading string, entries []engine.Rejection) {
	if r.codes != nil && len(entries) > 0 {
		r.line("%s", heading)
	}
	for _, entry := range entries {
		r.line("  %s:%d: %s: %s", entry.Source, entry.Line, entry.Code, entry.Message)
	}
}

func (r *Reporter) listRepeats() {
	most := r.repeats.most(5)
	switch {
	case len(most) > 0 && r.repeats.isExact():
		r.line("The keys repeated most:")
	case len(most) > 0:
		r.line("The keys repeated most (the counts are lower bounds):")
	}
	for _, repeat := range most {
		r.line("%10d  %s", repeat.count, repeat.key)
	}
}

func (r *Reporter) line(format string, args ...any) {
	fmt.Fprintln(r.out, warning.Escape(fmt.Sprintf(format, args...)))
}
