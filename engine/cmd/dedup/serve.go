package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/server"
)

type serveFlags struct {
	manifest, state, listen, tokenFile string
	open                               bool
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [-f MANIFEST] --state DIR",
		Short: "Judge records over HTTP, with state that lasts",
		Long: `Judge the records posted to /v1/records, and remember their keys in DIR. Without a
manifest, whole records are compared over a rolling 30 days.

On SIGTERM or an interrupt, requests in progress are answered first.`,
		Example: "  dedup serve -f meter.yaml --state ./state\n  curl --data-binary @usage.ndjson localhost:8080/v1/records",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return serve(cmd, f) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.manifest, "filename", "f", "", "the `MANIFEST` that holds the rule")
	flags.StringVar(&f.state, "state", "", "the `DIR` that holds the state (required)")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "the `ADDRESS` to serve on")
	flags.StringVar(&f.tokenFile, "token-file", "", "the `FILE` that holds the bearer token")
	flags.BoolVar(&f.open, "allow-unauthenticated", false, "serve beyond loopback with no token")
	cmd.MarkFlagsMutuallyExclusive("token-file", "allow-unauthenticated")
	return cmd
}

func serve(cmd *cobra.Command, f serveFlags) (err error) {
	if f.state == "" {
		return usageError{errors.New("name the folder for the state with --state")}
	}
	spec, rule, err := loadRule(f.manifest, cmd.InOrStdin())
	if err != nil {
		return err
	}
	if spec.Mode == v1alpha1.ModeBatch {
		return manifestError(f.manifest, errors.New("spec.mode: is Batch: use dedup run, or write mode: Streaming"))
	}
	token, err := readToken(f.tokenFile)
	if err != nil {
		return err
	}
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	if err != nil {
		return usageError{fmt.Errorf("--listen: %w", err)}
	}
	if !address.IP.IsLoopback() && token == "" && !f.open {
		return usageError{fmt.Errorf("anyone who reaches %s could use up keys: add --token-file, or --allow-unauthenticated", f.listen)}
	}

	log := slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	meter, err := engine.Open(f.state, rule, engine.Options{Log: log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, meter.Close()) }()
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	log.Info("listening", "address", listener.Addr().String(), "window", rule.Window.String())
	return server.New(meter, server.Options{Token: token, Log: log}).Serve(cmd.Context(), listener)
}

// readToken never takes an empty file to mean that no token is needed.
func readToken(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", usageError{fmt.Errorf("--token-file: %w", err)}
	}
	token := strings.TrimSpace(string(data))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", usageError{fmt.Errorf("--token-file: %s must hold one line of printable ASCII", path)}
	}
	return token, nil
}
