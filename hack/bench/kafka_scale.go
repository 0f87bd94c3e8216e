package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"metering.dev/dedup/engine/store"
	"metering.dev/dedup/hack/internal/traffic"
)

// kafkaLarge moves the large store to Kafka, and so uses it up.
func (b *bench) kafkaLarge(ctx context.Context) (table, error) {
	if err := b.needLarge(ctx); err != nil {
		return table{}, err
	}
	title := fmt.Sprintf("Kafka with %s keys on %d partitions, with one replica and the broker on one machine", grouped(b.large.keys), kafkaPartitions)
	return b.onBroker(ctx, title, b.largeTakeovers)
}

func (b *bench) largeTakeovers(ctx context.Context) ([]row, error) {
	f, err := b.newFlow(ctx, traffic.Flow{Input: "probes"})
	if err := errors.Join(err, b.broker.CreateTopic(ctx, "probes", kafkaPartitions, nil), b.storeProbes(ctx)); err != nil {
		return nil, err
	}
	keys := b.large.keys
	imported, err := b.importLarge(ctx, f)
	if err != nil {
		return nil, err
	}
	changelog, err := b.topicSize(ctx, f.Group+".changelog")
	if err != nil {
		return nil, err
	}
	warm := b.takeover(ctx, f, probes, b.startReplica)
	cold, err := compare(1, contender{"a replica with no state", probes, warm})
	if err != nil {
		return nil, err
	}
	stored, err := folderSize(b.path(f.Group))
	if err != nil {
		return nil, err
	}
	restarts, err := compare(b.rounds, contender{"a replica with its state", probes, warm})
	if err == nil {
		err = checkPartitions(b.path(f.Group), keys)
	}
	if err != nil {
		return nil, err
	}
	return []row{
		{measure: "importing an HTTP meter's keys", unit: seconds, product: sample{imported.Seconds()}},
		{measure: "the changelog a key", unit: plainBytes, product: sample{changelog}.per(keys)},
		{measure: "taking over all the partitions with no state, from start to ready and deduplicating", unit: seconds, product: cold[0].seconds},
		{measure: "its peak RSS", unit: mebibytes, product: cold[0].peakRSS},
		{measure: "its files a key", unit: plainBytes, product: sample{stored}.per(keys)},
		{measure: "the same with its state", unit: seconds, product: restarts[0].seconds},
		{measure: "its peak RSS", unit: mebibytes, product: restarts[0].peakRSS},
	}, os.RemoveAll(b.path(f.Group))
}

// storeProbes adds the keys of the first events to the large store, whose other keys are those of no record.
func (b *bench) storeProbes(ctx context.Context) error {
	meter, err := b.startMeter(ctx, b.large.dir)
	if err != nil {
		return err
	}
	defer meter.stop()
	var body []byte
	for event := range probes {
		body = append(append(body, bareEvent(event, false).value...), '\n')
	}
	request := func(int, int) []byte { return post(0, body) }
	_, err = prepare(loadProfile{probes, probes, 1}, protocol{request: request, accepted: readCounts, isUnchecked: true}).send(ctx, meter.address)
	return err
}

// importLarge returns once all the keys are in the changelog. It deletes the large store, to make space for the replica's.
func (b *bench) importLarge(ctx context.Context, f traffic.Flow) (time.Duration, error) {
	began := time.Now()
	spec := traffic.Rule + fmt.Sprintf("  streaming: {kafka: {%s, importKeys: true}}", b.kafkaSettings(f))
	p, err := start(b.serveCommand(ctx, spec, "--state", b.large.dir), syscall.SIGTERM)
	if err != nil {
		return 0, err
	}
	_, err = p.await("the import is complete")
	elapsed := time.Since(began)
	p.ignoreOutput()
	p.stop()
	dir := b.large.dir
	b.large = nil
	return elapsed, errors.Join(err, os.RemoveAll(dir))
}

func (b *bench) topicSize(ctx context.Context, topic string) (size float64, err error) {
	brokers, err := b.broker.Admin.DescribeAllLogDirs(ctx, nil)
	for _, dirs := range brokers {
		dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
			if p.Topic == topic {
				size += float64(p.Size)
			}
		})
	}
	return size, err
}

// checkPartitions fails unless a stopped replica's files have all the large store's keys, by their count and by a sample.
func checkPartitions(dir string, keys int) error {
	const sampled = 10_000
	paths, err := filepath.Glob(filepath.Join(dir, "*", "*", "state.db"))
	var entries, found int
	for _, path := range paths {
		s, err := store.Open(path, store.Options{MustExist: true})
		if err != nil {
			return err
		}
		err = s.View(func(tx *store.Tx) {
			entries += int(tx.Stats().Entries)
			for i := range sampled {
				if _, ok := tx.Get(keyOf(below(keys, mix(i))), time.Now()); ok {
					found++
				}
			}
		})
		if err := errors.Join(err, s.Close()); err != nil {
			return err
		}
	}
	if entries < keys || found != sampled {
		return fmt.Errorf("the replica's %d files have %d of %d keys, and %d of a sample of %d", len(paths), entries, keys, found, sampled)
	}
	return err
}
