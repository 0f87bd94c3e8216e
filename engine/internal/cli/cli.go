// Package cli has what the programs dedup and kubectl-dedup, and their commands, have in common:
// exit codes, reading manifests, and the report on files of records.
package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"metering.dev/dedup/api/exitcode"
	"metering.dev/dedup/engine/batch"
	"metering.dev/dedup/engine/internal/warning"
)

// Main runs a program as the process, and exits with its result.
func Main(program func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	// A closed pipe must be an error, so that unfinished files are removed.
	signal.Ignore(syscall.SIGPIPE)
	// Some libraries print to standard output, such as Google's storage driver. That text must not mix with the records.
	stdout := os.Stdout
	os.Stdout = os.Stderr
	os.Exit(program(ctx, os.Args[1:], os.Stdin, stdout, os.Stderr))
}

// Execute runs a command line, prints its error, and returns the exit code. describe gives both
// for a command that has started. Any earlier error is a mistake in the command line.
func Execute(ctx context.Context, root *cobra.Command, describe func(*cobra.Command, error) (message string, code int)) int {
	started := false
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// Cobra would check these only after this hook.
		err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !started {
		err = Refuse(fmt.Errorf("%w\nSee '%s --help'.", err, cmd.CommandPath())) //nolint:revive,staticcheck // This is the whole message.
	}
	message, code := describe(cmd, err)
	for line := range strings.SplitSeq(root.DisplayName()+": "+message, "\n") {
		fmt.Fprintln(root.ErrOrStderr(), warning.Escape(line))
	}
	return code
}

// ExitError is a command's error whose exit code is not [exitcode.Failed].
type ExitError struct {
	Code int
	Err  error
}

func (e ExitError) Error() string { return e.Err.Error() }
func (e ExitError) Unwrap() error { return e.Err }

// Refuse marks an error, unless it is nil, as a mistake in the command line or the manifest.
func Refuse(err error) error {
	if err == nil {
		return nil
	}
	return ExitError{exitcode.Refused, err}
}

// ExitCode returns the code for a command's error.
func ExitCode(err error) int {
	exit, hasCode := errors.AsType[ExitError](err)
	switch {
	case hasCode:
		return exit.Code
	case errors.Is(err, batch.ErrSameFile), errors.Is(err, batch.ErrBadOnce), errors.Is(err, batch.ErrBadPath), errors.Is(err, batch.ErrTerminal),
		errors.Is(err, batch.ErrBadLedger):
		return exitcode.Refused
	case errors.Is(err, batch.ErrTooManyInvalid):
		return exitcode.InvalidRecords
	default:
		return exitcode.Failed
	}
}

// Version returns the version that the linker has set, or else the module's.
func Version(linked string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(linked, info.Main.Version)
	}
	return cmp.Or(linked, "unknown")
}

// ReadCA returns the certificates in the file that --ca-file names.
func ReadCA(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, Refuse(err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, Refuse(fmt.Errorf("%s holds no PEM certificate", path))
	}
	return roots, nil
}
