package kafka

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// messageOverhead is about what a message takes beside its bytes, on its way through a transaction.
const messageOverhead = 512

// feed fetches for all of a replica's partitions, so that one budget bounds what they hold.
type feed struct {
	client *kgo.Client
	budget int64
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

	// inboxes belongs to the loop.
	inboxes map[source]*inbox
}

func newFeed(client *kgo.Client, budget int64) *feed {
	return &feed{client: client, budget: budget, stirred: newSignal(), interrupt: func() {}, inboxes: map[source]*inbox{}}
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
			f.inboxes[s] = in
		}
		f.client.AddConsumePartitions(offsets)
	})
	return in
}

func (f *feed) unsubscribe(sources []source) {
	f.change(func() {
		for _, s := range sources {
			delete(f.inboxes, s)
		}
		f.client.RemoveConsumePartitions(byTopic(sources))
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
