package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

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
		Long: `Remove the duplicates from NDJSON, JSON, CSV or Parquet files, plain, gzip or zstd,
on disk or in buckets. State starts empty and ends with the run. Without a manifest,
whole records are compared.

It reads the inputs named, else the manifest's, else standard input. It writes to
standard output, or to the manifest's output when it reads the manifest's inputs.

Exit status: 0 done; 1 an input or output failed; 2 bad usage or manifest; 3 no
record was valid, or more than maxInvalidPercent were invalid.`,
		Example: `  dedup run usage.ndjson > billable.ndjson
  dedup run -f meter.yaml --output billable.csv --errors errors.ndjson 'in/*.csv.gz'
  dedup run -f meter.yaml --history 'billed/*.csv' -o billed/today.csv today.csv
  dedup run -o s3://usage/clean.parquet 's3://usage/export/*.parquet'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkFormat(job.Format); err != nil {
				return err
			}
			d, rule, err := loadMeter(path, cmd.InOrStdin())
			if err != nil {
				return err
			}
			job.Inputs, job.Stdin, job.Stdout = args, cmd.InOrStdin(), cmd.OutOrStdout()
			slot, err := when.slot(cmd, d.Spec)
			if err != nil {
				return err
			}
			if err := fillJob(&job, cmp.Or(d.Spec.Batch, &v1alpha1.Batch{}), slot); err != nil {
				return err
			}
			if cmd.Flags().Changed("once") {
				job.Once = identify(once, slot)
			}
			if slices.Contains(job.History, batch.Standard) {
				return usageError{errors.New("--history cannot be standard input: name a file")}
			}
			if path == batch.Standard && slices.Contains(job.Inputs, batch.Standard) {
				return usageError{errors.New("standard input cannot hold both the manifest and the records: name an input")}
			}
			job.Protected, job.MemoryLimit = []string{path}, fitBatch()
			reporter := newReporter(cmd.ErrOrStderr(), &job, &rule)
			result, err := batch.Run(cmd.Context(), rule, job)
			reporter.finish(result, job, err)
			return err
		},
	}
	cmd.Flags().StringVarP(&path, "filename", "f", "", "the `MANIFEST` that holds the rule")
	cmd.Flags().StringArrayVar(&job.History, "history", nil, "a `FILE` or glob of records already billed, to read first and only remember; may be repeated")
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
	flags.StringVar(&job.Summary, "summary", "", "the `FILE` for the counts and warnings, as JSON")
	flags.StringVar((*string)(&job.Format), "format", "", "the inputs' `FORMAT`, where their names do not say: ndjson, json, csv or parquet")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

var formats = []string{string(record.NDJSON), string(record.JSON), string(record.CSV), string(batch.Parquet)}

func checkFormat(format record.Format) error {
	if format != record.Detect && !slices.Contains(formats, string(format)) {
		return usageError{fmt.Errorf("--format is %q: write ndjson, json, csv or parquet", format)}
	}
	return nil
}

// fillJob takes the manifest's outputs and history only along with its inputs, so that trying
// a rule on another file cannot replace what is to be billed.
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
		for _, billed := range spec.History {
			job.History = append(job.History, expand(billed))
		}
		job.Output, job.Errors = cmp.Or(job.Output, expand(spec.Output)), cmp.Or(job.Errors, expand(spec.Errors))
	}
	if len(job.Inputs) == 0 {
		job.Inputs = []string{batch.Standard}
	}
	job.Output, job.MaxInvalidPercent = cmp.Or(job.Output, batch.Standard), spec.MaxInvalidPercent
	return nil
}
