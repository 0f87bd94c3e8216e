package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/batch"
	"metering.dev/dedup/engine/record"
)

func runCommand() *cobra.Command {
	var path, once string
	var when slotFlags
	var job batch.Job
	cmd := &cobra.Command{
		Use:   "run [-f MANIFEST] [INPUT...]",
		Short: "Remove the duplicates from files",
		Long: `Remove the duplicates from NDJSON, JSON or CSV files, plain or gzip. State starts
empty and ends with the run. Without a manifest, whole records are compared.

It reads the inputs named, else the manifest's, else standard input. It writes to
standard output, or to the manifest's output when it reads the manifest's inputs.

Exit status: 0 done; 1 an input or output failed; 2 bad usage or manifest; 3 no
record was valid, or more than maxInvalidPercent were invalid.`,
		Example: `  dedup run usage.ndjson > billable.ndjson
  dedup run -f meter.yaml --output billable.csv --errors errors.ndjson 'in/*.csv.gz'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkFormat(job.Format); err != nil {
				return err
			}
			spec, rule, err := loadRule(path, cmd.InOrStdin())
			if err != nil {
				return err
			}
			job.Inputs, job.Stdin, job.Stdout = args, cmd.InOrStdin(), cmd.OutOrStdout()
			slot, err := when.slot(cmd, spec)
			if err != nil {
				return err
			}
			if err := fillJob(&job, cmp.Or(spec.Batch, &v1alpha1.Batch{}), slot); err != nil {
				return err
			}
			if cmd.Flags().Changed("once") {
				job.Once = identify(once, slot)
			}
			if path == batch.Standard && slices.Contains(job.Inputs, batch.Standard) {
				return usageError{errors.New("standard input cannot hold both the manifest and the records: name an input")}
			}
			job.MemoryLimit = fitBatch()
			result, err := batch.Run(cmd.Context(), rule, job)
			if err == nil || errors.Is(err, batch.ErrTooManyInvalid) {
				report(cmd.ErrOrStderr(), result, job)
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&path, "filename", "f", "", "the `MANIFEST` that holds the rule")
	cmd.Flags().StringVar(&once, "once", "", "leave a marker with this `KEY` beside the output, and do nothing if it is there")
	cmd.Flags().StringVar(&job.AlsoMark, "also-mark", "", "with --once, leave the marker of this `KEY` too, without looking for it")
	when.addTo(cmd)
	addJobFlags(cmd, &job)
	return cmd
}

func identify(key string, slot *scheduledRun) *batch.Once {
	if slot == nil {
		return &batch.Once{Key: key}
	}
	return &batch.Once{Key: key, ScheduledTime: slot.identity}
}

func addJobFlags(cmd *cobra.Command, job *batch.Job) {
	flags := cmd.Flags()
	flags.StringVarP(&job.Output, "output", "o", "", "the `FILE` for the accepted records")
	flags.StringVar(&job.Errors, "errors", "", "the `FILE` for all other records, as JSON lines")
	flags.StringVar(&job.Summary, "summary", "", "the `FILE` for the counts, as JSON")
	flags.StringVar((*string)(&job.Format), "format", "", "the inputs' `FORMAT`, where their names do not say: ndjson, json or csv")
}

func checkFormat(format record.Format) error {
	if !slices.Contains([]record.Format{record.Detect, record.NDJSON, record.JSON, record.CSV}, format) {
		return usageError{fmt.Errorf("--format is %q: write ndjson, json or csv", format)}
	}
	return nil
}

// fillJob takes the manifest's outputs only along with its inputs, so that trying a
// rule on another file cannot replace what is to be billed.
func fillJob(job *batch.Job, spec *v1alpha1.Batch, slot *scheduledRun) error {
	if len(job.Inputs) == 0 && len(spec.Input) > 0 {
		if spec.Schedule != "" && slot == nil {
			return usageError{errors.New("the manifest's paths depend on its schedule: add --scheduled-time, such as --scheduled-time 2026-05-18, or name the inputs")}
		}
		expand := func(path v1alpha1.Path) string {
			if slot == nil {
				return string(path)
			}
			return slot.Expand(string(path))
		}
		for _, input := range spec.Input {
			job.Inputs = append(job.Inputs, expand(input))
		}
		job.Output, job.Errors = cmp.Or(job.Output, expand(spec.Output)), cmp.Or(job.Errors, expand(spec.Errors))
	}
	if len(job.Inputs) == 0 {
		job.Inputs = []string{batch.Standard}
	}
	job.Output, job.MaxInvalidPercent = cmp.Or(job.Output, batch.Standard), spec.MaxInvalidPercent
	return nil
}

// report sees to it that nothing is dropped silently, even with no error output.
func report(w io.Writer, result batch.Result, job batch.Job) {
	if !result.FinishedBefore.IsZero() {
		fmt.Fprintf(w, "This run finished at %s, so nothing was read or written. Its counts were:\n", result.FinishedBefore.Format(time.RFC3339))
	}
	fmt.Fprintf(w, "records %d, accepted %d, duplicates %d, invalid %d\n", result.Records, result.Accepted, result.Duplicates, result.Invalid)
	for _, entry := range result.FirstInvalid {
		fmt.Fprintf(w, "  %s:%d: %s: %s\n", entry.Source, entry.Line, entry.Code, entry.Message)
	}
	if result.Invalid > 0 && job.Errors == "" && result.FinishedBefore.IsZero() {
		fmt.Fprintln(w, "The invalid records were left out. To keep them, add --errors FILE.")
	}
}
