package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// worthCommitting is how many messages make a transaction's own cost small.
const worthCommitting = 1000

// parcel is messages that follow each other in a source.
type parcel struct {
	from     source
	messages []*kgo.Record
	poll     *poll
}

// inbox gathers a partition's messages while it is busy, so that they share its next transaction.
type inbox struct {
	feed    *feed
	sources []source
	arrived signal

	mu       sync.Mutex
	parcels  []parcel
	messages int
	// err, once set, ends the inbox: messages after it might follow a gap.
	err error
}

func (in *inbox) put(p parcel) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err != nil {
		in.feed.release(p.poll)
		return
	}
	in.parcels, in.messages = append(in.parcels, p), in.messages+len(p.messages)
	in.arrived.raise()
}

func (in *inbox) fail(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.release(in.parcels)
	in.parcels, in.messages, in.err = nil, 0, err
	in.arrived.raise()
}

// next waits for parcels, which the caller must release. A few wait for more until the
// linger has passed. After the longest wait, it returns none.
func (in *inbox) next(ctx context.Context, linger, longest time.Duration) ([]parcel, error) {
	lingered, idle := time.After(linger), time.After(longest)
	for ctx.Err() == nil {
		if parcels, err := in.take(lingered == nil || in.feed.isPressed()); len(parcels) > 0 || err != nil {
			return parcels, err
		}
		select {
		case <-in.arrived:
		case <-lingered:
			lingered = nil
		case <-idle:
			return nil, nil
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (in *inbox) take(howeverFew bool) (parcels []parcel, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if howeverFew || in.messages >= worthCommitting {
		parcels, in.parcels, in.messages = in.parcels, nil, 0
	}
	return parcels, in.err
}

func (in *inbox) release(parcels []parcel) {
	for _, p := range parcels {
		in.feed.release(p.poll)
	}
}

func (in *inbox) close() {
	in.fail(errors.New("the inbox is closed"))
	in.feed.unsubscribe(in.sources)
}
