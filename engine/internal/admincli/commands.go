// Package admincli has the commands that use a running meter, which dedup and kubectl-dedup share.
// The program that adds them decides how to reach the meter.
package admincli

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/internal/tokenset"
	"metering.dev/dedup/engine/internal/warning"
)

// Meter is the meter that a command works on.
type Meter struct {
	Client client.Client
	// Name, if set, is the argument that selected it, and Args are the flags that did. Suggested
	// commands repeat them, so they must hold no secret.
	Name string
	Args []string
	// Files hold its credentials. No command may overwrite them.
	Files []string
}

// AnyRole is what a command needs if every token will do.
const AnyRole tokenset.Role = 0

// Connect returns the meter that a command's flags or environment select, for a token that has the role.
type Connect func(cmd *cobra.Command, needs tokenset.Role) (Meter, error)

// Commands returns the commands. The caller adds the flags that connect reads. find is nil outside
// Kubernetes. A wrong command line fails before any of cobra's run hooks.
func Commands(connect Connect, find Find) []*cobra.Command {
	quick := []*cobra.Command{
		statusCommand(connect, find), statsCommand(connect), errorsCommand(connect), replayCommand(connect),
		dismissCommand(connect), explainCommand(connect), ledgerCommand(connect),
	}
	for _, cmd := range quick {
		addTimeoutFlag(cmd, shortTimeout)
	}
	return append(quick, sendCommand(connect), backupCommand(connect), consoleCommand(connect))
}

const (
	// shortTimeout is for a person who is waiting.
	shortTimeout = 10 * time.Second
	// longTimeout outlasts a restart of the meter.
	longTimeout = 5 * time.Minute
)

func addTimeoutFlag(cmd *cobra.Command, timeout time.Duration) {
	cmd.Flags().Duration("timeout", timeout, "give up on a request, with its retries, after this `DURATION`")
}

// Timeout returns a command's --timeout.
func Timeout(cmd *cobra.Command) (time.Duration, error) {
	timeout, err := cmd.Flags().GetDuration("timeout")
	if err == nil && timeout <= 0 {
		err = cli.Refuse(errors.New("--timeout must be above zero"))
	}
	return timeout, err
}

// open connects to a command's meter.
func open(cmd *cobra.Command, connect Connect, needs tokenset.Role) (Meter, error) {
	timeout, err := Timeout(cmd)
	if err != nil {
		return Meter{}, err
	}
	meter, err := connect(cmd, needs)
	meter.Client.Timeout = timeout
	// Without this, a few seconds of the same failure would fill the screen.
	var last string
	meter.Client.OnRetry = func(err error, wait time.Duration) {
		if err.Error() != last {
			last = err.Error()
			fmt.Fprintf(cmd.ErrOrStderr(), "Trying again in %v: %s\n", wait.Round(time.Millisecond), warning.Escape(last))
		}
	}
	return meter, err
}

// run adapts a command's work to cobra.
func run(connect Connect, needs tokenset.Role, format *outputFormat, work func(session) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		meter, err := open(cmd, connect, needs)
		if err != nil {
			return err
		}
		err = work(session{cmd: cmd, meter: meter, out: newOutput(cmd, *format)})
		// The meter checks what depends on its version or manifest, such as the error codes.
		if refusal, ok := errors.AsType[*client.StatusError](err); ok && (refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusConflict) {
			return cli.Refuse(err)
		}
		return err
	}
}

// session is one run of a command.
type session struct {
	cmd   *cobra.Command
	meter Meter
	out   output
}

var plainWord = regexp.MustCompile(`^[\w./:=@+,-]+$`)

// suggest returns a command line for the same meter, to be pasted into a shell.
func (s session) suggest(args ...string) string {
	words := slices.Concat(args, s.meter.Args)
	if s.meter.Name != "" {
		words = slices.Insert(words, 1, s.meter.Name)
	}
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return s.cmd.Parent().CommandPath() + " " + strings.Join(words, " ")
}
