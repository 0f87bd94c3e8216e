package admincli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/batch"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/internal/tokenset"
)

type sendFlags struct {
	manifest, resume string
	remember         bool
	job              batch.Job
}

const sendHelp = `Send the records in files to a running meter, in order. Requests carry idempotency
keys, so they are retried safely. Files are read as "dedup run" reads them, and
all are checked first, so nothing is sent if one is broken. A terminal shows a
progress bar.

  - A meter delivers accepted records only if its manifest has an output. If it
    has none, add --output, or the accepted records go nowhere.
  - With --remember, the meter stores the keys and delivers nothing. Use it, with
    an admin token, to load records that have already been billed.
  - The command prints an ID when it starts. If it is interrupted, run it again
    within 24 hours on the same files, with "--resume ID". Records that were
    already sent get their original verdicts again, so the output is complete.
  - A Kafka meter finds duplicates only after it has responded. The command then
    counts the valid records as queued, --errors has only the invalid ones, and
    --output is refused. With --remember there are verdicts, but such a meter
    does not store them, so after --resume the records already sent are counted
    as duplicates.
  - Records that are too malformed, large or deeply nested to send are reported
    only by this command. They are not in the meter's error output.
  - It prints the warnings that "dedup run" would, and the meter's own warnings
    after "the meter:".
  - An output cannot also be an input, the manifest, the token file or the CA file.`

func sendCommand(connect Connect) *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send [--remember] FILE...",
		Short: "Send files to a running meter",
		Long:  sendHelp,
		Example: `  dedup send 'backfill/*.csv.gz'
  dedup send --remember billed/*.ndjson`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(cli.CheckFormat(f.job.Format), checkSendID(f.resume, time.Now())); err != nil {
				return cli.Refuse(err)
			}
			role := tokenset.Send
			if f.remember {
				role = tokenset.Admin
			}
			meter, err := open(cmd, connect, role)
			if err != nil {
				return err
			}
			return send(cmd, meter, f, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.manifest, "filename", "f", "", "the meter's `MANIFEST`; only spec.csv and spec.input.recordsIn are used, to read the files")
	flags.BoolVar(&f.remember, "remember", false, "store the keys and deliver nothing")
	flags.StringVar(&f.resume, "resume", "", "resume the interrupted send with this `ID`")
	addTimeoutFlag(cmd, longTimeout)
	cli.AddJobFlags(cmd, &f.job)
	return cmd
}

func send(cmd *cobra.Command, meter Meter, f sendFlags, patterns []string) error {
	stderr := cmd.ErrOrStderr()
	d, rule, err := cli.LoadMeter(f.manifest, cmd.InOrStdin())
	if err != nil {
		return err
	}
	job := f.job
	job.CSV, job.RecordsIn, job.Protected = rule.CSV, rule.RecordsIn, append([]string{f.manifest}, meter.Files...)
	job.PartitionColumns = job.PartitionColumns || d.Spec.Batch != nil && d.Spec.Batch.PartitionColumns
	job.Inputs, err = regularFiles(patterns)
	if err != nil {
		return err
	}
	job.Stdin, job.Stdout = cmd.InOrStdin(), cmd.OutOrStdout()
	check := batch.Job{Inputs: job.Inputs, Format: job.Format, CSV: job.CSV, RecordsIn: job.RecordsIn, PartitionColumns: job.PartitionColumns}
	total, err := batch.RunWith(cmd.Context(), acceptAll{}, check)
	if err != nil {
		return err
	}

	sender := &remote{post: meter.Client.Send, id: cmp.Or(f.resume, newSendID(time.Now())), recordsIn: job.RecordsIn, needsVerdicts: job.Output != ""}
	if f.remember {
		sender.post = meter.Client.Remember
	}
	// Print the ID first, because a process that is killed cannot print it later.
	fmt.Fprintf(stderr, "Records to send: %d. If this command is interrupted, repeat it with --resume %s\n", total.Records, sender.id)
	reporter := cli.NewReporter(stderr, &job, nil)
	if !f.remember {
		reporter.AboutInvalid = `The meter's error output has the invalid records that could be sent: see "` + cmd.Parent().CommandPath() + ` errors". To save them all, add --errors FILE.`
	}
	result, err := batch.RunWith(cmd.Context(), sender, job)
	if result.Queued > 0 {
		reporter.AboutInvalid = "The meter's error topic gets the invalid records that could be sent. To save them all, add --errors FILE."
	}
	reporter.Finish(result, job, err)
	return err
}

// regularFiles expands local globs once, so that the check and the send read the same files.
func regularFiles(patterns []string) (inputs []string, err error) {
	for _, pattern := range patterns {
		if bucketurl.Is(pattern) {
			inputs = append(inputs, pattern)
			continue
		}
		paths, err := batch.Expand([]string{pattern})
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			info, err := os.Stat(path)
			if err == nil && info.IsDir() {
				return nil, cli.Refuse(fmt.Errorf("%s is a directory: to send the files below it, write '%s'", path, filepath.Join(path, "**")))
			}
			if err != nil || !info.Mode().IsRegular() || path == batch.Standard {
				return nil, cli.Refuse(fmt.Errorf("%s cannot be read twice: name a regular file", path))
			}
		}
		inputs = append(inputs, paths...)
	}
	return inputs, nil
}
