package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/backup"
	"metering.dev/dedup/engine/internal/bucket"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/manifest"
	"metering.dev/dedup/engine/server"
	"metering.dev/dedup/engine/window"
)

type serveFlags struct {
	manifest, previous, state, listen string
	advertise, apiListen              string
	apiAddress                        *net.TCPAddr
	output                            outputFlags
	open, leaveGroup                  bool
	server                            server.Options
	kafka                             kafkaFlags
}

const serveHelp = `Run a streaming meter. It deduplicates the records posted to /v1/records, stores
their keys in DIR/state.db, and delivers the accepted records to the manifest's
output, if it has one. See docs/reference/http-api.md for the routes.

Standard error is a JSON log. After a failure, its last line is "dedup:" and the
reason. A state file that is empty, damaged, locked by another process or in a
newer format is refused and left unchanged. The meter adapts its memory use to
its container's limit.

On SIGTERM or an interrupt, the meter stops accepting connections and starts no
new delivery. Requests in progress get 25 seconds to finish, and deliveries in
flight get 28. Undelivered records stay in the outbox until the next start.
With --shutdown-delay, it first goes on taking requests for that long, while
/readyz?for=requests fails and each response closes its connection.

Secrets:
Only a cluster can read the Secrets that a manifest names, so pass their contents
as files, such as with --token-file. The files are read again when they change.
Listening on an address other than loopback requires --token-file, --tokens-dir
or --allow-unauthenticated. With --tokens-dir, every route under /v1 needs a
token, even while the directory is empty. Removing a file from it, or the file
of --admin-token-file, revokes that token. An output with headersSecretName needs
--output-headers-dir, and one with "oauth2" requires --oauth2-dir.

On Kafka:
If the manifest has spec.streaming.kafka, the process is one replica of a Kafka
meter. Give each replica its own DIR; it keeps a cache in DIR/kafka. It does not
accept --previous. Kafka's credential files are read again for each connection,
and a newline after the username or password is ignored. AWS_MSK_IAM finds its
credentials as the AWS CLI does. On SIGTERM, the replica finishes its requests,
and then its transactions and deliveries.

Scaling down:
A Kafka replica that stops keeps its partitions for kafka.sessionTimeout, in case
it is only restarting. It gives them up at once with --leave-group, or if by then
the MANIFEST file has the annotation dedup.metering.dev/leave-group. That is how
the operator tells a pod that it is being scaled away.

HTTP on Kafka:
A replica serves only health and metrics, unless the manifest also has
spec.streaming.http. It then takes the token, TLS and output flags, and
/v1/records responds with 202 once Kafka has the records. Give all replicas the
same tokens. They call each other at the address of --listen, or at
--advertise-address if they cannot reach that one.

Backups:
With spec.streaming.storage.backup, the meter uploads snapshots to a bucket, with
the credentials in its environment. A failure is logged and retried. If DIR holds
no state, the meter first lists the backup folder, and exits with 4 if it holds a
snapshot. To start empty anyway, raise stateEpoch above that of the latest snapshot,
and set no previousRule.

Detecting lost state:
The file named by --previous lists the manifests that the meter has served with,
newest first. Keep it apart from the state. For a new meter, the file does not
exist. If its first manifest has the current stateEpoch and DIR holds no state,
the state has been lost: the command creates nothing and exits with 4. Restore a
backup, or change stateEpoch to start with empty state. A change with
previousRule, or its revert, counts as the same stateEpoch.`

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:     "serve [-f MANIFEST] --state DIR",
		Short:   "Deduplicate records from HTTP or Kafka, with persistent state",
		Long:    serveHelp,
		Example: "  dedup serve -f meter.yaml --state ./state\n  curl --data-binary @usage.ndjson localhost:8080/v1/records",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return serve(cmd, f) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.manifest, "filename", "f", "", "`MANIFEST` with the rule, or - for standard input")
	flags.StringVar(&f.previous, "previous", "", servedUsage)
	flags.StringVar(&f.state, "state", "", "`DIR` that holds the state (required)")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "`ADDRESS` to listen on")
	flags.StringVar(&f.apiListen, "api-listen", "", "second `ADDRESS` to listen on, which serves the API but not /metrics, for traffic from outside")
	flags.StringVar(&f.advertise, "advertise-address", "", "`HOST:PORT` at which the other replicas of a Kafka meter reach this one (default: the address of --listen)")
	flags.DurationVar(&f.server.ShutdownDelay, "shutdown-delay", 0, "`DURATION` for which to go on taking requests after SIGTERM, while a load balancer removes this address")
	flags.StringVar(&f.server.TokenFile, "token-file", "", "`FILE` with the sender token, which senders present as a bearer token")
	flags.StringVar(&f.server.AdminTokenFile, "admin-token-file", "", "`FILE` with the bearer token for the admin routes")
	flags.StringVar(&f.server.TokensDir, "tokens-dir", "", "`DIR` of named tokens, in files called send.NAME, read.NAME and admin.NAME")
	flags.BoolVar(&f.open, "allow-unauthenticated", false, "allow an address other than loopback without a token")
	flags.StringVar(&f.server.CertFile, "tls-cert-file", "", "serve HTTPS with the certificate in this PEM `FILE`")
	flags.StringVar(&f.server.KeyFile, "tls-key-file", "", "PEM `FILE` of the HTTPS certificate's private key")
	flags.BoolVar(&f.leaveGroup, "leave-group", false, "on SIGTERM, give this Kafka replica's partitions to the others at once")
	addOutputFlags(cmd, &f.output)
	addKafkaFlags(cmd, &f.kafka)
	cmd.MarkFlagsMutuallyExclusive("token-file", "allow-unauthenticated")
	cmd.MarkFlagsMutuallyExclusive("tokens-dir", "allow-unauthenticated")
	cmd.MarkFlagsRequiredTogether("tls-cert-file", "tls-key-file")
	return cmd
}

func serve(cmd *cobra.Command, f serveFlags) error {
	d, rule, err := cli.LoadMeter(f.manifest, cmd.InOrStdin())
	if err != nil {
		return err
	}
	if d.Spec.Mode == v1alpha1.ModeBatch {
		return cli.ManifestError(f.manifest, errors.New("spec.mode: is Batch: use dedup run, or write mode: Streaming"))
	}
	address, err := f.check()
	if err != nil {
		return usageError{err}
	}
	f.apiAddress, err = f.checkAPIListen(d.Spec)
	if err != nil {
		return usageError{err}
	}
	stderr := &closableWriter{to: cmd.ErrOrStderr()}
	defer stderr.close()
	f.server.Log, f.server.Name = slog.New(slog.NewJSONHandler(stderr, nil)), d.Name
	for _, warning := range manifest.BillingWarnings(d.Spec) {
		f.server.Log.Warn(warning.Message)
	}
	if d.Spec.Streaming != nil && d.Spec.Streaming.Kafka != nil {
		return f.serveKafka(cmd.Context(), d, rule, address, f.server.Log)
	}
	return f.serveHTTP(cmd.Context(), d.Spec, rule, address, f.server.Log)
}

func (f serveFlags) serveHTTP(ctx context.Context, spec v1alpha1.DeduplicatorSpec, rule engine.Rule, address *net.TCPAddr, log *slog.Logger) (err error) {
	settings := cmp.Or(cmp.Or(spec.Streaming, &v1alpha1.Streaming{}).HTTP, &v1alpha1.HTTP{})
	if f.kafka != (kafkaFlags{}) || f.advertise != "" {
		return usageError{errors.New("--advertise-address and the --kafka and --schema-registry flags have no effect: write spec.streaming.kafka in the manifest")}
	}
	if f.leaveGroup {
		return usageError{errors.New("--leave-group has no effect: write spec.streaming.kafka in the manifest")}
	}
	if err := f.checkHTTP(settings, address); err != nil {
		return usageError{err}
	}
	previous, err := loadServed(f.previous)
	if err != nil {
		return err
	}
	plan, noLimit := planMemory()
	defer limitServerMemory(ctx, plan, memory.GrowthPercent, log)()
	f.server.MemoryLimit = plan.Limit
	options := engine.Options{
		Log: log, Outbox: settings.Output != nil, MemoryLimit: plan.Limit, DeliveryConcurrency: concurrencyOf(settings.Output),
		HadState: hasServedWith(previous, spec),
	}
	if settings.ErrorRetention != "" {
		options.ErrorRetention, err = window.ParseDuration(string(settings.ErrorRetention))
		if err != nil {
			return err
		}
	}
	var buckets bucket.Pool
	defer buckets.Close()
	backups, err := backupOptions(spec, &buckets, log)
	if err != nil {
		return err
	}
	meter, err := openMeter(ctx, f.state, rule, options, backups)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, meter.Close()) }()
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	closeAPIPort, err := f.listenForAPI(&f.server)
	if err != nil {
		return err
	}
	defer closeAPIPort()
	logMemory(withRequestLimits(log, plan), plan, noLimit)
	log.Info("listening", "address", listener.Addr().String(), "window", rule.Window.String())
	f.logAPIWarnings(spec, log)

	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	metrics := prometheus.NewRegistry()
	f.server.Metrics, f.server.HoldSenders = metrics, manifest.HoldsSenders(spec)
	if f.server.HoldSenders {
		// A backup would pass for complete up to its time, although keys are missing.
		logHeldSenders(meter, log)
	} else if backups != nil {
		uploader, err := backup.NewUploader(meter.BackupSource(), *backups)
		if err != nil {
			return err
		}
		metrics.MustRegister(uploader)
		running.Go(func() { uploader.Run(ctx) })
	}
	if settings.Output != nil {
		to, gauges := f.output.receiver(settings.Output, log)
		metrics.MustRegister(gauges)
		running.Go(func() { meter.Deliver(ctx, to) })
	}
	return server.New(meter, f.server).Serve(ctx, listener)
}

func withRequestLimits(log *slog.Logger, plan memory.Plan) *slog.Logger {
	return log.With("requestBytes", plan.BodyBytes, "requestRecords", plan.Records, "requestsAtOnce", plan.Slots)
}

// logAPIWarnings is for a meter that serves the routes under /v1.
func (f serveFlags) logAPIWarnings(spec v1alpha1.DeduplicatorSpec, log *slog.Logger) {
	if _, err := os.Stat(f.server.AdminTokenFile); err != nil && f.server.AdminTokenFile != "" && f.server.TokensDir == "" {
		log.Warn("the admin routes are disabled until there is an admin token", "error", err)
	}
	for _, warning := range manifest.OutputWarnings(spec) {
		log.Warn(warning.Message)
	}
}

// check returns the address to listen on, if the flags common to HTTP and Kafka are valid.
func (f serveFlags) check() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--listen: %w", err)
	case f.state == "":
		return nil, errors.New("name the state directory with --state")
	case f.server.ShutdownDelay < 0:
		return nil, errors.New("--shutdown-delay cannot be negative")
	default:
		return address, f.server.Check()
	}
}

// checkHTTP is for a meter that serves the routes under /v1.
func (f serveFlags) checkHTTP(settings *v1alpha1.HTTP, address *net.TCPAddr) error {
	return cmp.Or(f.checkIsProtected(f.listen, address), f.output.check(settings.Output))
}

func (f serveFlags) checkIsProtected(flag string, address *net.TCPAddr) error {
	if !address.IP.IsLoopback() && f.server.TokenFile == "" && f.server.TokensDir == "" && !f.open {
		return fmt.Errorf("anyone who can reach %s could send records, and make the real ones count as duplicates: add --token-file or --tokens-dir, or --allow-unauthenticated", flag)
	}
	return nil
}
