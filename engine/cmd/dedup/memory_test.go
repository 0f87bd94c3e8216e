package main

import (
	"bytes"
	"context"
	"log/slog"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"metering.dev/dedup/engine/internal/memory"
)

func heapLimit() int64 { return debug.SetMemoryLimit(-1) }

func TestTheHeapFollowsTheIndexUpToTheLimit(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	defer debug.SetMemoryLimit(heapLimit())
	synctest.Test(t, func(t *testing.T) {
		index := memory.NewGauge()
		var log bytes.Buffer
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go watchIndex(ctx, index, memory.For(128<<20), memory.GrowthPercent, slog.New(slog.NewTextHandler(&log, nil)))
		for _, step := range []struct {
			index, heap int64
			passes      time.Duration
			warnings    int
		}{{0, 80, 0, 0}, {16, 96, 0, 0}, {17, 97, 0, 1}, {5, 85, 0, 1}, {100, 112, time.Minute, 1}, {100, 112, time.Hour, 2}} {
			index.Add(step.index<<20 - index.Bytes())
			<-time.After(step.passes)
			synctest.Wait()
			if warnings := strings.Count(log.String(), "raise spec.pod.resources.limits.memory"); warnings != step.warnings || heapLimit() != step.heap<<20 {
				t.Errorf("%+v: got %d warnings and a heap of %d", step, warnings, heapLimit())
			}
		}
	})
}

func TestGOMEMLIMITWins(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "1GiB")
	before := heapLimit()
	defer debug.SetMemoryLimit(before)
	limitHeap(77 << 20)
	if heapLimit() != before {
		t.Errorf("the heap is limited to %d", heapLimit())
	}
}
