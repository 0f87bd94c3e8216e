package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/batch"
	"metering.dev/dedup/engine/record"
)

// AddJobFlags adds the flags of a command that reads files of records.
func AddJobFlags(cmd *cobra.Command, job *batch.Job) {
	flags := cmd.Flags()
	flags.StringVarP(&job.Output, "output", "o", "", "write the accepted records to `FILE`")
	flags.StringVar(&job.Errors, "errors", "", "write the duplicate and invalid records to `FILE`, as JSON lines")
	flags.StringVar(&job.Summary, "summary", "", "write the counts and warnings to `FILE`, as JSON")
	flags.StringVar((*string)(&job.Format), "format", "", "`FORMAT` of the inputs, instead of detecting it: ndjson, json, csv, parquet or avro")
	flags.BoolVar(&job.PartitionColumns, "partition-columns", false, "read directories named key=value as columns, as batch.partitionColumns does")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

var formats = []string{string(record.NDJSON), string(record.JSON), string(record.CSV), string(batch.Parquet), string(batch.Avro)}

// CheckFormat checks the value of --format.
func CheckFormat(format record.Format) error {
	if format != record.Detect && !slices.Contains(formats, string(format)) {
		return Refuse(fmt.Errorf("--format is %q: write ndjson, json, csv, parquet or avro", format))
	}
	return nil
}
