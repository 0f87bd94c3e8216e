package main

import (
	"context"
	"errors"
	"fmt"

	"metering.dev/dedup/hack/internal/cgroup"
)

// confined measures the large store under a memory limit, which the page cache counts against.
func (b *bench) confined(ctx context.Context) (table, error) {
	if err := b.needLarge(ctx); err != nil {
		return table{}, err
	}
	size, err := folderSize(b.large.dir)
	if err != nil {
		return table{}, err
	}
	group, err := cgroup.New(b.memoryLimit())
	if err != nil {
		return table{}, err
	}
	title := fmt.Sprintf("The store with a file of %s, under a memory limit of %s", mebibytes.format(size), mebibytes.format(float64(b.memoryLimit())))
	rows, err := b.fromColdWith(ctx, job{CgroupProcs: group.Procs(), MemoryLimit: int64(b.memoryLimit())})
	return table{title, rows}, errors.Join(err, group.Remove())
}

// memoryLimit is the formula of docs/how-to/size-a-meter.md.
func (b *bench) memoryLimit() int { return 512<<20 + 3*b.scaled(b.manyKeyCount) }

func (b *bench) tryCgroup(context.Context) error {
	group, err := cgroup.New(b.memoryLimit())
	if err != nil {
		return err
	}
	return group.Remove()
}
