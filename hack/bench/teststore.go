package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// testStore is a state file that workers fill with the traffic.
type testStore struct {
	dir   string
	clock eventClock
	// keys is how many it has been seen to commit.
	keys int
}

// eventClock gives each event its time. Times take more bytes the further apart they are, so the
// events are dated as a meter would get them over its window, and not as fast as they are stored.
type eventClock struct {
	Start    time.Time
	Interval time.Duration
}

const (
	keyLifetime = 30 * 24 * time.Hour
	// The clock stops after clockSpan, so that no key expires however many more are stored.
	clockSpan = keyLifetime - 24*time.Hour
)

// newTestStore returns an empty store for that many keys. The first of them expires in a day.
func (b *bench) newTestStore(name string, keys int) (*testStore, error) {
	s := &testStore{dir: b.path(name), clock: eventClock{time.Now().Add(-clockSpan), clockSpan / time.Duration(keys)}}
	return s, errors.Join(os.RemoveAll(s.dir), os.Mkdir(s.dir, 0o750))
}

func (c eventClock) at(event int) time.Time {
	return c.Start.Add(min(time.Duration(event)*c.Interval, clockSpan))
}

func (s *testStore) path() string { return filepath.Join(s.dir, "state.db") }

// run does a job in a child process, and kills that while it commits.
func (s *testStore) run(ctx context.Context, j job) (reports []report, err error) {
	j.Path, j.Keys, j.Clock = s.path(), s.keys, s.clock
	encoded, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	p, err := start(cmd, os.Kill)
	if err != nil {
		return nil, err
	}
	defer p.stop()
	for range j.Phases {
		r, err := awaitJSON[report](p, `"Rate"`)
		if err != nil {
			return nil, err
		}
		log.Printf("the store reached %s keys at %s, with %s of memory; commits took %s at the 99th percentile, and up to %s",
			grouped(r.Keys), perSecond.format(r.Rate), mebibytes.format(r.PeakMemory), milliseconds.format(r.P99), milliseconds.format(r.Slowest))
		reports, s.keys = append(reports, r), r.Keys
	}
	time.Sleep(100 * time.Millisecond) // The worker is then back at its commits.
	return reports, nil
}
