package kafka

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
)

var (
	errNoRecords      = errors.New("the meter does not accept records over HTTP")
	errUnreachable    = errors.New("the brokers cannot be reached")
	errUnacknowledged = errors.New("the brokers have not acknowledged the records in time")
	errStopped        = errors.New("the replica has stopped")
)

// ingress writes the records of HTTP requests to the repartition topic.
type ingress struct {
	meter *Meter
	// turn spreads the invalid records, which have no key, over the partitions.
	turn      atomic.Uint32
	lastError lastError

	mu       sync.Mutex
	producer *ingressProducer
	isClosed bool
}

// reachableTopics returns the topics as they were last checked, or the reason why nothing can be written now.
func (in *ingress) reachableTopics() (*topics, error) {
	t := in.meter.checked.Load()
	switch {
	case t == nil:
		return nil, in.meter.connection(nil)
	case !in.meter.dialer.isAnyAnswering():
		return nil, errUnreachable
	default:
		return t, nil
	}
}

// queue returns once the brokers have acknowledged a message for each record. It changes the verdicts of
// the records that are too large for the topics.
func (in *ingress) queue(ctx context.Context, request engine.Request, candidates *decide.Candidates) error {
	t, err := in.reachableTopics()
	if err != nil {
		return err
	}
	producer, err := in.producerFor(t)
	if err != nil {
		return err
	}
	encoder := in.meter.postedEncoder(t, joinSource(request.IdempotencyKey, request.TokenName))
	err = producer.write(ctx, func(yield func(*kgo.Record) bool) {
		next := 0
		for i := range request.Records {
			r := posted{record: &request.Records[i], index: i, verdict: &candidates.Verdicts[i]}
			if next < len(candidates.Keys) && candidates.Indexes[next] == i {
				r.key, next = candidates.Keys[next], next+1
				r.partition = partitionOf(r.key, t.partitions)
			} else {
				r.partition = int32(in.turn.Add(1) % uint32(t.partitions)) //nolint:gosec // The count is positive, and the remainder less.
			}
			if !yield(encoder.encode(r)) {
				return
			}
		}
	})
	if err != nil && ctx.Err() == nil {
		in.meter.report(&in.lastError, err, in.meter.config.Log.With("doing", "writing a request's records"))
		return in.meter.explain(err)
	}
	return err
}

// producerFor replaces a producer that has been abandoned, or that was made for a topic that has changed.
func (in *ingress) producerFor(t *topics) (*ingressProducer, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.isClosed {
		return nil, errStopped
	}
	switch p := in.producer; {
	case p == nil:
	case p.topic != t.repartition || p.limit != t.outputLimit:
		p.abandon(errTopicsChanged)
	case p.alive.Err() == nil:
		return p, nil
	// Under a lasting failure, each request would otherwise open new connections.
	case time.Since(p.created) < p.interval:
		return nil, in.meter.explain(context.Cause(p.alive))
	}
	p, err := newIngressProducer(in.meter, t)
	in.producer = p
	return p, err
}

func (in *ingress) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.isClosed = true
	if in.producer != nil {
		in.producer.abandon(errStopped)
	}
}
