package kafka

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// messageOverhead is about what a message takes beside its bytes, on its way through a transaction.
const messageOverhead = 512

// firstRestart is about how long the client takes to look up a new source's leader.
const firstRestart = 100 * time.Millisecond

// feed fetches for all of a replica's partitions, so that one budget bounds what they hold.
type feed struct {
	client *kgo.Client
	budget int64
	// fetchWait is how long a broker may hold one of the client's fetches.
	fetchWait time.Duration
	// held is the weight of the polls of which a message is still in use. A poll counts
	// whole, since its messages share their memory.
	held atomic.Int64
	// stirred tells the loop that there is room, or a change.
	stirred signal

	mu sync.Mutex
	// changes wait for the loop, which makes them between polls. A message that was fetched
	// for one inbox thus never reaches a later one, which would then skip those before it.
	changes   []func()
	interrupt context.CancelFunc

	// What follows belongs to the loop.
	inboxes map[source]*inbox
	// next is the offset after the last message that was polled from each source.
	next map[source]kgo.EpochOffset
	// unheard holds the sources that have yielded nothing since they were subscribed to.
	unheard map[source]bool
	restart *time.Timer
}

func newFeed(client *kgo.Client, budget int64, fetchWait time.Duration) *feed {
	return &feed{
		client: client, budget: budget, fetchWait: fetchWait, stirred: newSignal(), interrupt: func() {},
		inboxes: map[source]*inbox{}, next: map[source]kgo.EpochOffset{}, unheard: map[source]bool{},
	}
}

// subscribe returns an inbox that gets the sources' messages from those offsets on, until it is closed.
func (f *feed) subscribe(from map[source]int64) *inbox {
	in := &inbox{feed: f, arrived: newSignal()}
	offsets := map[string]map[int32]kgo.Offset{}
	for s, offset := range from {
		if offsets[s.topic] == nil {
			offsets[s.topic] = map[int32]kgo.Offset{}
		}
		offsets[s.topic][s.partition] = kgo.NewOffset().At(offset)
		in.sources = append(in.sources, s)
	}
	f.change(func() {
		for _, s := range in.sources {
			f.inboxes[s], f.next[s], f.unheard[s] = in, kgo.EpochOffset{Epoch: -1, Offset: from[s]}, true
		}
		f.client.AddConsumePartitions(offsets)
		f.restartUntilHeard(firstRestart)
	})
	return in
}

// restartUntilHeard keeps a new source from waiting until a fetch of idle ones has timed out. The client
// adds it in the background and does not say when, so the fetches are restarted at growing delays.
func (f *feed) restartUntilHeard(delay time.Duration) {
	if f.restart != nil {
		f.restart.Stop()
	}
	if delay > f.fetchWait/2 {
		return
	}
	f.restart = time.AfterFunc(delay, func() {
		f.change(func() {
			if len(f.unheard) > 0 {
				f.restartFetches()
				f.restartUntilHeard(2 * delay)
			}
		})
	})
}

// restartFetches drops what has been fetched and not polled, and fetches it again.
func (f *feed) restartFetches() {
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for s, next := range f.next {
		if offsets[s.topic] == nil {
			offsets[s.topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[s.topic][s.partition] = next
	}
	f.client.SetOffsets(offsets)
}

func (f *feed) unsubscribe(sources []source) {
	f.change(func() {
		for _, s := range sources {
			delete(f.inboxes, s)
			delete(f.next, s)
			delete(f.unheard, s)
		}
		f.client.RemoveConsumePartitions(byTopic(sources))
		// That may have dropped another source's error, after which the client would never fetch it again.
		f.restartFetches()
	})
}

func (f *feed) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changes = append(f.changes, do)
	f.interrupt()
	f.stirred.raise()
}

// run is the loop.
func (f *feed) run(ctx context.Context) {
	for ctx.Err() == nil {
		turn, interrupt := context.WithCancel(ctx)
		f.mu.Lock()
		changes := f.changes
		f.changes, f.interrupt = nil, interrupt
		f.mu.Unlock()
		for _, do := range changes {
			do()
		}
		if f.held.Load() < f.budget {
			f.dispatch(f.client.PollFetches(turn))
		} else {
			select {
			case <-f.stirred:
			case <-ctx.Done():
			}
		}
		interrupt()
	}
}

// poll is what one call to the client returned.
type poll struct {
	weight int64
	// users counts the parcels that are not yet released, and the loop.
	users atomic.Int64
}

func (f *feed) dispatch(fetches kgo.Fetches) {
	p := &poll{}
	fetches.EachRecord(func(message *kgo.Record) { p.weight += int64(sizeOf(message) + messageOverhead) })
	p.users.Add(1)
	f.held.Add(p.weight)
	defer f.release(p)
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		from := source{fetched.Topic, fetched.Partition}
		in := f.inboxes[from]
		if in != nil && len(fetched.Records) > 0 {
			last := fetched.Records[len(fetched.Records)-1]
			f.next[from] = kgo.EpochOffset{Epoch: last.LeaderEpoch, Offset: last.Offset + 1}
			delete(f.unheard, from)
			p.users.Add(1)
			in.put(parcel{from, fetched.Records, p})
		}
		if in != nil && fetched.Err != nil {
			in.fail(onTopic(fetched.Topic, "Read", fetched.Err))
		}
	})
	if f.isPressed() {
		for _, in := range f.inboxes {
			in.arrived.raise()
		}
	}
}

func (f *feed) release(p *poll) {
	if p.users.Add(-1) == 0 {
		f.held.Add(-p.weight)
		f.stirred.raise()
	}
}

// isPressed reports that no message should wait for others to join it.
func (f *feed) isPressed() bool { return f.held.Load() >= f.budget/2 }

// signal wakes one goroutine, at once or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
