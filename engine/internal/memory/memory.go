// Package memory divides a process's memory limit among the parts of the engine. Its
// figures come from the crowds of hack/soak, in a memory cgroup.
package memory

import "math"

const (
	// Least is the smallest limit that the engine fits.
	Least = 128 << 20
	// Ample is the limit from which nothing is cut down.
	Ample = 512 << 20
)

// Plan is what each part may take.
type Plan struct {
	// Limit is in bytes, and is zero if there is none.
	Limit int64
	// BodyBytes and Records bound one request.
	BodyBytes int64
	Records   int
	// A small request has a body of at most SmallBodyBytes, and takes at most Unit bytes.
	// Slots is how many of them are processed at once. Others share PoolUnits units.
	Slots, PoolUnits     int
	Unit, SmallBodyBytes int64
	// TableEntries is how many new keys are kept in memory before they are sorted to disk.
	TableEntries int
	// FetchBytes is how much is asked of Kafka at once, as it is stored. MessageBytes is
	// how much fetched messages may take before fetching waits for their transactions.
	FetchBytes, MessageBytes int64
}

// For returns the plan for a limit in bytes, or for none if that is zero.
func For(limit int64) Plan {
	within := int64(Ample)
	if limit > 0 {
		within = min(max(limit, Least), Ample)
	}
	between := func(least, ample int64) int64 { return least + (ample-least)*(within-Least)/(Ample-Least) }
	return Plan{
		Limit: limit,
		// The least holds what dedup send puts together: 1 MiB, and then the largest record.
		BodyBytes:      between(10, 64) << 20,
		Records:        int(between(10, 100)) * 1000,
		Slots:          int(between(128, 384)),
		PoolUnits:      int(between(64, 256)),
		Unit:           between(32, 64) << 10,
		SmallBodyBytes: between(16, 64) << 10,
		TableEntries:   int(between(1<<15, 1<<18)),
		FetchBytes:     between(256, 4096) << 10,
		MessageBytes:   between(8, 64) << 20,
	}
}

// BufferBytes is for the bodies that may be small, while they arrive or queue.
func (p Plan) BufferBytes() int64 { return 512 * p.SmallBodyBytes }

// TableShare is the TableEntries of each of so many stores. Smaller tables would save
// little, and cost a sync for every few keys.
func (p Plan) TableShare(stores int) int { return max(p.TableEntries/stores, 1<<10) }

// LargestBatch is the most that one of Kafka's compressed batches may expand to.
func (p Plan) LargestBatch() int {
	if p.Limit == 0 {
		return math.MaxInt32
	}
	return int(min(p.Limit/4, math.MaxInt32))
}

// ServerHeap is the heap at which a server collects garbage: about what requests hold at
// their worst, which leaves room for the collector to fall behind and for the pages of the
// state file. It follows the index, lest a large meter do nothing but collect.
func (p Plan) ServerHeap(index int64) int64 {
	if p.Limit == 0 {
		return Ample/8*5 + index
	}
	return min(min(p.Limit, Ample)/8*5+index, p.Limit/8*7)
}

// GrowthPercent is how far the heap may grow between collections. The index is never
// garbage and costs nothing to scan, so it earns no room.
func GrowthPercent(index int64) int {
	const rest = 48 << 20
	return int(max(1, 100*rest/(rest+index)))
}

// KafkaGrowthPercent is more, since all that is fetched soon becomes garbage, and collecting
// it would take a fifth of the time. [Plan.ServerHeap] still bounds the heap.
func KafkaGrowthPercent(index int64) int { return 4 * GrowthPercent(index) }

// BatchGrowthPercent is less than Go's own, since most of a run's heap is tables that it keeps.
const BatchGrowthPercent = 40

// BatchHeap is the heap at which a run under a limit collects garbage.
func (p Plan) BatchHeap() int64 { return p.Limit / 4 * 3 }

// IsTight reports whether a server's index has used up the room that requests leave it.
func (p Plan) IsTight(index int64) bool {
	return p.Limit > 0 && index > max(p.Limit/8, p.Limit-Ample)
}
