package main

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"time"

	"metering.dev/dedup/engine/store"
)

// jobVariable, which holds a job, turns this program into a worker.
const jobVariable = "DEDUP_BENCH_JOB"

const (
	perCommit    = 1000
	newPerCommit = perCommit / 10 * 9
)

// job tells a worker to continue the traffic in a store, and to report on each phase.
type job struct {
	Path string
	// Keys is how many the store must hold already.
	Keys   int
	Phases []phase
	Clock  eventClock
	// CgroupProcs, if set, is the cgroup.procs file of a cgroup with a limit of MemoryLimit bytes.
	CgroupProcs string
	MemoryLimit int64
}

// phase lasts until the store holds UntilKeys keys, and at least the duration For.
type phase struct {
	UntilKeys int
	For       time.Duration
}

// report is what a worker measured in a phase, in seconds and bytes.
type report struct {
	Keys                            int
	Rate, P99, Slowest, File, Index float64
	// PeakMemory is of anonymous memory, since the worker began.
	PeakMemory float64
}

type worker struct {
	job
	store *store.Store
	// position is the next record of the traffic.
	position int
	// peakMemory is in bytes.
	peakMemory atomic.Int64
}

// work does a job, and goes on committing until it is killed.
func work(encoded string) (err error) {
	var w worker
	if err := json.Unmarshal([]byte(encoded), &w.job); err != nil {
		return err
	}
	if err := w.open(); err != nil {
		return err
	}
	for _, s := range w.Phases {
		r, err := w.measure(s)
		if err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			return err
		}
	}
	// The time limit ends a worker whose parent has died.
	_, err = w.measure(phase{For: time.Minute})
	return cmp.Or(err, os.ErrDeadlineExceeded)
}

// open finds the place in the traffic at which the last worker was killed.
func (w *worker) open() (err error) {
	if w.CgroupProcs != "" {
		if err := os.WriteFile(w.CgroupProcs, []byte(strconv.Itoa(os.Getpid())), 0); err != nil {
			return err
		}
	}
	go watchMemory(&w.peakMemory)
	debug.SetGCPercent(10) // The index's size is unknown until it has been loaded.
	w.store, err = store.Open(w.Path, store.Options{})
	if err != nil {
		return err
	}
	stats, err := w.stats()
	keys := int(stats.Entries)
	if err == nil && (keys < w.Keys || keys%newPerCommit != 0) {
		return fmt.Errorf("the store holds %d keys, want whole commits and at least %d", keys, w.Keys)
	}
	w.position = keys / newPerCommit * perCommit
	return err
}

func (w *worker) stats() (stats store.Stats, err error) {
	err = w.store.View(func(tx *store.Tx) { stats = tx.Stats() })
	return stats, err
}

func (w *worker) measure(s phase) (report, error) {
	var latencies sample
	var limited time.Time
	began := time.Now()
	for len(latencies) == 0 || distinct(w.position) < s.UntilKeys || time.Since(began) < s.For {
		// The server follows the index's size at about the same rate.
		if time.Since(limited) > time.Second {
			stats, err := w.stats()
			if err != nil {
				return report{}, err
			}
			collectAsServerDoes(w.MemoryLimit, stats.IndexBytes)
			limited = time.Now()
		}
		now := time.Now()
		if err := w.commit(w.Clock.at(distinct(w.position))); err != nil {
			return report{}, err
		}
		latencies = append(latencies, time.Since(now).Seconds())
	}
	rate := float64(len(latencies)*perCommit) / time.Since(began).Seconds()
	stats, err := w.stats()
	return report{
		Keys: distinct(w.position), Rate: rate, P99: latencies.percentile(99), Slowest: latencies.percentile(100),
		File: float64(stats.FileBytes), Index: float64(stats.IndexBytes), PeakMemory: float64(w.peakMemory.Load()),
	}, err
}

// commit deduplicates the next records, and checks each verdict against the traffic.
func (w *worker) commit(now time.Time) error {
	var wrong error
	var keys [perCommit]store.Key
	var resent [perCommit]bool
	for i := range keys {
		event, again := eventAt(w.position + i)
		keys[i], resent[i] = keyOf(event), again
	}
	err := w.store.Update(func(tx *store.Tx) {
		for i, key := range tx.Prefetch(keys[:]) {
			_, seen := tx.Get(key, now)
			if seen != resent[i] {
				wrong = fmt.Errorf("record %d: resent is %t, but the store says %t", w.position+i, resent[i], seen)
			}
			if !seen {
				tx.Put(key, store.Entry{FirstSeen: now, Expires: now.Add(keyLifetime)})
			}
		}
	})
	w.position += perCommit
	return cmp.Or(err, wrong)
}

// keyOf stands in for a fingerprint, whose cost is not the store's.
func keyOf(event int) (key store.Key) {
	high, low := identity(event)
	binary.BigEndian.PutUint64(key[:], high)
	binary.BigEndian.PutUint64(key[8:], low)
	return key
}
