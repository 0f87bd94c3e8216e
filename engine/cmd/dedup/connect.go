package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/admincli"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/internal/tokenset"
	"metering.dev/dedup/engine/server"
)

const connectionHelp = `

Environment:
  DEDUP_URL    The meter's address, if --url is not given.
  DEDUP_TOKEN  The bearer token, if --token-file is not given.`

// connectionFlags say how to reach a running meter.
type connectionFlags struct {
	url, tokenFile, caFile string
}

func adminCommands() []*cobra.Command {
	var f connectionFlags
	commands := admincli.Commands(func(*cobra.Command, tokenset.Role) (admincli.Meter, error) {
		meter, err := f.client()
		return admincli.Meter{Client: meter, Args: f.args(), Files: []string{f.tokenFile, f.caFile}}, cli.Refuse(err)
	}, nil)
	for _, cmd := range commands {
		f.addTo(cmd)
	}
	return commands
}

func (f *connectionFlags) addTo(cmd *cobra.Command) {
	cmd.Long += connectionHelp
	flags := cmd.Flags()
	flags.StringVar(&f.url, "url", "", "the meter's `URL` (default http://127.0.0.1:8080)")
	flags.StringVar(&f.tokenFile, "token-file", "", "`FILE` with the bearer token")
	flags.StringVar(&f.caFile, "ca-file", "", "PEM `FILE` of the CA that signed the meter's certificate")
}

// args returns the flags with which another command reaches the same meter.
func (f *connectionFlags) args() (args []string) {
	if address, err := url.Parse(f.url); err == nil && f.url != "" {
		args = append(args, "--url", address.Redacted())
	}
	if f.tokenFile != "" {
		args = append(args, "--token-file", f.tokenFile)
	}
	if f.caFile != "" {
		args = append(args, "--ca-file", f.caFile)
	}
	return args
}

func (f *connectionFlags) client() (c client.Client, err error) {
	c = client.Client{
		URL:   cmp.Or(f.url, os.Getenv("DEDUP_URL"), "http://127.0.0.1:8080"),
		Token: os.Getenv("DEDUP_TOKEN"),
	}
	if f.tokenFile != "" {
		c.Token, err = server.ReadToken(f.tokenFile)
		if err != nil {
			return c, err
		}
	}
	if f.caFile != "" {
		c.HTTP, err = clientTrusting(f.caFile)
	}
	return c, err
}

func clientTrusting(caFile string) (*http.Client, error) {
	roots, err := cli.ReadCA(caFile)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Timeout:   2 * time.Minute,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}},
	}, nil
}

// connectionHint names the flags that can fix a command's failure to use a meter.
func connectionHint(cmd *cobra.Command, err error) string {
	refusal, refused := errors.AsType[*client.StatusError](err)
	switch {
	case cmd.Flags().Lookup("url") == nil:
		return ""
	case refused && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden):
		return "\nGive the token with --token-file, or in DEDUP_TOKEN."
	case errors.Is(err, context.DeadlineExceeded):
		return "\nCheck --url or DEDUP_URL. If the meter is only slow, raise --timeout."
	default:
		return ""
	}
}
