package store

import "metering.dev/dedup/engine/internal/memory"

// Stats are a store's sizes.
type Stats struct {
	// Format is the version of the file's format.
	Format int
	// Entries counts expired and overwritten entries too, until compaction deletes them.
	// While a scratch store flushes its first table, it counts those that are in both the table and a run twice.
	Entries int64
	// IndexBytes is the memory that the indexes and Bloom filters take.
	IndexBytes int64
	// FreeBytes is how much of FileBytes is not in use.
	FileBytes, FreeBytes int64
	// Full is whether the last write failed with [ErrFull].
	Full bool
}

// Stats returns the store's sizes.
func (tx *Tx) Stats() Stats {
	s := tx.store
	stats := Stats{Format: int(tx.format), Entries: int64(s.active.keys) + s.inRuns.entries, IndexBytes: s.inRuns.indexBytes}
	if f := s.file; f != nil {
		stats.FileBytes, stats.FreeBytes, stats.Full = f.size, f.free()+f.obsolete, f.full
	}
	if s.frozen != nil {
		stats.Entries += int64(s.frozen.keys)
	}
	return stats
}

// runTotals sum up a store's runs.
type runTotals struct{ entries, indexBytes int64 }

func (s *Store) addRun(r *run) {
	s.root.add(r)
	s.count(runTotals{int64(r.Entries), r.indexBytes()})
}

func (s *Store) removeRun(r *run) {
	s.root.remove(r)
	s.count(runTotals{-int64(r.Entries), -r.indexBytes()})
}

// dropRuns frees the index of a store that will not be used again.
func (s *Store) dropRuns() {
	s.root = node{}
	s.count(runTotals{-s.inRuns.entries, -s.inRuns.indexBytes})
}

func (s *Store) count(change runTotals) {
	s.inRuns = runTotals{s.inRuns.entries + change.entries, s.inRuns.indexBytes + change.indexBytes}
	memory.Index.Add(change.indexBytes)
}
