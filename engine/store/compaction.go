package store

import (
	"errors"
	"slices"
	"sort"
	"time"

	bolt "go.etcd.io/bbolt"

	"metering.dev/dedup/engine/internal/testhook"
)

const (
	// compactionInterval is how often an idle store looks for expired runs, and how soon a
	// failed step is retried.
	compactionInterval = 10 * time.Second
	// maxDropped and maxTrimmed bound the transactions that drop runs and trim logs.
	maxDropped = 16
	maxTrimmed = 8 << 20
)

// compactInBackground flushes, merges and deletes expired data until the store is closed.
func (s *Store) compactInBackground() {
	ticker := time.NewTicker(compactionInterval)
	defer ticker.Stop()
	for s.Err() == nil {
		worked, err := s.step()
		wake := s.wake
		switch {
		case err != nil:
			s.log.Error("compaction of the state file failed", "error", err)
			wake = nil
		case worked:
			wake = alwaysReady
		}
		select {
		case <-s.stop:
			return
		case <-wake:
		case <-ticker.C:
		}
	}
}

func (s *Store) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// alwaysReady is a channel from which a receive never blocks.
var alwaysReady = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// step does the most urgent piece of compaction, in one bounded transaction, and reports
// whether there was any. Only that transaction blocks commits.
func (s *Store) step() (worked bool, err error) {
	s.compacting.Lock()
	defer s.compacting.Unlock()
	if err := s.Err(); err != nil {
		return false, err
	}
	defer s.endStep()
	horizon := s.beginStep()
	if freed, err := s.keepMinFree(); freed && !errors.Is(err, ErrFull) {
		return true, err
	}
	if freed, err := s.freeUnpinned(); freed && !errors.Is(err, ErrFull) {
		return true, err
	}
	if trimmed, err := s.trimLogs(horizon); trimmed || err != nil {
		return trimmed, err
	}
	expired, stale, fullest := s.findCandidates(horizon)
	mergeOldest := func() error { return s.merge(fullest.runs[:s.sizes.MergeAt], horizon) }
	for _, task := range []struct {
		due bool
		do  func() error
	}{
		{len(expired) > 0, func() error { return s.replace(expired, nil, nil) }},
		{len(fullest.runs) >= 2*s.sizes.MergeAt, mergeOldest}, // Look-ups would slow down without bound.
		{s.frozen != nil, func() error { return s.flush(horizon) }},
		{len(fullest.runs) >= s.sizes.MergeAt, mergeOldest},
		{stale != nil, func() error { return s.merge([]*run{stale}, horizon) }},
		{s.hasLongFreelist(), s.shortenFreelist},
	} {
		// If the disk is too full for one task, a later one may still free space.
		if task.due {
			err = task.do()
			if !errors.Is(err, ErrFull) {
				return true, err
			}
		}
	}
	return false, err
}

// beginStep freezes the active table if it is full or has expired, and returns the
// horizon: entries that expired up to that time may be deleted.
func (s *Store) beginStep() (horizon int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	horizon = s.horizon()
	// On a full disk a half-expired table is flushed too, or a few long-lived entries would keep the whole journal.
	stale := s.active.keepAll <= horizon || s.durable() && s.file.full && s.active.halfExpired(horizon)
	if written := len(s.active.items); s.frozen == nil && (written >= s.active.limit || written > 0 && stale) {
		s.frozen, s.active = s.active, s.nextTable
		s.frozen.journalEnd, s.frozen.age = s.head.Logs[journal].End, s.head.NextRun
	}
	return horizon
}

// endStep releases the step's buffers, so that requests can use the memory. A scratch store
// keeps them, since a batch run soon needs them again.
func (s *Store) endStep() {
	if s.durable() {
		s.sorter, s.nextTable = sorter{}, newTable(s.sizes.Table)
	}
}

// trimLogs deletes values that are past their retention, and reports whether there were any.
func (s *Store) trimLogs(horizon int64) (trimmed bool, err error) {
	// Round to whole minutes, or steady traffic would cause a commit for each expired value.
	horizon -= horizon % time.Minute.Microseconds()
	if len(s.retention) == 0 || horizon <= s.trimmedTo {
		return false, nil
	}
	err = s.Release(func(tx *Tx) {
		for log, retention := range s.retention {
			trimmed = tx.trimExpired(log, time.UnixMicro(horizon).Add(-retention), s.clock.now().Add(retention)) || trimmed
		}
	})
	if !trimmed && err == nil {
		s.trimmedTo = horizon
	}
	return trimmed, err
}

// trimExpired deletes values that were appended by the deadline. A value that a wrong clock dated
// after latestPlausible would block those behind it, so it is deleted when a later one expires.
func (tx *Tx) trimExpired(log Log, deadline, latestPlausible time.Time) (trimmed bool) {
	before := tx.Span(log)
	end := tx.Search(log, func(v Value) bool { return v.At.After(deadline) })
	for span := before; span.Start < end && before.Bytes-span.Bytes < maxTrimmed; span = tx.Span(log) {
		if first, ok := tx.Read(log, span.Start); !ok || first.At.After(deadline) && first.At.Before(latestPlausible) {
			break
		}
		trimmed = tx.TrimFirst(log)
	}
	return trimmed
}

// findCandidates finds runs that have expired, one that has half expired, and the node
// with the most runs.
func (s *Store) findCandidates(horizon int64) (expired []*run, stale *run, fullest *node) {
	fullest = &s.root
	for n := range s.root.all() {
		if len(n.runs) > len(fullest.runs) {
			fullest = n
		}
		for _, r := range n.runs {
			if r.KeepAll <= horizon && len(expired) < maxDropped {
				expired = append(expired, r)
			} else if r.KeepHalf <= horizon {
				stale = r
			}
		}
	}
	return expired, stale, fullest
}

// flush writes the frozen table to runs. A scratch store's first table takes several steps, oldest items
// first, so that it needs no more memory than another. Look-ups find all its items in it until the last.
func (s *Store) flush(horizon int64) error {
	t := s.frozen
	runsOf := func(items []item) []newRun {
		return s.split(nodeID{}, t.age, s.sorter.latest(items, nodeID{}, horizon))
	}
	rest := t.items[t.flushed:]
	if s.durable() || len(rest) < s.sizes.Table*3/2 {
		return s.replace(nil, runsOf(rest), t)
	}
	if err := s.replace(nil, runsOf(rest[:s.sizes.Table]), nil); err != nil {
		return err
	}
	t.flushed, t.age = t.flushed+s.sizes.Table, s.head.NextRun
	return nil
}

// merge replaces consecutive runs of one node with their live entries.
// If there are several, they are the node's oldest, so the result may move down
// to its children.
func (s *Store) merge(runs []*run, horizon int64) error {
	gathered := s.sorter.items[:0]
	err := s.file.view(func(tx *bolt.Tx) (err error) {
		blocks := s.file.blockReader(tx)
		for i := 0; i < len(runs) && err == nil; i++ {
			gathered, err = runs[i].appendItems(gathered, &blocks)
		}
		return err
	})
	if err != nil {
		return s.failed(err)
	}
	s.sorter.items = gathered
	newest := runs[len(runs)-1]
	var newRuns []newRun
	switch items := s.sorter.latest(gathered, newest.Node, horizon); {
	case len(runs) > 1 && len(items) > s.sizes.Run && newest.Node.Depth < maxDepth:
		newRuns = s.split(newest.Node, newest.Age, items)
	case len(items) > 0:
		newRuns = []newRun{buildRun(newest.Node, newest.Age, items, s.sizes.Block)}
	}
	return s.replace(slices.Clone(runs), newRuns, nil)
}

// split divides sorted items among the children of a node.
func (s *Store) split(parent nodeID, age uint64, items []item) []newRun {
	var newRuns []newRun
	for len(items) > 0 {
		branch := parent.branch(prefixOf(items[0].key))
		n := sort.Search(len(items), func(i int) bool { return parent.branch(prefixOf(items[i].key)) > branch })
		newRuns, items = append(newRuns, buildRun(parent.child(branch), age, items[:n], s.sizes.Block)), items[n:]
	}
	return newRuns
}

// writeKindOf lets a compaction use the reserve if it removes at least a quarter of the entries.
func writeKindOf(old []*run, newRuns []newRun, flushed *table) writeKind {
	var before, after int
	if flushed != nil {
		before = len(flushed.items)
	}
	for _, r := range old {
		before += int(r.Entries)
	}
	for _, d := range newRuns {
		after += int(d.run.Entries)
	}
	if 4*after <= 3*before {
		return freeingWrite
	}
	return normalWrite
}

// replace swaps old runs, or a flushed table, for new runs: on disk, then in memory.
func (s *Store) replace(old []*run, newRuns []newRun, flushed *table) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case flushed != nil:
		s.hooks.Notify(testhook.FlushBegins)
		defer s.hooks.Notify(testhook.CompactionEnds)
	case len(old) > 1:
		s.hooks.Notify(testhook.MergeBegins)
		defer s.hooks.Notify(testhook.CompactionEnds)
	}
	err := s.write(writeKindOf(old, newRuns, flushed), s.head.Reserve, func(tx *bolt.Tx, next *head) error {
		unpinned, err := s.pins.pinRuns(tx, old)
		if err != nil {
			return err
		}
		if err := s.file.discardRuns(tx, tx.Bucket(runsBucket), unpinned); err != nil {
			return err
		}
		next.Runs -= uint64(len(old))
		for _, d := range newRuns {
			if err := d.put(tx, next.NextRun); err != nil {
				return err
			}
			next.NextRun++
			next.Runs++
		}
		if flushed != nil {
			return journal.trim(tx, &next.Logs[journal], flushed.journalEnd, s.pins)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, r := range old {
		s.removeRun(r)
	}
	if flushed != nil {
		flushed.empty()
		s.frozen, s.nextTable = nil, flushed
		if flushed.limit > s.sizes.Table {
			s.nextTable = newTable(s.sizes.Table)
		}
	}
	err = s.file.view(func(tx *bolt.Tx) (err error) {
		blocks := s.file.blockReader(tx)
		for i := 0; i < len(newRuns) && err == nil; i++ {
			_, err = blocks.locate(newRuns[i].run)
		}
		return err
	})
	for _, d := range newRuns {
		s.addRun(d.run)
	}
	return s.failed(err)
}
