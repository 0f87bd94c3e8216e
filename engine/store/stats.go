package store

// Stats are a store's sizes.
type Stats struct {
	// Format is the version of the file's format.
	Format int
	// Entries counts expired and hidden entries too, until they are reclaimed.
	Entries int64
	// IndexBytes is the memory that the runs' filters, fences and lists of pages take.
	IndexBytes int64
	// FreeBytes is how much of FileBytes is not in use.
	FileBytes, FreeBytes int64
	// Full is whether the last write failed with [ErrFull].
	Full bool
}

// Stats returns the store's sizes.
func (tx *Tx) Stats() Stats {
	s := tx.store
	stats := Stats{Format: formatVersion, Entries: int64(s.active.keys)}
	if f := s.file; f != nil {
		stats.FileBytes, stats.FreeBytes, stats.Full = f.size, f.free()+f.spent, f.full
	}
	if s.frozen != nil {
		stats.Entries += int64(s.frozen.keys)
	}
	for n := range s.root.all() {
		for _, r := range n.runs {
			stats.Entries += int64(r.Entries)
			stats.IndexBytes += r.indexBytes()
		}
	}
	return stats
}
