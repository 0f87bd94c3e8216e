package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	xsync "golang.org/x/sync/semaphore"

	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/record"
)

// What a request holds in memory is not known until it has been read, so it pays as
// it goes: the bytes of its body after decompression, recordCost for each record and
// columnCost for each column of a CSV header. A small request comes to one unit at most.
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

var (
	errBusy     = refuse(http.StatusServiceUnavailable, "the meter is busy with other requests")
	errNotSmall = errors.New("the request does not fit in a slot")
)

// budget bounds the memory of all requests together.
//
// A body that may be small is first received into a buffer, and only then takes a slot. A
// request in a slot waits neither for its client nor for more memory, so slots are soon
// free again. Any other request, and one that outgrows its slot, is read in the pool.
//
// Requests cannot deadlock, since none waits for a buffer once it has a slot or has
// joined the pool, and the [pool] always lets one of its own finish.
type budget struct {
	memory.Plan
	// buffers counts bytes.
	buffers, slots *xsync.Weighted
	pool           *pool
}

func newBudget(plan memory.Plan) *budget {
	return &budget{
		Plan:    plan,
		buffers: xsync.NewWeighted(plan.BufferBytes()), slots: xsync.NewWeighted(int64(plan.Slots)), pool: newPool(int64(plan.PoolUnits)),
	}
}

// account is what one request holds of a budget.
type account struct {
	budget  *budget
	request *http.Request

	buffered int64
	inSlot   bool
	share    *share

	spent  int64
	waited time.Duration
	// refusal is why the request may spend no more. A parser may report it as another error.
	refusal error
}

func (b *budget) open(r *http.Request) *account { return &account{budget: b, request: r} }

// wait gives acquire what is left of the request's time in queues.
func (a *account) wait(acquire func(context.Context) error) error {
	start := time.Now()
	ctx, cancel := context.WithTimeout(a.request.Context(), longestWait-a.waited)
	defer cancel()
	err := acquire(ctx)
	a.waited += time.Since(start)
	if err != nil {
		return errBusy
	}
	return nil
}

func (a *account) acquire(from *xsync.Weighted, n int64) error {
	if from.TryAcquire(n) {
		return nil
	}
	return a.wait(func(ctx context.Context) error { return from.Acquire(ctx, n) })
}

func (a *account) takeBuffer(size int64) error {
	err := a.acquire(a.budget.buffers, size)
	if err == nil {
		a.buffered = size
	}
	return err
}

func (a *account) takeSlot() error {
	err := a.acquire(a.budget.slots, 1)
	a.inSlot = err == nil
	return err
}

// joinPool starts the account afresh, and waits for its first unit. A request that is known
// to need the exclusive slot waits for that instead, so that it holds no units meanwhile.
func (a *account) joinPool() error {
	a.releaseSlot()
	a.share, a.spent, a.refusal = a.budget.pool.join(), 0, nil
	first := a.budget.Unit
	if a.request.ContentLength > a.budget.pool.most*a.budget.Unit {
		first = a.request.ContentLength
	}
	defer a.releaseBuffer()
	return a.cover(first)
}

func (a *account) spend(n int) error {
	a.spent += int64(n)
	if a.refusal == nil {
		a.refusal = a.cover(a.spent)
	}
	return a.refusal
}

// cover returns once the request holds so many bytes.
func (a *account) cover(size int64) error {
	units := (size + a.budget.Unit - 1) / a.budget.Unit
	switch {
	case a.inSlot && units > 1:
		return errNotSmall
	case a.inSlot || a.share.exclusive || units <= a.share.units:
		return nil
	default:
		return a.wait(func(ctx context.Context) error { return a.budget.pool.grow(ctx, a.share, units) })
	}
}

func (a *account) releaseBuffer() {
	a.budget.buffers.Release(a.buffered)
	a.buffered = 0
}

func (a *account) releaseSlot() {
	if a.inSlot {
		a.budget.slots.Release(1)
		a.inSlot = false
	}
}

// beginAnswer frees a small request's memory for others, since its client may never read.
// Writing blocks only once the kernel has buffered about as much for the connection.
func (a *account) beginAnswer() {
	a.releaseSlot()
	a.releaseBuffer()
}

func (a *account) close() {
	a.releaseSlot()
	a.releaseBuffer()
	if a.share != nil {
		a.budget.pool.leave(a.share)
	}
}

// paidReader charges an account for what is read.
type paidReader struct {
	io.Reader
	account *account
	// inHeader makes it charge for the columns of the widest row, since a CSV header takes
	// its memory before it is known which row that is.
	inHeader bool
	// separators counts those of the current row, of any kind.
	separators, paidColumns int
	inQuotes                bool
}

func (r *paidReader) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	cost := n
	if r.inHeader {
		cost *= 3 // The first rows are held twice more while the header is sought.
		cost += r.addColumns(r.widestRow(b[:n]))
	}
	if refusal := r.account.spend(cost); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// widestRow estimates the most columns of any row that ends or goes on in text.
func (r *paidReader) widestRow(text []byte) (columns int) {
	for _, c := range text {
		switch c {
		case ',', ';', '\t', '|':
			r.separators++
			columns = max(columns, r.separators+1)
		case '"':
			r.inQuotes = !r.inQuotes
		case '\n', '\r':
			if !r.inQuotes {
				r.separators = 0
			}
		}
	}
	return columns
}

// addColumns returns what so many columns cost beyond those that are paid for.
func (r *paidReader) addColumns(columns int) int {
	more := max(0, columns-r.paidColumns)
	r.paidColumns += more
	return more * columnCost
}

// endHeader charges for any columns that the estimate missed, as stray quotes can make it do.
func (r *paidReader) endHeader(header *record.Header) error {
	r.inHeader = false
	if header == nil {
		return nil
	}
	return r.account.spend(r.addColumns(len(header.Keys())))
}
