package engine

import (
	"time"

	"metering.dev/dedup/engine/store"
)

// Stats are a streaming meter's counts and sizes.
type Stats struct {
	// Summary counts all the records that the state has ever judged.
	Summary
	// Keys counts expired and forgotten keys too, until their space is reclaimed.
	Keys     int64         `json:"keys"`
	Receipts int64         `json:"receipts"`
	Outbox   OutboxStats   `json:"outbox"`
	Storage  StorageStats  `json:"storage"`
	Evicted  EvictionStats `json:"evicted"`
}

// EvictionStats count the error entries that were deleted before they expired, to make
// room for newer ones.
type EvictionStats struct {
	Duplicates int64 `json:"duplicates"`
	Invalid    int64 `json:"invalid"`
}

// OutboxStats describe the records that wait for delivery, and those that have left.
type OutboxStats struct {
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
	// Oldest is when the first waiting record was accepted.
	Oldest time.Time `json:"oldest,omitzero"`
	// Held counts a restored snapshot's records, which wait for [ResolveHeld].
	Held      int64 `json:"held"`
	Delivered int64 `json:"delivered"`
	Refused   int64 `json:"refused"`
	// Failures counts the attempts that have failed since the meter was opened.
	Failures int64 `json:"failures"`
}

// StorageStats describe the state file.
type StorageStats struct {
	Format int `json:"format"`
	// FreeBytes, ErrorBytes and ReceiptBytes are parts of FileBytes.
	FileBytes    int64 `json:"fileBytes"`
	FreeBytes    int64 `json:"freeBytes"`
	ErrorBytes   int64 `json:"errorBytes"`
	ReceiptBytes int64 `json:"receiptBytes"`
	// VolumeBytes is the volume's size and VolumeFreeBytes the room outside the file,
	// where the system tells.
	VolumeBytes     int64 `json:"volumeBytes"`
	VolumeFreeBytes int64 `json:"volumeFreeBytes"`
	// IndexBytes is the memory that grows with the keys.
	IndexBytes int64 `json:"indexBytes"`
	// Full is whether the last write failed for lack of room.
	Full bool `json:"full"`
}

// Stats returns a streaming meter's counts and sizes.
func (m *Meter) Stats() (stats Stats, err error) {
	err = m.store.View(func(tx *store.Tx) { stats = readStats(tx) })
	stats.Outbox.Failures = m.deliveryFailures.Load()
	stats.Storage.VolumeBytes, stats.Storage.VolumeFreeBytes = volumeSpace(m.dir)
	return stats, err
}

func readStats(tx *store.Tx) Stats {
	l, sizes, receipts, outbox := readLedger(tx), tx.Stats(), tx.Span(receiptLog), tx.Span(outboxLog)
	oldest, _ := tx.Read(outboxLog, outbox.Start)
	stats := Stats{
		Summary:  l.Summary,
		Evicted:  l.Evicted,
		Receipts: int64(receipts.Len()),
		Outbox: OutboxStats{
			Records: l.Outbox.Records, Bytes: outbox.Bytes, Oldest: oldest.At,
			Held: l.Outbox.Held, Delivered: l.Outbox.Delivered, Refused: l.Outbox.Refused,
		},
		Storage: StorageStats{
			Format: sizes.Format, FileBytes: sizes.FileBytes, FreeBytes: sizes.FreeBytes, ReceiptBytes: receipts.Bytes,
			IndexBytes: sizes.IndexBytes, Full: sizes.Full,
		},
	}
	stats.Keys = max(0, sizes.Entries-stats.Receipts)
	for _, log := range errorLogs {
		stats.Storage.ErrorBytes += tx.Span(log).Bytes
	}
	return stats
}
