package store

import (
	"errors"
	"time"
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
