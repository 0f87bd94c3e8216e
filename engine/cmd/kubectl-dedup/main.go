// Command kubectl-dedup is a kubectl plugin with the commands of dedup that use a running meter.
// It finds the meter's pod and token, and connects through the API server.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"metering.dev/dedup/api/exitcode"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/admincli"
	"metering.dev/dedup/engine/internal/cli"
)

// version is set by the linker.
var version string

// This help is also a part of docs/reference/cli.md.
var rootHelp = fmt.Sprintf(`Use a meter that runs in a cluster. NAME is the name of its Deduplicator. Each
command does what the dedup command of the same name does, but finds the meter's
pod and token itself, and connects through the API server. It takes kubectl's
context and connection flags, which must come after "dedup".

Unless a flag selects a token, a command takes the least powerful one that will do,
from the meter's Secrets that you may read. If it would have to choose among the
named tokens of several senders or admins, it asks for --token-name. A meter with
TLS is verified as "NAME.NAMESPACE.svc", against the system's CA certificates and
those in its TLS Secret. "send" reads only local files.

Exit codes:
  0  Success.
  %d  The cluster, the meter or a file could not be used.
  %d  The command line is wrong, or does not fit the meter.
  %d  Too many records were invalid, or some entries were skipped.`, exitcode.Failed, exitcode.Refused, exitcode.InvalidRecords)

func main() { cli.Main(execute) }

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "kubectl-dedup",
		Short: "Use a meter that runs in a cluster",
		Long:  rootHelp,
		Example: `  kubectl dedup status api-calls -n billing
  kubectl dedup errors api-calls --since 2h
  kubectl dedup replay api-calls --code DELIVERY_REFUSED --token-name admin.ana
  kubectl dedup backup api-calls backup.db`,
		Version:     cli.Version(version),
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl dedup"},
		// A completion script would be for kubectl itself.
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	p := &plugin{}
	p.addFlags(root)
	for _, cmd := range admincli.Commands(p.connect, p.find) {
		root.AddCommand(withName(cmd, &p.name))
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return cli.Execute(ctx, root, func(_ *cobra.Command, err error) (string, int) { return err.Error() + p.hint(err), cli.ExitCode(err) })
}

// sharedCommand matches the mention of a command in the help that dedup and the plugin share.
var sharedCommand = regexp.MustCompile(`\bdedup (status|stats|errors|replay|dismiss|explain|ledger|send|backup|console)\b`)

// withName gives a command the meter's name as its first argument.
func withName(cmd *cobra.Command, name *string) *cobra.Command {
	cmd.Use = strings.Replace(cmd.Use, cmd.Name(), cmd.Name()+" NAME", 1)
	cmd.Long = sharedCommand.ReplaceAllString(cmd.Long, "kubectl $0")
	cmd.Example = sharedCommand.ReplaceAllString(cmd.Example, "kubectl $0 api-calls")
	check, run := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			*name = resourcePrefix.ReplaceAllString(args[0], "")
		}
		if len(validation.IsDNS1123Label(*name)) > 0 {
			example, _, _ := strings.Cut(cmd.Example, "\n")
			return errors.New("the first argument is the meter's name, as \"kubectl get dedup\" lists it. For example:\n" + example)
		}
		return check(cmd, args[1:])
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return run(cmd, args[1:]) }
	return cmd
}

// resourcePrefix lets a name be written as for kubectl, or as "kubectl get -o name" prints it.
var resourcePrefix = regexp.MustCompile(`^dedup(licators?)?(\.dedup\.metering\.dev)?/`)

// hint says how to fix a failure to use the meter.
func (p *plugin) hint(err error) string {
	refusal, isRefused := errors.AsType[*client.StatusError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case isRefused && refusal.Status == http.StatusUnauthorized:
		return "\nThe meter does not accept " + p.tokenOrigin + ". A new token can take a minute or two to reach the pod."
	case isRefused && refusal.Status == http.StatusForbidden:
		return "\nThe command used " + p.tokenOrigin + ". Select another with --token-name, --token-secret or --token-file."
	case isUntrusted:
		return "\nThe certificate must name the meter's Service. If you may not read its Secret, give its CA certificate with --ca-file, or as ca.crt in --token-secret."
	case errors.Is(err, context.DeadlineExceeded):
		return "\nIf the cluster or the meter is only slow, raise --timeout."
	default:
		return ""
	}
}
