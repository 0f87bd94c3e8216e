// Package kafka deduplicates the messages of a Kafka topic. It moves each message to the output topic
// or the error topic exactly once, however many replicas share the work and however they fail.
//
// The keys are divided into partitions, which a consumer group assigns to the replicas. Correctness
// does not depend on that assignment. Each partition has a transactional ID: a new owner first fences
// the previous owner of that ID, then reads the partition's changelog to its end. One transaction
// commits the output, the error entries, the changelog and the consumed offsets, and only then is the
// local state file written. After any failure, including a commit whose outcome is unknown, the
// replica fences and catches up again.
//
// docs/reference/kafka.md describes the topics and their contents.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/backoff"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/internal/localstate"
	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/internal/peer"
	"metering.dev/dedup/engine/internal/tally"
	"metering.dev/dedup/engine/internal/testhook"
	"metering.dev/dedup/engine/store"
)

const (
	defaultPartitions     = 12
	defaultSessionTimeout = 45 * time.Second
)

// Config says what a meter reads and writes. Brokers, ErrorTopic and Group are required, and
// without HTTP so are the other two topics.
type Config struct {
	Brokers                             []string
	InputTopic, OutputTopic, ErrorTopic string
	// Group is the consumer group. It starts the names of the internal topics and of the
	// transactional IDs.
	Group string
	// StartAtLatest makes a new group, or one that has had no input topic, skip the messages that are already in it.
	StartAtLatest bool
	// PartitionedByKey promises that all copies of a record are on one partition of the input.
	PartitionedByKey bool
	// Partitions is the number of partitions into which the keys are divided. The default is 12. With
	// PartitionedByKey, the input topic's partition count is used instead.
	Partitions int32
	// ReplicationFactor applies to the internal topics that the meter creates. By default the brokers choose.
	ReplicationFactor int16
	// SessionTimeout is how long a replica keeps its partitions without a heartbeat. The default is 45 seconds.
	SessionTimeout time.Duration
	Security       Security
	// SchemaRegistry, if it has a URL, decodes the messages that are in the Confluent wire format.
	SchemaRegistry SchemaRegistry

	// ImportKeys makes a new group start with the keys of the HTTP meter that used one replica's directory.
	// All replicas wait until that one has written them to the changelog.
	ImportKeys bool
	// LeaveGroup, if set, is asked at shutdown whether the replica is going for good. If so, its partitions
	// move at once. Otherwise they wait for it until the session times out.
	LeaveGroup func() bool

	// HTTP, if set, gives the meter what an HTTP meter has: counts, an outbox, and the routes.
	HTTP *HTTP

	// MemoryLimit, Now and Log are as in [engine.Options].
	MemoryLimit int64
	Now         func() time.Time
	Log         *slog.Logger

	// intervals is set only by tests, which shorten them.
	intervals intervals
}

// HTTP holds the settings of a meter that has streaming.http beside streaming.kafka.
type HTTP struct {
	// Receiver, if set, gets the accepted records.
	Receiver engine.Receiver
	// Concurrency is how many deliveries each partition has in flight. The default is 1.
	Concurrency int
	// AcceptRecords lets [Front.Do] queue records. A retried request's records are dropped as duplicates,
	// so the rule must not let any of those through.
	AcceptRecords bool
	// Address is the host and port at which the other replicas reach this one.
	Address string
	// TLS says that the replica serves TLS at that address.
	TLS bool
}

func (c *Config) hasReceiver() bool { return c.HTTP != nil && c.HTTP.Receiver != nil }

type intervals struct {
	// topicCheck is how often the topics' settings and end offsets are checked.
	topicCheck time.Duration
	// linger is the average time between a partition's transactions under light traffic. Each transaction adds
	// about 150 bytes to the changelog, however few keys it has.
	linger time.Duration
	// probe is how often each broker is asked whether it still answers.
	probe time.Duration
	// fetchWait is how long a broker may hold a fetch. Before Kafka 3.8 it also limits a read from tiered
	// storage, which is abandoned and restarted if it takes longer (KAFKA-15776).
	fetchWait time.Duration
	// registryLag, if set, replaces the wait for a new schema to reach all the registry's nodes.
	registryLag time.Duration
}

var defaultIntervals = intervals{topicCheck: 5 * time.Second, linger: 500 * time.Millisecond, probe: time.Second, fetchWait: 5 * time.Second}

// firstTopic is where records enter: the input topic, or without one the repartition topic.
func (c *Config) firstTopic() string { return cmp.Or(c.InputTopic, c.repartitionTopic()) }

func (c *Config) changelogTopic() string   { return c.Group + ".changelog" }
func (c *Config) repartitionTopic() string { return c.Group + ".repartition" }
func (c *Config) outboxTopic() string      { return c.Group + ".outbox" }
func (c *Config) stateTopic() string       { return c.Group + ".state" }

// Meter is one replica of a meter. It is a [prometheus.Collector] of its own metrics.
type Meter struct {
	config      Config
	rule        engine.Rule
	plan        memory.Plan
	lock        *flock.Flock
	stateDirs   *stateDirs
	former      localstate.Former
	instance    string
	credentials credentials
	dialer      *dialer
	registry    registry
	decoding    decoding
	// admin requests topic metadata and offsets. Its retries end early, so that failures are reported.
	admin *kgo.Client
	// front is nil without [Config.HTTP].
	front *Front
	// self is how the other replicas reach this one.
	self peer.Replica

	// checked is the result of the latest check of the topics that succeeded.
	checked atomic.Pointer[topics]
	// session is nil unless the replica is in its consumer group or is joining it.
	session atomic.Pointer[session]
	// lastError is the result of the latest check of the topics.
	lastError lastError
	// hasCommitted is set by the first commit, which shows that the configuration works.
	hasCommitted atomic.Bool
	// isImporting is set while the commits are those of an unfinished import.
	isImporting atomic.Bool
	counters    counters
	warnings    *tally.Warnings
	validity    *tally.Validity
}

// Open returns a replica that keeps its copy of the state in the directory dir. The host name and that
// directory identify it in its group. It connects to nothing until [Meter.Run].
func Open(dir string, rule engine.Rule, config Config) (_ *Meter, err error) {
	config.Partitions = cmp.Or(config.Partitions, defaultPartitions)
	config.SessionTimeout = cmp.Or(config.SessionTimeout, defaultSessionTimeout)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.intervals = cmp.Or(config.intervals, defaultIntervals)
	config.intervals.probe = cmp.Or(testhook.BrokerProbeInterval, config.intervals.probe)
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.PartitionedByKey && config.HTTP != nil && config.HTTP.AcceptRecords {
		return nil, misconfigured("records from HTTP need the repartition topic, which a meter with partitionedByKey does not have")
	}
	if rule.OnMissingField == decide.AcceptMissing && config.HTTP != nil && config.HTTP.AcceptRecords {
		return nil, misconfigured("records from HTTP need a key, which onMissingField: Accept does not give all of them")
	}
	former, dir := localstate.Former{Dir: dir}, filepath.Join(dir, "kafka")
	if err := checkFormerHTTPState(former, dir, rule, &config); err != nil {
		return nil, err
	}
	m := &Meter{
		config: config, rule: rule, plan: memory.For(config.MemoryLimit), counters: newCounters(),
		decoding: decodingFor(rule, config.SchemaRegistry), warnings: tally.NewWarnings(config.Log), validity: tally.NewValidity(config.Log),
		lock: flock.New(dir + ".lock"), former: former, stateDirs: &stateDirs{dir: dir, now: config.Now, log: config.Log},
	}
	m.credentials, err = config.Security.watch(config.Log)
	if err != nil {
		return nil, err
	}
	m.dialer = m.newDialer()
	m.lastError.set(errConnecting)
	m.registry, err = config.SchemaRegistry.open(config.Log, config.intervals, m.plan)
	if err != nil {
		return nil, err
	}
	m.self, err = identify(config.HTTP)
	if err != nil {
		return nil, err
	}
	m.instance, err = instanceID(dir)
	if err != nil {
		return nil, err
	}
	if err := durable.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	locked, err := m.lock.TryLock()
	if !locked {
		return nil, fmt.Errorf("%s: %w", dir, cmp.Or(err, store.ErrLocked))
	}
	m.admin, err = m.connect(kgo.RetryTimeout(requestTimeout/5), offsetsByTopicName())
	if err != nil {
		return nil, errors.Join(err, m.lock.Close())
	}
	if config.HTTP != nil {
		m.front = newFront(m)
	}
	return m, nil
}

// Run deduplicates messages until ctx ends, and then finishes the transactions in progress. It retries
// every failure except those that a person must fix: [ErrSetup] and [engine.ErrStateLost].
func (m *Meter) Run(ctx context.Context) error {
	stopProbes := m.dialer.startProbes(ctx, m.config.intervals.probe)
	defer stopProbes()
	for failures := 0; ; {
		topics, err := m.inspect(ctx)
		if err == nil {
			err = m.checkImport(ctx, topics)
		}
		if err == nil {
			failures, err = 0, m.runSession(ctx, topics)
		}
		switch {
		case ctx.Err() != nil:
			m.leaveIfAsked(context.WithoutCancel(ctx))
			return nil // Any error was caused by the shutdown.
		case err == nil:
		case errors.Is(err, errAwaitingImport):
			m.announce(errAwaitingImport)
			backoff.Sleep(ctx, m.config.intervals.topicCheck/5)
		case m.isFatal(err):
			// The server takes requests for a while yet, and the fix may abandon this group's topics.
			m.lastError.set(m.explain(err))
			m.checked.Store(nil)
			return m.explain(err)
		default:
			failures++
			m.report(&m.lastError, err, m.config.Log)
			pause(ctx, failures)
		}
	}
}

// pause backs off after a number of consecutive failures, for a few seconds at most.
func pause(ctx context.Context, failures int) {
	backoff.Sleep(ctx, backoff.Delay(min(failures, 6), nil))
}

// Close unlocks the state directory. It must not be called during [Meter.Run].
func (m *Meter) Close() error {
	if m.front != nil {
		m.front.ingress.close()
		m.front.peers.client.Close()
	}
	m.admin.Close()
	return m.lock.Close()
}
