package batch

import (
	"context"
	"errors"
	"io"
	"iter"
	"runtime"
	"slices"

	"metering.dev/dedup/engine/record"
)

const (
	// mostAhead bounds the chunks under way. With more, the steps that go in order would set the pace all the same.
	mostAhead = 8
	// largeRecord is the size from which no later chunk is read beside a record, since reading
	// one can take ten times its size.
	largeRecord = 64 << 10
)

// A pipeline cuts the inputs into chunks on one goroutine, and prepares each on another. That
// keeps all cores busy, and lets a run be interrupted while a pipe is silent.
type pipeline struct {
	meter  Judge
	chunks chan chunk
	// rooms holds the memory that no chunk is using.
	rooms chan room
}

// A filler sends chunks like c on their way. To each, add appends one record at a time
// until [io.EOF], and then finish may add what is known by then.
type filler func(c chunk, add func(*chunk) error, finish func(*chunk)) error

// readAhead yields the chunks in order. Each is valid until the next.
func (r *run) readAhead(ctx context.Context, inputs []input) iter.Seq2[chunk, error] {
	return func(yield func(chunk, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		ahead := min(runtime.GOMAXPROCS(0)+3, mostAhead)
		p := pipeline{r.meter, make(chan chunk, ahead), make(chan room, ahead)}
		for range ahead {
			p.rooms <- room{}
		}
		var failure error
		go func() {
			defer close(p.chunks)
			failure = r.readAll(ctx, inputs, p.filler(ctx))
		}()
		for {
			select {
			case c, more := <-p.chunks:
				if !more && failure != nil {
					yield(chunk{}, failure)
				}
				if !more || !yield(c, nil) {
					return
				}
				p.rooms <- c.room
			case <-ctx.Done():
				yield(chunk{}, context.Cause(ctx))
				return
			}
		}
	}
}

func (p pipeline) filler(ctx context.Context) filler {
	return func(c chunk, add func(*chunk) error, finish func(*chunk)) (err error) {
		for !c.isLast {
			if c.room, err = p.takeRoom(ctx); err != nil {
				return err
			}
			if err := c.fill(add); err != nil {
				return err
			}
			finish(&c)
			isLarge := slices.ContainsFunc(c.records, func(r record.Record) bool { return len(r.Bytes) >= largeRecord })
			if !c.isBlank {
				c.judge = p.meter.Prepare(ctx, c.records)
			}
			p.chunks <- c // It has a place for each room.
			if isLarge {
				if err := p.drain(ctx); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func (c *chunk) fill(add func(*chunk) error) error {
	for size := 0; len(c.records) < chunkRecords && size < chunkBytes; size += len(c.records[len(c.records)-1].Bytes) {
		err := add(c)
		if c.isLast = errors.Is(err, io.EOF); c.isLast {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p pipeline) takeRoom(ctx context.Context) (room, error) {
	select {
	case r := <-p.rooms:
		return r.emptied(), nil
	case <-ctx.Done():
		return room{}, context.Cause(ctx)
	}
}

// drain waits until no chunk is under way, and lets go of their records.
func (p pipeline) drain(ctx context.Context) (err error) {
	rooms := make([]room, cap(p.rooms))
	for i := range rooms {
		if rooms[i], err = p.takeRoom(ctx); err != nil {
			return err
		}
	}
	for _, r := range rooms {
		p.rooms <- r
	}
	return nil
}
