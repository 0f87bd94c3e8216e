package main

import (
	"context"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"metering.dev/dedup/engine/internal/memory"
)

// planMemory divides up the container's memory limit. The error says why no limit was
// found; the plan is usable even then.
func planMemory() (memory.Plan, error) {
	limit, err := memlimit.FromCgroup()
	return memory.For(int64(limit)), err //nolint:gosec // The kernel keeps a limit within int64.
}

// limitHeap keeps the garbage collector from letting the heap grow to twice what is in use.
func limitHeap(bytes int64) {
	if bytes > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(bytes)
	}
}

func limitGrowth(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// limitBatchMemory limits the heap of a command that serves no requests, and returns the memory limit.
func limitBatchMemory() int64 {
	plan, _ := planMemory() // Running without a limit is normal here.
	limitHeap(plan.BatchHeap())
	limitGrowth(memory.BatchGrowthPercent)
	return plan.Limit
}

func logMemory(log *slog.Logger, plan memory.Plan, noLimit error) {
	limit := slog.Int64("limitBytes", plan.Limit)
	if noLimit != nil {
		limit = slog.String("noLimit", noLimit.Error())
	}
	log.Info("memory budget", limit, "heapBytes", debug.SetMemoryLimit(-1))
	if plan.Limit > 0 && plan.Limit < memory.Least {
		log.Warn("the memory limit is less than the engine needs: raise it to 128Mi or more", limit)
	}
}

// limitServerMemory limits the heap of a meter, until stop is called.
func limitServerMemory(ctx context.Context, plan memory.Plan, growth func(index int64) int, log *slog.Logger) (stop func()) {
	limitHeap(plan.ServerHeap(0))
	ctx, stop = context.WithCancel(ctx)
	go watchIndex(ctx, memory.Index, plan, growth, log)
	return stop
}

// watchIndex adjusts the heap limit to the size of the index of keys, until ctx ends. It must run before any
// state is opened: under a limit below the index's size, the garbage collector would never rest.
func watchIndex(ctx context.Context, gauge *memory.Gauge, plan memory.Plan, growth func(index int64) int, log *slog.Logger) {
	var warned time.Time
	for ctx.Err() == nil {
		index := gauge.Bytes()
		limitGrowth(growth(index))
		limitHeap(plan.ServerHeap(index))
		if plan.IsTight(index) && time.Since(warned) >= time.Hour {
			warned = time.Now()
			log.Warn("the index of keys is nearing the memory limit, so a large request may get the meter killed: raise spec.pod.resources.limits.memory",
				"indexBytes", index, "limitBytes", plan.Limit)
		}
		select {
		case <-gauge.Changed():
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
	}
}
