package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/batch"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/manifest"
)

const runHelp = `Remove the duplicates from NDJSON, JSON, CSV, Parquet, Avro or Excel files, on
disk or in buckets. The state starts empty and ends with the run. The rule of any
manifest can be used, whatever its mode. To try a rule with no manifest, name its
match fields with --key. With neither, all fields are compared. A report of counts
and warnings goes to standard error. See docs/reference/batch.md for globs,
history, buckets and the report.

Inputs:
  - The inputs are the arguments, or else the manifest's batch.input, or else
    standard input ("-").
  - A glob is read in name order. As in a shell, it skips hidden files and
    directories. A "**" between slashes stands for any number of directories.
    Quote a glob, so that the shell does not expand it.
  - An input's format comes from --format, or else its extension (.ndjson, .jsonl,
    .json, .csv, .tsv, .parquet or .avro, with or without .gz or .zst), or else its
    first bytes. A CSV stream with only one column needs --format.
  - A zip archive's files are read in name order. The visible sheets of an .xlsx
    workbook are read, and written, as CSV.
  - If the inputs' columns differ, the output has all of them.

Outputs:
  - Accepted records go to --output, or else to standard output. The manifest's
    batch.output, batch.errors, batch.ledger and batch.history apply only when the
    inputs also come from the manifest, so trying a rule on another file
    overwrites nothing.
  - The output has the format of the first input. Its extension converts nothing,
    but .gz or .zst compresses it.
  - --ledger writes the counts and totals that the manifest's spec.ledger asks
    for, as JSON or CSV. The file's name must end in .json or .csv.
  - A file appears complete or not at all, and its directories are created. After
    a failure, standard output holds the complete records accepted so far.
  - An output cannot also be an input or the manifest.

Running only once:
With --once, a successful run leaves a marker file next to its output. A run
that finds its marker reads no input, writes only the earlier run's summary, and
exits with 0. A damaged or unreadable marker gives exit code 1, never a second
run. To run again, change the key or delete the marker. A run that is killed
before it writes the marker is repeated in full. The marker is not a lock, so do
not start two runs with the same key at the same time. A key is 1 to 64 letters,
digits and hyphens.

Scheduled times:
If the manifest has batch.schedule, its paths need a time to fill in {date},
{date-N} and {time}. Give it with --scheduled-time, in the schedule's time zone.
A date is enough if that day has only one run. Placeholders in paths on the
command line are not filled in. Unless batch.arrivalTimeField dates the records,
ageLimit and the ledger take that time, or else the start of the run, as the
arrival time of every record.

Environment:
  TMPDIR  The directory for state that does not fit in memory, and for temporary
          copies of Parquet files, archives and workbooks that are not on disk.`

func runCommand() *cobra.Command {
	var path, once string
	var keyFields []string
	var when scheduleFlags
	var job batch.Job
	var history historyFlag
	cmd := &cobra.Command{
		Use:   "run [-f MANIFEST | --key FIELDS] [INPUT...]",
		Short: "Remove the duplicates from files",
		Long:  runHelp,
		Example: `  dedup run usage.ndjson > billable.ndjson
  dedup run --key id,source -o billable.csv 'drop/**/*.csv'
  dedup run -f meter.yaml --output billable.csv --errors errors.ndjson 'in/*.csv.gz'
  dedup run -f meter.yaml --history 'billed/*.csv' -o billed/today.csv today.csv
  dedup run -f meter.yaml --ledger ledger.csv -o billable.ndjson usage.ndjson
  dedup run -o s3://usage/clean.parquet 's3://usage/export/*.parquet'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cli.CheckFormat(job.Format); err != nil {
				return err
			}
			spec, rule, err := loadRunRule(cmd, path, keyFields)
			if err != nil {
				return err
			}
			job.Inputs, job.Stdin, job.Stdout = args, cmd.InOrStdin(), cmd.OutOrStdout()
			job.History, job.Warnings = history.patterns, history.warnings(args)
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
			if slices.Contains(job.History, batch.Standard) {
				return usageError{errors.New("--history cannot be standard input: name a file")}
			}
			if path == batch.Standard && slices.Contains(job.Inputs, batch.Standard) {
				return usageError{errors.New("standard input cannot hold both the manifest and the records: name an input")}
			}
			for _, w := range manifest.BatchWarnings(spec) {
				job.Warnings = append(job.Warnings, w.Message)
			}
			job.Protected, job.MemoryLimit = []string{path}, limitBatchMemory()
			reporter := cli.NewReporter(cmd.ErrOrStderr(), &job, &rule)
			result, err := batch.Run(cmd.Context(), rule, job)
			reporter.Finish(result, job, err)
			return err
		},
	}
	cmd.Flags().StringVarP(&path, "filename", "f", "", "`MANIFEST` with the rule, or - for standard input")
	cmd.Flags().StringSliceVar(&keyFields, "key", nil, "match `FIELDS`, separated by commas, in place of a manifest")
	history.addTo(cmd)
	cmd.Flags().StringVar(&job.Ledger, "ledger", "", "write the totals for each day, group and verdict to `FILE`, which ends in .json or .csv")
	cmd.Flags().StringVar(&once, "once", "", "skip the run if a marker with this `KEY` exists, and write one on success")
	cmd.Flags().StringVar(&job.AlsoMark, "also-mark", "", "with --once, also write a marker with this `KEY`, so that a later run with it is skipped")
	when.addTo(cmd)
	cli.AddJobFlags(cmd, &job)
	return cmd
}

// loadRunRule takes the rule from --key if that is given, and otherwise from the manifest.
func loadRunRule(cmd *cobra.Command, path string, keyFields []string) (spec v1alpha1.DeduplicatorSpec, rule engine.Rule, err error) {
	switch {
	case !cmd.Flags().Changed("key"):
		d, rule, err := cli.LoadMeter(path, cmd.InOrStdin())
		if err != nil {
			return spec, rule, err
		}
		return d.Spec, rule, nil
	case cmd.Flags().Changed("filename"):
		return spec, rule, usageError{errors.New("--key cannot be combined with a manifest: remove -f, or write the fields in its match.fields")}
	case len(keyFields) == 0:
		return spec, rule, usageError{errors.New("--key is empty: name the match fields, such as --key id,source")}
	}
	spec.Match = &v1alpha1.Match{Type: v1alpha1.MatchSpecificFields}
	for _, name := range keyFields {
		spec.Match.Fields = append(spec.Match.Fields, v1alpha1.FieldName(strings.TrimSpace(name)))
	}
	rule, err = manifest.Compile(spec)
	return spec, rule, cli.ManifestError("--key", err)
}

func identify(key string, slot *scheduledRun) *batch.Once {
	if slot == nil {
		return &batch.Once{Key: key}
	}
	return &batch.Once{Key: key, ScheduledTime: slot.identity}
}

// fillJob uses the manifest's outputs and history only if it also uses its inputs, so that
// trying a rule on another file cannot overwrite a file that is to be billed.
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
		job.Ledger = cmp.Or(job.Ledger, expand(spec.Ledger))
	}
	if slot != nil {
		job.Arrival = slot.at
	}
	if len(job.Inputs) == 0 {
		job.Inputs = []string{batch.Standard}
	}
	job.Output, job.MaxInvalidPercent = cmp.Or(job.Output, batch.Standard), spec.MaxInvalidPercent
	job.PartitionColumns = job.PartitionColumns || spec.PartitionColumns
	return nil
}
