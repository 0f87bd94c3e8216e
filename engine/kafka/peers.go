package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"metering.dev/dedup/engine/internal/backoff"
	"metering.dev/dedup/engine/internal/peer"
)

// The routes other than POST /v1/records need the state, which only a partition's owner has. Each takes
// the same two steps: [peers.reach] finds the owners of some partitions and makes sure that all of them can
// answer, and [gather] has them run an [operation] and merges the results.

const (
	// maxParallelCalls is how many partitions one request calls at once.
	maxParallelCalls = 16
	// parallelBytes is about how much the calls of one request, or their results, may hold at once.
	parallelBytes = 8 << 20
)

// peerTimeouts bound how long a request waits for the owners.
type peerTimeouts struct {
	// move is how long a request is retried while a partition has no owner that can answer.
	move time.Duration
	// response is how long a broker or a replica may take when it has nothing to wait for.
	response time.Duration
	// backlog is how long an owner may take to decide the records that were written before a request.
	backlog time.Duration
}

var defaultPeerTimeouts = peerTimeouts{move: 2 * time.Second, response: 3 * time.Second, backlog: 5 * time.Second}

// peers calls the owners of partitions, of which this replica may be one.
type peers struct {
	meter    *Meter
	client   peer.Client
	timeouts peerTimeouts
	// requests keeps those that wait for an owner from taking all of the server's slots from the senders.
	requests *semaphore.Weighted
}

func newPeers(m *Meter) *peers {
	return &peers{meter: m, timeouts: defaultPeerTimeouts, requests: semaphore.NewWeighted(int64(m.plan.Slots / 2))}
}

func unavailable(format string, args ...any) error {
	return &peer.Error{Status: http.StatusServiceUnavailable, Detail: fmt.Sprintf(format, args...)}
}

// backlogPolicy says what a request does about records that were written before it, and are not yet decided.
type backlogPolicy int

const (
	ignoreBacklog backlogPolicy = iota
	// preferNoBacklog waits briefly, and then goes on.
	preferNoBacklog
	// requireNoBacklog waits, and fails if any such record is left.
	requireNoBacklog
)

// plan is what a request needs of the owners.
type plan struct {
	// partitions picks some of the given number of partitions. If it is nil, all are needed.
	partitions func(count int32) []int32
	backlog    backlogPolicy
	// isWrite is set if the request changes the state.
	isWrite bool
}

// reach calls work with the owners that a plan needs, once all of them have answered. A read's work may be
// called again after it has failed. A write's is not, since it may have had an effect.
func (p *peers) reach(ctx context.Context, needs plan, work func([]owner) error) error {
	if !p.requests.TryAcquire(1) {
		return unavailable("too many requests are waiting for the partitions' owners")
	}
	defer p.requests.Release(1)
	for attempt, start := 1, time.Now(); ; attempt++ {
		owners, err := p.findOwners(ctx, needs.partitions)
		if err == nil {
			err = p.awaitOwners(ctx, owners, needs.backlog)
		}
		if err == nil {
			err = work(owners)
			if err != nil && needs.isWrite {
				return unavailable("%v; the request may have been applied in part, so repeat it", err)
			}
		}
		if err == nil || ctx.Err() != nil || time.Since(start) >= p.timeouts.move {
			return err
		}
		backoff.Sleep(ctx, backoff.Delay(min(attempt, 3), nil))
	}
}

func (p *peers) awaitOwners(ctx context.Context, owners []owner, policy backlogPolicy) error {
	wait := map[backlogPolicy]time.Duration{preferNoBacklog: p.timeouts.backlog / 5, requireNoBacklog: p.timeouts.backlog}[policy]
	// All the calls share one deadline, however many partitions there are.
	until := time.Now().Add(wait)
	return forEach(ctx, owners, maxParallelCalls, func(ctx context.Context, to owner) error {
		ctx, cancel := context.WithTimeout(ctx, max(time.Until(until), 0)+p.timeouts.response)
		defer cancel()
		left, err := awaitOperation.call(ctx, p, to, awaitInput{Measure: policy != ignoreBacklog, Milliseconds: time.Until(until).Milliseconds()})
		if err == nil && left.Messages > 0 && policy == requireNoBacklog {
			return unavailable("partition %d is catching up: up to %d messages that were written before this request are not yet decided", to.partition, left.Messages)
		}
		return err
	})
}

// gather has each owner run an operation, and passes the results to merge, one at a time.
func gather[Input, Result any](
	ctx context.Context, p *peers, owners []owner, op operation[Input, Result], input func(partition int32) Input, merge func(partition int32, result Result),
) error {
	var merging sync.Mutex
	return forEach(ctx, owners, parallelism(op.resultBytes), func(ctx context.Context, to owner) error {
		result, err := op.call(ctx, p, to, input(to.partition))
		if err == nil {
			merging.Lock()
			defer merging.Unlock()
			merge(to.partition, result)
		}
		return err
	})
}

// parallelism returns how many calls of a size may be in progress at once.
func parallelism(bytes int) int { return min(max(parallelBytes/max(bytes, 1), 1), maxParallelCalls) }

// forEach returns the first error, which cancels the other calls.
func forEach(ctx context.Context, owners []owner, atOnce int, do func(context.Context, owner) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, to := range owners {
		group.Go(func() error { return do(ctx, to) })
	}
	return group.Wait()
}

// operation is something that the owner of a partition does with it. Its input and result are sent as
// JSON, so see package peer before you change them.
type operation[Input, Result any] struct {
	name   string
	openTo peer.Access
	// timeout, if set, is longer than [requestTimeout], and replaces it.
	timeout time.Duration
	// resultBytes is as in [peer.Operation].
	resultBytes int
	run         func(ctx context.Context, o *ownership, input Input) (Result, error)
}

// addressed is an operation's input, with the ownership that it is meant for.
type addressed[Input any] struct {
	Partition int32  `json:"partition"`
	Ownership string `json:"ownership"`
	Input     Input  `json:"input"`
}

// call runs the operation at a partition's owner. Its error names the partition.
func (op operation[Input, Result]) call(ctx context.Context, p *peers, to owner, input Input) (result Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, max(op.timeout, requestTimeout))
	defer cancel()
	call := addressed[Input]{to.partition, to.Ownership, input}
	if to.Replica == p.meter.self {
		result, err = op.runAt(ctx, p.meter, call)
	} else {
		result, err = peer.Call[addressed[Input], Result](ctx, &p.client, to.Replica, op.name, call)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("it does not respond in time")
	}
	if err != nil {
		return result, unavailable("partition %d is unavailable at its last known owner, %s: %v", to.partition, to.Address, err)
	}
	return result, nil
}

func (op operation[Input, Result]) runAt(ctx context.Context, m *Meter, call addressed[Input]) (result Result, err error) {
	o, err := m.ownershipOf(call.Partition, call.Ownership)
	if err == nil {
		result, err = op.run(ctx, o, call.Input)
	}
	if err != nil && ctx.Err() == nil {
		// The partition's own loop logs its failures.
		err = unavailable("%v", m.explain(err))
	}
	return result, err
}

// servedBy returns the operation as a replica offers it to the others.
func (op operation[Input, Result]) servedBy(m *Meter) peer.Operation {
	return peer.Operation{
		Name: op.name, OpenTo: op.openTo, ResultBytes: int64(op.resultBytes),
		Serve: peer.Serving(func(ctx context.Context, call addressed[Input]) (Result, error) { return op.runAt(ctx, m, call) }),
	}
}

// PeerOperations returns what the other replicas may ask of this one.
func (f *Front) PeerOperations() []peer.Operation {
	m := f.meter
	all := []peer.Operation{
		awaitOperation.servedBy(m), statsOperation.servedBy(m), errorsOperation.servedBy(m), replayOperation.servedBy(m), dismissOperation.servedBy(m),
		entriesOperation.servedBy(m), ledgerOperation.servedBy(m), explainOperation.servedBy(m),
	}
	for _, op := range recordsOperations {
		all = append(all, op.servedBy(m))
	}
	return all
}
