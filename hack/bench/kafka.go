package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"metering.dev/dedup/hack/internal/broker"
	"metering.dev/dedup/hack/internal/child"
	"metering.dev/dedup/hack/internal/traffic"
)

// kafkaPartitions is the engine's default for its own topics.
const kafkaPartitions = 12

func (b *bench) kafka(ctx context.Context) (table, error) {
	return b.onBroker(ctx, "Kafka by `id`, in transactions, with one replica and the broker on one machine", b.drainRates, b.takeovers)
}

// onBroker takes measurements on a new broker.
func (b *bench) onBroker(ctx context.Context, title string, measures ...func(context.Context) ([]row, error)) (t table, err error) {
	b.broker, err = broker.Start(ctx, broker.Options{Jars: b.kafkaJars, Dir: b.dir, Fast: true})
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, b.broker.Close()) }()
	return measureAll(ctx, title, measures...)
}

func (b *bench) drainRates(ctx context.Context) ([]row, error) {
	const input = "usage"
	records := b.scaled(3_000_000)
	if err := b.broker.CreateTopic(ctx, input, kafkaPartitions, nil); err != nil {
		return nil, err
	}
	deduplicated, copied, err := b.produce(ctx, input, records, ndjson.usageAt)
	if err != nil {
		return nil, err
	}
	registry := srfake.New()
	defer registry.Close()
	withAvro, err := b.avroDrainer(ctx, registry, records)
	if err != nil {
		return nil, err
	}
	streams, err := b.streamsDrainer(ctx, input, deduplicated)
	if err != nil {
		return nil, err
	}
	contenders := []contender{
		b.drainer(ctx, "a plain transactional copy", traffic.Flow{Input: input, ByKey: true}, copied, startCopy),
		b.drainer(ctx, "dedup serve, partitionedByKey", traffic.Flow{Input: input, ByKey: true}, deduplicated, b.startReplica),
		withAvro,
		b.drainer(ctx, "dedup serve, repartitioning", traffic.Flow{Input: input}, deduplicated, b.startReplica),
	}
	// A broker is slow until Java has compiled it.
	if _, err := compare(1, contenders...); err != nil {
		return nil, err
	}
	results, err := compare(b.rounds, append(contenders, streams)...)
	if err != nil {
		return nil, err
	}
	peer, byKey, avro, repartitioned, inStreams := results[0], results[1], results[2], results[3], results[4]
	measure := fmt.Sprintf("%s records on %d partitions, from start to the last commit, `partitionedByKey`", grouped(records), kafkaPartitions)
	return []row{
		{measure, perSecond, byKey.seconds.rates(records), peer.name, peer.seconds.rates(records), ratioAtLeast(0.5)},
		{"its peak RSS", mebibytes, byKey.peakRSS, peer.name, peer.peakRSS, target{}},
		{"the same with repartitioning", perSecond, repartitioned.seconds.rates(records), peer.name, peer.seconds.rates(records), target{}},
		b.charted("Kafka to Kafka, with repartitioning",
			row{"the same", perSecond, repartitioned.seconds.rates(records), inStreams.name, inStreams.seconds.rates(records), ratioAtLeast(4)}),
		{"its peak RSS", mebibytes, repartitioned.peakRSS, inStreams.name, inStreams.peakRSS, target{}},
		{"the same events in Avro, `partitionedByKey`", perSecond, avro.seconds.rates(records), "JSON", byKey.seconds.rates(records), ratioAtLeast(0.7)},
		{"its peak RSS", mebibytes, avro.peakRSS, "JSON", byKey.peakRSS, target{}},
	}, nil
}

// consumerStarter starts a process that works on a flow, with its files in the directory state.
type consumerStarter func(ctx context.Context, f traffic.Flow, state string) (server, error)

// drainer makes a contender of a consumer, which has a new group and new topics at each turn.
func (b *bench) drainer(ctx context.Context, name string, input traffic.Flow, want outcome, launch consumerStarter) contender {
	return contender{name, want.accepted.messages, func() (trial, error) {
		f, err := b.newFlow(ctx, input)
		if err != nil {
			return trial{}, err
		}
		t, err := b.drainOnce(ctx, f, want, launch)
		return t, errors.Join(err, b.deleteFlow(ctx, f))
	}}
}

// deleteFlow deletes a consumer's state, and all its topics but the input.
func (b *bench) deleteFlow(ctx context.Context, f traffic.Flow) error {
	topics, err := b.broker.Admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	internal := slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, f.Group) })
	_, err = b.broker.Admin.DeleteTopics(ctx, append(internal, f.Output, f.Errors)...)
	return errors.Join(err, os.RemoveAll(b.path(f.Group)))
}

// newFlow gives an input a group, an output and an error topic.
func (b *bench) newFlow(ctx context.Context, f traffic.Flow) (traffic.Flow, error) {
	name := rand.Text()
	f.Broker, f.Group, f.Output, f.Errors = b.broker, "meter-"+name, "billed-"+name, "rejected-"+name
	return f, errors.Join(b.broker.CreateTopic(ctx, f.Output, kafkaPartitions, nil), b.broker.CreateTopic(ctx, f.Errors, kafkaPartitions, nil))
}

// drainOnce times a consumer from its start until it is ready and has drained the input, and checks what that added.
func (b *bench) drainOnce(ctx context.Context, f traffic.Flow, want outcome, launch consumerStarter) (t trial, err error) {
	before, err := b.broker.Admin.ListEndOffsets(ctx, f.Output, f.Errors)
	if err != nil {
		return t, err
	}
	syscall.Sync()
	start := time.Now()
	s, err := launch(ctx, f, b.path(f.Group))
	if err != nil {
		return t, err
	}
	err = awaitDrained(ctx, f, s)
	t.elapsed = time.Since(start)
	if err == nil {
		err = s.examine(&t)
	}
	s.stop()
	if err != nil {
		return t, err
	}
	t.accepted, err = b.checkOutcome(ctx, f, before, want)
	return t, err
}

func (b *bench) checkOutcome(ctx context.Context, f traffic.Flow, before kadm.ListedOffsets, want outcome) (accepted int, err error) {
	got, err := b.readOutcome(ctx, f, before)
	if err == nil && got != want {
		err = fmt.Errorf("the topics hold %+v, but should hold %+v", got, want)
	}
	return got.accepted.messages, err
}

func awaitDrained(ctx context.Context, f traffic.Flow, s server) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Hour)
	defer cancel()
	for {
		err := f.Drained(ctx)
		if err == nil && s.address != "" {
			err = askReady(ctx, s)
		}
		if err == nil {
			return nil
		}
		select {
		case output := <-s.finalOutput:
			return fmt.Errorf("it ended early:\n%s", output)
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// startPeer starts a consumer that is not a meter, and so has no port to wait for.
func startPeer(cmd *exec.Cmd) (server, error) {
	child.EndWithParent(cmd)
	p, err := start(cmd, os.Kill)
	if err != nil {
		return server{}, err
	}
	p.ignoreOutput()
	return server{process: p}, nil
}

func (b *bench) startReplica(ctx context.Context, f traffic.Flow, state string) (server, error) {
	return b.startReplicaWith(ctx, f, state, "")
}

// startReplicaWith adds settings, in YAML's flow style, to the manifest's kafka section.
func (b *bench) startReplicaWith(ctx context.Context, f traffic.Flow, state, settings string) (server, error) {
	return b.serveKafka(ctx, fmt.Sprintf("{kafka: {%s, %s}}", b.kafkaSettings(f), settings), "--state", state)
}

func (b *bench) kafkaSettings(f traffic.Flow) string {
	settings := fmt.Sprintf("brokers: [%q], outputTopic: %s, errorTopic: %s, consumerGroup: %s, partitionedByKey: %t", b.broker.Addr, f.Output, f.Errors, f.Group, f.ByKey)
	if f.Input != "" {
		settings += ", inputTopic: " + f.Input
	}
	return settings
}

// serveKafka starts a replica whose manifest has this streaming section.
func (b *bench) serveKafka(ctx context.Context, streaming string, flags ...string) (server, error) {
	return b.serveSpec(ctx, traffic.Rule+"  streaming: "+streaming, flags...)
}

// serveSpec starts a meter that stops cleanly.
func (b *bench) serveSpec(ctx context.Context, spec string, flags ...string) (server, error) {
	return listen(b.serveCommand(ctx, spec, flags...), syscall.SIGTERM)
}

func (b *bench) serveCommand(ctx context.Context, spec string, flags ...string) *exec.Cmd {
	//nolint:gosec // The caller names the program to measure.
	cmd := exec.CommandContext(ctx, b.dedup, append([]string{"serve", "-f", "-", "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Stdin = strings.NewReader(manifestOf(spec))
	child.EndWithParent(cmd)
	return cmd
}

func manifestOf(spec string) string {
	return "apiVersion: dedup.metering.dev/v1alpha1\nkind: Deduplicator\nmetadata: {name: bench}\nspec: " + spec
}
