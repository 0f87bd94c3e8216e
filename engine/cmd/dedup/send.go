package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/batch"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
	"metering.dev/dedup/engine/server"
)

type sendFlags struct {
	manifest, url, tokenFile, caFile, resume string
	remember                                 bool
	timeout                                  time.Duration
	job                                      batch.Job
}

func sendCommand() *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send [--url URL] [--remember] FILE...",
		Short: "Send files to a running meter",
		Long: `Send the records of the files that run reads to a running meter, in order, retrying
safely. All the files are read through first, so a broken one sends nothing.

The meter delivers what it accepts if it has an output. If it has none, add --output,
or the accepted records go nowhere. With --remember, the meter only stores the keys:
use that, with the admin token, for what has been billed already.

The address and token default to $DEDUP_URL and $DEDUP_TOKEN.`,
		Example: `  dedup send --url http://api-calls:8080 --token-file token 'backfill/*.csv.gz'
  dedup send --token-file admin-token --remember billed/*.ndjson`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return send(cmd, f, args) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.manifest, "filename", "f", "", "the meter's `MANIFEST`, if its spec.csv is needed to read the files")
	flags.StringVar(&f.url, "url", "", "the meter's `URL` (default http://127.0.0.1:8080)")
	flags.StringVar(&f.tokenFile, "token-file", "", "the `FILE` that holds the bearer token")
	flags.StringVar(&f.caFile, "ca-file", "", "the PEM `FILE` of the authority that signed the meter's certificate")
	flags.BoolVar(&f.remember, "remember", false, "store the keys and deliver nothing")
	flags.StringVar(&f.resume, "resume", "", "the `ID` of a send of the same files that broke off less than 24 hours ago")
	flags.DurationVar(&f.timeout, "timeout", 5*time.Minute, "how long to retry one request")
	addJobFlags(cmd, &f.job)
	return cmd
}

func send(cmd *cobra.Command, f sendFlags, patterns []string) error {
	stderr := cmd.ErrOrStderr()
	meter, err := f.client(stderr)
	if err = cmp.Or(err, checkFormat(f.job.Format), checkSendID(f.resume, time.Now())); err != nil {
		return usageError{err}
	}
	_, rule, err := loadMeter(f.manifest, cmd.InOrStdin())
	if err != nil {
		return err
	}
	job := f.job
	job.CSV, job.Protected = rule.CSV, []string{f.manifest, f.tokenFile, f.caFile}
	if job.Inputs, err = regularFiles(patterns); err != nil {
		return err
	}
	job.Stdin, job.Stdout = cmd.InOrStdin(), cmd.OutOrStdout()
	total, err := batch.RunWith(cmd.Context(), acceptAll{}, batch.Job{Inputs: job.Inputs, Format: job.Format, CSV: job.CSV})
	if err != nil {
		return err
	}

	judge := &remote{post: meter.Send, id: cmp.Or(f.resume, newSendID(time.Now())), timeout: f.timeout}
	if f.remember {
		judge.post = meter.Remember
	}
	// Said first, since a process that is killed says nothing.
	fmt.Fprintf(stderr, "Sending %d records. If this breaks off, repeat it with --resume %s\n", total.Records, judge.id)
	reporter := newReporter(stderr, &job, nil)
	result, err := batch.RunWith(cmd.Context(), judge, job)
	reporter.finish(result, job, err)
	return err
}

func (f sendFlags) client(stderr io.Writer) (c client.Client, err error) {
	c = client.Client{
		URL:   cmp.Or(f.url, os.Getenv("DEDUP_URL"), "http://127.0.0.1:8080"),
		Token: os.Getenv("DEDUP_TOKEN"),
		OnRetry: func(err error, wait time.Duration) {
			fmt.Fprintf(stderr, "Trying again in %v: %v\n", wait.Round(time.Millisecond), err)
		},
	}
	if f.tokenFile != "" {
		if c.Token, err = server.ReadToken(f.tokenFile); err != nil {
			return c, err
		}
	}
	if f.caFile == "" {
		return c, nil
	}
	pem, err := os.ReadFile(f.caFile)
	if err != nil {
		return c, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return c, fmt.Errorf("%s holds no PEM certificate", f.caFile)
	}
	c.HTTP = &http.Client{
		Timeout:   2 * time.Minute,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}},
	}
	return c, nil
}

// regularFiles resolves local globs once, for both readings.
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
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || path == batch.Standard {
				return nil, usageError{fmt.Errorf("%s cannot be read twice: name a regular file", path)}
			}
		}
		inputs = append(inputs, paths...)
	}
	return inputs, nil
}
