package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/store"
)

// renewal is how often an idle partition commits its offsets again, lest Kafka expire them.
const renewal = time.Hour

// partition is one part of the keys, while the group leaves it to this replica.
type partition struct {
	*session
	number  int32
	sources []source
	folder  string
	log     *slog.Logger

	stop    context.CancelFunc
	stopped chan struct{}

	// What follows is read by others. The shard is nil or closed between tenures.
	state    trouble
	shard    atomic.Pointer[engine.Shard]
	progress progress
}

func (s *session) start(ctx context.Context, number int32) *partition {
	p := &partition{
		session: s, number: number, sources: s.sourcesOf(number, s.topics), folder: s.folders.of(s.topics.changelog, number),
		log: s.config.Log.With("partition", number), stopped: make(chan struct{}),
	}
	p.state.set(errCatchingUp)
	ctx, p.stop = context.WithCancel(ctx)
	go p.run(ctx)
	return p
}

func (p *partition) run(ctx context.Context) {
	defer close(p.stopped)
	for failures := 1; ; failures++ {
		err := p.hold(ctx)
		if ctx.Err() != nil {
			return
		}
		if p.state.get() == nil {
			failures = 1
		}
		if errors.Is(err, store.ErrDamaged) || errors.Is(err, errAheadOfLog) {
			err = errors.Join(fmt.Errorf("the state is rebuilt from the changelog: %w", err), os.RemoveAll(p.folder))
		}
		p.fail(&p.state, err, p.log)
		pause(ctx, failures)
	}
}

// tenure lasts from a fence to the first failure. Nothing is repaired within it, so its state
// always holds exactly what the changelog does.
type tenure struct {
	*partition
	shard    *engine.Shard
	producer *kgo.Client
	// brokers are the seeds of the partition's own clients.
	brokers []string
	// checkpoint is the shard's, which holds every value of the changelog before the offset readUpTo.
	checkpoint engine.Checkpoint
	readUpTo   int64
}

// hold is one tenure.
func (p *partition) hold(ctx context.Context) (err error) {
	t := &tenure{partition: p}
	t.shard, err = engine.OpenShard(p.folder, p.rule, int(p.topics.partitions), engine.Options{MemoryLimit: p.config.MemoryLimit, Now: p.config.Now, Log: p.log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.shard.Close()) }()
	p.shard.Store(t.shard)
	if t.brokers, err = t.liveBrokers(ctx); err != nil {
		return err
	}
	if t.producer, err = t.connectProducer(); err != nil {
		return err
	}
	defer t.producer.Close()
	if err := t.takeOver(ctx); err != nil {
		return err
	}

	in := p.feed.subscribe(p.progress.offsets())
	defer in.close()
	for {
		parcels, err := in.next(ctx, p.config.pace.linger, renewal)
		if err != nil {
			return err
		}
		err = t.transact(ctx, parcels)
		if in.release(parcels); err != nil {
			return err
		}
		p.state.set(nil)
	}
}
