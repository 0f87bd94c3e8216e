package store

import (
	"slices"
	"sort"
	"sync"

	bolt "go.etcd.io/bbolt"

	"metering.dev/dedup/engine/internal/testhook"
)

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

// oversizedMerge lets a process do one merge at a time that is far above the usual size. Keys that arrive in
// order, as those of an import do, cause such merges, and in all of a Kafka replica's stores at once.
var oversizedMerge sync.Mutex

// merge replaces consecutive runs of one node with their live entries.
// If there are several, they are the node's oldest, so the result may move down
// to its children.
func (s *Store) merge(runs []*run, horizon int64) error {
	entries := 0
	for _, r := range runs {
		entries += int(r.Entries)
	}
	if entries > 2*s.sizes.MergeAt*s.sizes.Run {
		oversizedMerge.Lock()
		defer oversizedMerge.Unlock()
	}
	gathered := slices.Grow(s.sorter.items[:0], entries)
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
