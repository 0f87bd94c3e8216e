package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// fewKeys is the size of the store with which a large one is compared.
const fewKeys = 10_000_000

// manyKeys measures the store alone as it fills, and then a meter that starts on it.
func (b *bench) manyKeys(ctx context.Context) (table, error) {
	title := fmt.Sprintf("The store with %s keys, in synced commits of %s", grouped(b.scaled(b.manyKeyCount)), grouped(perCommit))
	return measureAll(ctx, title, b.filling, b.starts, b.snapshot, b.fromCold)
}

// filling compares the last tenth of the large store with small stores that are filled right after it.
func (b *bench) filling(ctx context.Context) ([]row, error) {
	tenths, err := b.fillLarge(ctx)
	if err != nil {
		return nil, err
	}
	var rates, p99s sample
	few := b.scaled(fewKeys)
	for range b.rounds {
		small, err := b.newTestStore("small", few)
		if err != nil {
			return nil, err
		}
		reports, err := small.run(ctx, job{Phases: []phase{{UntilKeys: few / 2}, {UntilKeys: few / 2 * 3}}})
		if err := errors.Join(err, os.RemoveAll(small.dir)); err != nil {
			return nil, err
		}
		rates, p99s = append(rates, reports[1].Rate), append(p99s, reports[1].P99)
	}
	var allRates, allP99s, slowest sample
	for _, r := range tenths {
		allRates, allP99s, slowest = append(allRates, r.Rate), append(allP99s, r.P99), append(slowest, r.Slowest)
	}
	last, against := tenths[len(tenths)-1], grouped(few)+" keys"
	return []row{
		{"verdicts during the last tenth of the keys", perSecond, sample{last.Rate}, against, rates, ratioAtLeast(0.7)},
		{measure: "the same during each tenth", unit: perSecond, product: allRates},
		{"a commit's 99th percentile, in the worst tenth", milliseconds, sample{slices.Max(allP99s)}, against, p99s, atMost(0.05)},
		{measure: "the slowest commit", unit: milliseconds, product: sample{slices.Max(slowest)}},
		{measure: "the file a key", unit: plainBytes, product: sample{last.File}.per(last.Keys), target: atMost(24)},
		{measure: "the index a key", unit: plainBytes, product: sample{last.Index}.per(last.Keys)},
		{measure: "anonymous memory at its peak", unit: mebibytes, product: sample{last.PeakMemory}},
		{measure: "its growth for each key after the first tenth", unit: plainBytes, product: sample{last.PeakMemory - tenths[0].PeakMemory}.per(last.Keys - tenths[0].Keys), target: atMost(2.5)},
	}, nil
}

// fillLarge makes the large store anew, and reports on each tenth of its keys.
func (b *bench) fillLarge(ctx context.Context) (_ []report, err error) {
	keys := b.scaled(b.manyKeyCount)
	b.large, err = b.newTestStore("large", keys)
	if err != nil {
		return nil, err
	}
	var j job
	for tenth := range 10 {
		j.Phases = append(j.Phases, phase{UntilKeys: keys / 10 * (tenth + 1)})
	}
	return b.large.run(ctx, j)
}

// needLarge fills the large store unless an earlier part has.
func (b *bench) needLarge(ctx context.Context) (err error) {
	if b.large == nil {
		_, err = b.fillLarge(ctx)
	}
	return err
}

// starts times dedup serve on the large store, after a process was killed while it wrote to that.
func (b *bench) starts(ctx context.Context) (rows []row, err error) {
	goal := atMost(max(2, 10*float64(b.scaled(b.manyKeyCount))/1e9))
	for _, cache := range []struct {
		name    string
		prepare func(path string) error
	}{
		{"as it was left", func(string) error { return nil }},
		{"cold", evict},
	} {
		var starts sample
		for range b.rounds {
			if _, err := b.large.run(ctx, job{Phases: []phase{{}}}); err != nil {
				return nil, err
			}
			if err := cache.prepare(b.large.path()); err != nil {
				return nil, err
			}
			elapsed, err := b.timeStart(ctx)
			if err != nil {
				return nil, err
			}
			starts = append(starts, elapsed.Seconds())
		}
		rows = append(rows, row{measure: "ready after SIGKILL, page cache " + cache.name, unit: seconds, product: starts, target: goal})
	}
	return rows, nil
}

// timeStart starts dedup serve on the large store, and kills it once it is ready.
func (b *bench) timeStart(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	meter, err := b.startMeter(ctx, b.large.dir)
	if err != nil {
		return 0, err
	}
	defer meter.stop()
	err = askReady(ctx, meter)
	return time.Since(began), err
}

// snapshot times the download of the large store's snapshot.
func (b *bench) snapshot(ctx context.Context) ([]row, error) {
	meter, err := b.startMeter(ctx, b.large.dir)
	if err != nil {
		return nil, err
	}
	defer meter.stop()
	began := time.Now()
	size, err := downloadTo(ctx, io.Discard, meter, "/v1/snapshot")
	if err != nil {
		return nil, err
	}
	elapsed := time.Since(began)
	peak, err := meter.peakRSS()
	return []row{
		{measure: "a snapshot, over loopback", unit: seconds, product: sample{elapsed.Seconds()}},
		{measure: "its size a key", unit: plainBytes, product: sample{float64(size)}.per(b.large.keys)},
		{measure: "the meter's peak RSS by then", unit: mebibytes, product: sample{peak}},
	}, err
}

func (b *bench) fromCold(ctx context.Context) ([]row, error) { return b.fromColdWith(ctx, job{}) }

// fromColdWith measures the large store for a while, starting with none of it in the page cache.
func (b *bench) fromColdWith(ctx context.Context, j job) ([]row, error) {
	if err := evict(b.large.path()); err != nil {
		return nil, err
	}
	duration := max(time.Second, time.Duration(b.scale*float64(30*time.Second)))
	j.Phases = []phase{{For: duration}}
	reports, err := b.large.run(ctx, j)
	if err != nil {
		return nil, err
	}
	return []row{
		{measure: fmt.Sprintf("verdicts in the %v from a cold page cache", duration), unit: perSecond, product: sample{reports[0].Rate}},
		{measure: "a commit of those, 99th percentile", unit: milliseconds, product: sample{reports[0].P99}},
	}, nil
}
