// Command dedup removes duplicate usage records, from files or as a service.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"metering.dev/dedup/api/exitcode"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/kafka"
)

// version is set by the linker.
var version string

// The help texts are also the source of docs/reference/cli.md. Package hack/refdocs
// describes the layout that they must follow.
var rootHelp = fmt.Sprintf(`Remove duplicate usage records before they are billed, from files or as a service.

The deduplication rule comes from a Deduplicator manifest, named with -f. Use
"-f -" to read it from standard input. Without a manifest, all fields are compared
over a rolling 30 days. To set up shell completion, see "dedup completion --help".

Exit codes:
  0  Success.
  %d  An input, an output or the state could not be read or written.
  %d  Refused: a wrong command line or manifest, a rule change without a new
     stateEpoch, state with undelivered records but a manifest with no output, a
     restore that is not allowed, or Kafka that is not set up for the meter.
  %d  Too many invalid records (run and send): there were records and none was
     valid, or more than batch.maxInvalidPercent were invalid. The error output
     and the summary are written, but the output file is not. For replay and
     dismiss: some entries were skipped.
  %d  State lost (serve): the meter had state and it is gone, or its Kafka
     changelog, outbox or state topic has lost records.

Environment:
  GOMEMLIMIT  Overrides the heap limit that run, serve and restore derive from
              the container's memory limit.
  GOGC        Overrides the garbage collection target that those commands set.`,
	exitcode.Failed, exitcode.Refused, exitcode.InvalidRecords, exitcode.StateLost)

// usageError is an error in the command line or the manifest.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func main() { cli.Main(execute) }

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "dedup",
		Short: "Remove duplicate usage records before they are billed",
		Long:  rootHelp,
		Example: `  dedup run usage.csv > billable.csv
  dedup serve -f meter.yaml --state ./state
  source <(dedup completion bash)`,
		Version: cli.Version(version),
	}
	root.AddCommand(runCommand(), serveCommand(), validateCommand(), inspectCommand(), restoreCommand())
	root.AddCommand(adminCommands()...)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	return cli.Execute(ctx, root, func(cmd *cobra.Command, err error) (string, int) {
		message := err.Error() + connectionHint(cmd, err)
		if slices.Contains([]string{"serve", "restore"}, cmd.Name()) {
			// The operator reports only the last line of a container's log.
			message = joinLines.Replace(message)
		}
		return message, exitStatus(err)
	})
}

var joinLines = strings.NewReplacer(":\n  ", ": ", "\n  ", "; ", "\n", "; ")

func exitStatus(err error) int {
	_, misused := errors.AsType[usageError](err)
	switch {
	case misused, errors.Is(err, kafka.ErrSetup), errors.Is(err, engine.ErrRuleChanged), errors.Is(err, engine.ErrNoOutput), errors.Is(err, engine.ErrSnapshotDiffers):
		return exitcode.Refused
	case errors.Is(err, engine.ErrStateLost):
		return exitcode.StateLost
	default:
		return cli.ExitCode(err)
	}
}
