package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"metering.dev/dedup/engine/internal/memory"
)

// What a request holds in memory is not known until it has been read, so it pays as
// it goes: the bytes of its body after decompression, recordCost for each record and
// columnCost for each column of a CSV header.
//
// The first unit comes with its slot, so small requests never wait for large ones.
// Further units come from a pool. If requests could only wait for each other's units
// they would deadlock, so one at a time may take the lane instead, in which it is free
// to run to the limits of a request.
const (
	recordCost = 512
	columnCost = 128
	// zstdWindow is the most that RFC 9659 lets a sender use. A decoder takes it at once,
	// however short the body is, and buffers besides.
	zstdWindow = 8 << 20
	zstdCost   = zstdWindow + 2<<20
	// longestWait is how long a request queues, in all, before it is told to come back.
	longestWait = 15 * time.Second
)

var errBusy = refuse(http.StatusServiceUnavailable, "the meter is busy with other requests")

// semaphore is full when all its places are taken.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	_, err := acquireEither(ctx, longestWait, s, nil)
	return err
}

func (s semaphore) release() { <-s }

// acquireEither takes a place in preferred or, if that is full, in whichever has one first.
func acquireEither(ctx context.Context, wait time.Duration, preferred, other semaphore) (semaphore, error) {
	select {
	case preferred <- struct{}{}:
		return preferred, nil
	default:
	}
	select {
	case preferred <- struct{}{}:
		return preferred, nil
	case other <- struct{}{}:
		return other, nil
	case <-time.After(wait):
		return nil, errBusy
	case <-ctx.Done():
		return nil, errBusy
	}
}

// budget bounds the memory of all requests together.
type budget struct {
	memory.Plan
	slots, pool, lane semaphore
}

func newBudget(plan memory.Plan) *budget {
	return &budget{Plan: plan, slots: make(semaphore, plan.Slots), pool: make(semaphore, plan.PoolUnits), lane: make(semaphore, 1)}
}

// mostUnits is how much of the pool one request may hold.
func (b *budget) mostUnits() int64 { return int64(b.PoolUnits) / 4 }

// account is one request's share of a budget.
type account struct {
	budget  *budget
	request *http.Request
	spent   int64
	units   int64
	inLane  bool
	waited  time.Duration
}

func (b *budget) open(r *http.Request) (*account, error) {
	a := &account{budget: b, request: r}
	// One that is known to need the lane waits for it with nothing else in hand.
	if a.inLane = r.ContentLength > b.mostUnits()*b.Unit; a.inLane {
		if err := b.lane.acquire(r.Context()); err != nil {
			return nil, err
		}
	}
	if err := b.slots.acquire(r.Context()); err != nil {
		if a.inLane {
			b.lane.release()
		}
		return nil, err
	}
	return a, nil
}

func (a *account) spend(n int) error {
	for a.spent += int64(n); !a.inLane && a.spent > (1+a.units)*a.budget.Unit; {
		pool := a.budget.pool
		if a.units == a.budget.mostUnits() {
			pool = nil
		}
		start := time.Now()
		from, err := acquireEither(a.request.Context(), longestWait-a.waited, pool, a.budget.lane)
		if a.waited += time.Since(start); err != nil {
			return err
		}
		if a.inLane = from == a.budget.lane; a.inLane {
			a.releaseUnits()
		} else {
			a.units++
		}
	}
	return nil
}

func (a *account) releaseUnits() {
	for ; a.units > 0; a.units-- {
		a.budget.pool.release()
	}
}

func (a *account) close() {
	if a.releaseUnits(); a.inLane {
		a.budget.lane.release()
	}
	a.budget.slots.release()
}

// paidReader charges an account for what is read.
type paidReader struct {
	io.Reader
	account *account
	// inHeader makes it charge for every byte that may start a column, since a header
	// takes its memory before its width is known.
	inHeader bool
}

func (r *paidReader) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	cost := n
	if r.inHeader {
		cost *= 3 // The first rows are held twice more while the header is sought.
		for _, separator := range []byte(",;\t|") {
			cost += columnCost * bytes.Count(b[:n], []byte{separator})
		}
	}
	if refusal := r.account.spend(cost); refusal != nil {
		return 0, refusal
	}
	return n, err
}
