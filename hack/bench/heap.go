package main

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// serverHeap is the limit that dedup serve gives its garbage collector, under a memory
// limit or none. It repeats ServerHeap of engine/internal/memory, which is out of reach.
func serverHeap(limit, index int64) int64 {
	const ample = 512 << 20
	if limit == 0 {
		return ample/8*5 + index
	}
	return min(min(limit, ample)/8*5+index, limit/8*7)
}

// watchHeap keeps the most bytes seen in the heap's spans, garbage included.
func watchHeap(peak *atomic.Uint64) {
	classes := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/unused:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		metrics.Read(classes)
		peak.Store(max(peak.Load(), classes[0].Value.Uint64()+classes[1].Value.Uint64()))
	}
}

func liveHeap() uint64 {
	runtime.GC()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return live[0].Value.Uint64()
}
