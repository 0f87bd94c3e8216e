package main

import (
	"log"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// collectAsServerDoes gives the garbage collector the settings of dedup serve, under a memory
// limit or none. It repeats engine/internal/memory, which this package cannot import.
func collectAsServerDoes(limit, index int64) {
	const ample, rest = 512 << 20, 48 << 20
	heap := ample/8*5 + index
	if limit > 0 {
		heap = min(min(limit, ample)/8*5+index, limit/8*7)
	}
	debug.SetMemoryLimit(heap)
	debug.SetGCPercent(int(max(1, 100*rest/(rest+index))))
}

// watchMemory records the peak of the process's anonymous memory, which a container's limit must hold.
func watchMemory(peak *atomic.Int64) {
	for range time.Tick(20 * time.Millisecond) {
		now, err := procBytes("/proc/self/status", "RssAnon")
		if err != nil {
			log.Fatal(err)
		}
		peak.Store(max(peak.Load(), int64(now)))
	}
}
