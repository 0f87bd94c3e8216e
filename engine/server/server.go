// Package server serves a streaming meter's HTTP API, which docs/openapi.yaml describes.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/credential"
	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/record"
)

// Options adjust a server. Its files are read again when they change. While a file is unusable, its
// last good contents are used.
type Options struct {
	// TokenFile holds the senders' bearer token. Without one or a TokensDir, anyone may send.
	TokenFile string
	// AdminTokenFile holds the token that opens every route. Without one, the admin
	// routes are open if there is no TokenFile, and otherwise closed.
	AdminTokenFile string
	// TokensDir holds more tokens, in files named send.NAME, read.NAME and admin.NAME. With it, every route
	// under /v1 needs a token, even while it is empty. A change takes up to a second. An unusable file is
	// ignored, and its last good contents are not used.
	TokensDir string
	// CertFile and KeyFile, in PEM, make [Server.Serve] speak TLS.
	CertFile, KeyFile string
	// MemoryLimit is the process's limit, in bytes. Below 512 MiB, fewer and smaller requests are accepted.
	MemoryLimit int64
	// Log receives failures and audit lines, and never a record's contents. The default discards them.
	Log *slog.Logger
	// Metrics, if set, is served on /metrics beside the server's own.
	Metrics prometheus.Collector
	// ShutdownDelay is how long [Server.Serve] goes on taking requests once it is told to stop, so that
	// a load balancer has time to send them elsewhere.
	ShutdownDelay time.Duration
	// HoldSenders makes /v1/records and /v1/lookup respond with 503, while an admin loads keys after a restore.
	HoldSenders bool
	// APIListener, if set, is a second port for [Server.Serve]. It has the API, the console and the status
	// of the health checks, but neither /metrics nor the routes that replicas call.
	APIListener net.Listener
	// Name is the meter's name, which the console shows.
	Name string
}

// Check returns an error if one of the files is unusable now. The admin token file may be absent,
// which closes the admin routes until it appears.
func (o Options) Check() error {
	if o.TokenFile != "" {
		if _, err := ReadToken(o.TokenFile); err != nil {
			return err
		}
	}
	if _, err := (&tokenFile{path: o.AdminTokenFile}).readOptional(); err != nil {
		return err
	}
	if o.TokensDir != "" {
		if dir := readTokenDir(o.TokensDir, tokenDir{}); dir.err != nil {
			return fmt.Errorf("reading the named tokens: %w", dir.err)
		}
	}
	if o.CertFile != "" || o.KeyFile != "" {
		_, err := o.readCertificate()
		return err
	}
	return nil
}

// meter is what the shared routes need, so that they do not depend on where the state is kept.
// The methods are those of [engine.Meter].
type meter interface {
	Rule() engine.Rule
	CheckHeader(header *record.Header) error
	Do(ctx context.Context, request engine.Request) (engine.Answer, error)
	Errors(ctx context.Context, q engine.ErrorQuery) (entries []engine.ErrorEntry, more bool, err error)
	Replay(ctx context.Context, request engine.ResolveRequest) (engine.Resolution, error)
	Dismiss(ctx context.Context, request engine.ResolveRequest) (engine.Resolution, error)
	Explain(ctx context.Context, r record.Record) (engine.Explanation, error)
	Ledger(ctx context.Context, q engine.LedgerQuery) (engine.LedgerPage, error)
}

// localMeter has all its state in this process.
type localMeter interface {
	meter
	Stats() (engine.Stats, error)
	Snapshot(start func(size int64) io.Writer) error
	Err() error
}

// Server answers HTTP requests with one meter's verdicts.
type Server struct {
	meter   meter
	own     *ownRoutes
	input   *input
	options Options
	mux     *http.ServeMux
	metrics *metrics
	counter recordCounter
	budget  *budget
	// hasPeers is set for a replica of a Kafka meter.
	hasPeers bool
	// isDraining is set once the server has been told to stop.
	isDraining atomic.Bool
	tokens     *tokens
	audit      *auditLog
	// certificate is nil if the options name no file for it.
	certificate *credential.Source[*tls.Certificate]
	// These each admit one request at a time.
	errorSearches, resolutions, snapshots *semaphore.Weighted
	// ledgerReads admits maxLedgerReads.
	ledgerReads *semaphore.Weighted
}

// ownRoutes are the handlers in which an HTTP meter and a replica of a Kafka meter differ.
type ownRoutes struct{ records, stats, snapshot, health, readiness handler }

// New returns a Server. The caller closes the meter.
func New(meter *engine.Meter, options Options) *Server { return newAPI(meter, options) }

func newAPI(meter localMeter, options Options) *Server {
	s := newServer(options, newMetrics(stateCollector{stats: meter.Stats, isHTTP: true, hasLifetime: true}))
	counters := newRecordCounters(s.options.Log)
	s.metrics.registry.MustRegister(counters.verdicts, counters.validity, counters.replays, counters.warnings)
	s.attach(meter, counters)
	// Health fails only once the state has proved unusable. A full disk or outbox is temporary, and
	// senders must still reach the pod to be told about it.
	s.own = &ownRoutes{
		records: s.records(engine.Judge), snapshot: s.snapshot(meter), health: probe(meter.Err), readiness: s.readiness(meter.Err, meter.Err),
		stats: stats(func(context.Context) (engine.Stats, error) { return meter.Stats() }),
	}
	s.mount(routesHint, s.routes())
	s.mountConsole(func(context.Context) (engine.Stats, error) { return meter.Stats() })
	return s
}

// attach sets up what the routes under /v1 need.
func (s *Server) attach(meter meter, counter recordCounter) {
	options := s.options
	s.meter, s.input, s.counter = meter, inputFor(meter.Rule()), counter
	s.tokens = watchTokens(s)
	s.budget = newBudget(memory.For(options.MemoryLimit))
	s.errorSearches, s.resolutions, s.snapshots = semaphore.NewWeighted(1), semaphore.NewWeighted(1), semaphore.NewWeighted(1)
	s.ledgerReads = semaphore.NewWeighted(maxLedgerReads)
}

func newServer(options Options, metrics *metrics) *Server {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	s := &Server{options: options, mux: http.NewServeMux(), metrics: metrics, audit: newAuditLog(options.Log)}
	if options.CertFile != "" {
		s.certificate = watchCredential(s, "tls_certificate", options.readCertificate)
	}
	if options.Metrics != nil {
		metrics.registry.MustRegister(options.Metrics)
	}
	return s
}

const routesHint = "records go to POST /v1/records, and the console is at /console"

// mount registers the routes. Any other path gets a 404 with the hint.
func (s *Server) mount(hint string, routes []route) {
	for _, r := range routes {
		s.mux.Handle(r.method+" "+r.path, s.handle(r.path, s.authorized(r.role, r.handler)))
		s.mux.Handle(r.path, s.handle(r.path, func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Allow", r.method)
			return refuse(http.StatusMethodNotAllowed, r.path+" takes "+r.method)
		}))
	}
	s.mux.Handle("/", s.handle("other", func(http.ResponseWriter, *http.Request) error {
		return refuse(http.StatusNotFound, "there is no such route; "+hint)
	}))
}

// handler returns an error only if it has not started its response.
type handler func(http.ResponseWriter, *http.Request) error

type route struct {
	method, path string
	role         role
	handler      handler
}

func (s *Server) routes() []route {
	return []route{
		// This route ignores its query: senders do not retry a 400, so their usage would be lost.
		{http.MethodPost, "/v1/records", sender, s.unlessHeld(s.own.records)},
		{http.MethodPost, "/v1/lookup", senderOrReader, s.unlessHeld(withQuery(s.records(engine.Lookup)))},
		{http.MethodGet, "/v1/stats", senderOrReader, withQuery(s.own.stats)},
		{http.MethodPost, "/v1/remember", admin, withQuery(s.records(engine.Remember))},
		{http.MethodPost, "/v1/forget", admin, withQuery(s.records(engine.Forget))},
		{http.MethodGet, "/v1/errors", reader, withFilters(s.errors, "limit", "cursor")},
		{http.MethodPost, "/v1/errors/replay", admin, withFilters(s.resolve(s.meter.Replay), "dryRun", "force", "newKeys")},
		{http.MethodPost, "/v1/errors/dismiss", admin, withFilters(s.resolve(s.meter.Dismiss), "dryRun", "delivery", "paused")},
		{http.MethodPost, "/v1/explain", reader, withQuery(s.explain)},
		{http.MethodGet, "/v1/ledger", reader, withQuery(s.ledger, "from", "to", "format")},
		{http.MethodGet, "/v1/snapshot", admin, withQuery(s.own.snapshot)},
		// These ignore it too, since probes and scrapers add parameters of their own.
		{http.MethodGet, "/healthz", anyone, s.own.health},
		{http.MethodGet, "/readyz", anyone, s.own.readiness},
		{http.MethodGet, "/metrics", anyone, s.metrics.serve},
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Disabling keep-alives would close idle connections at once, perhaps just as a request is sent on one.
	if s.isDraining.Load() {
		w.Header().Set("Connection", "close")
	}
	s.mux.ServeHTTP(w, r)
}
