package kafka

import (
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// bufferedHook tells when the client has a fetch that waits to be polled.
type bufferedHook struct{ buffered signal }

func (h bufferedHook) OnFetchRecordBuffered(*kgo.Record) { h.buffered.raise() }

func TestAnErrorOutlastsTheRemovalOfAnotherSource(t *testing.T) {
	r := newRig(t, true, kfake.NumBrokers(1))
	// The hook hears only of messages, so a small one shares the fetch.
	r.send(&kgo.Record{Value: []byte("small"), Partition: 2})
	r.send(&kgo.Record{Value: make([]byte, 4<<20)})
	hook := bufferedHook{newSignal()}
	f := newFeed(r.connect(kgo.MaxDecompressBatchBytes(1<<20), kgo.FetchMaxPartitionBytes(1<<20), kgo.FetchMaxBytes(1<<20), kgo.WithHooks(hook)), 1<<20, 0)
	// With its budget used up, the feed does not poll.
	full := &poll{weight: f.budget}
	full.users.Add(1)
	f.held.Add(full.weight)
	go f.run(t.Context())
	stuck, other := f.subscribe(map[source]int64{{"in", 0}: 0, {"in", 2}: 0}), f.subscribe(map[source]int64{{"in", 1}: 0})
	<-hook.buffered
	other.close()
	f.change(func() { f.release(full) })

	ctx, cancel := context.WithTimeout(t.Context(), longest)
	defer cancel()
	var err error
	for err == nil {
		_, err = stuck.next(ctx, 0, longest)
	}
	if _, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); !ok {
		t.Errorf("got %v", err)
	}
}
