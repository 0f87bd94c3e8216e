package localstate

import (
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/store"
)

// Stats are a streaming meter's counts and sizes.
type Stats struct {
	// Summary counts all the records that the state has ever decided.
	decide.Summary
	// Keys counts expired and forgotten keys too, until their space is reclaimed, and one for each distinct conflict.
	Keys int64 `json:"keys"`
	// Receipts counts the idempotency records.
	Receipts int64         `json:"receipts"`
	Outbox   OutboxStats   `json:"outbox"`
	Storage  StorageStats  `json:"storage"`
	Evicted  EvictionStats `json:"evicted"`
	// DuplicateDelays says how long after their first arrivals the duplicates have come.
	DuplicateDelays decide.Delays `json:"duplicateDelays,omitzero"`
	// Restore is zero unless the state comes from a snapshot.
	Restore RestoreStats `json:"restore,omitzero"`
	// PreviousKeysExpire is set if previous rules' keys are looked up too. They have all expired by then.
	PreviousKeysExpire time.Time `json:"previousKeysExpire,omitzero"`
}

// EvictionStats count the error entries that were deleted before they expired, to make
// space for newer ones.
type EvictionStats struct {
	Duplicates int64 `json:"duplicates"`
	Invalid    int64 `json:"invalid"`
	Conflicts  int64 `json:"conflicts,omitzero"`
}

// OutboxStats account for every accepted record. Accepted plus PassedDuplicates is the sum of
// Records, Delivered, AlreadyDelivered, Refused, Unknown, Dismissed and WithoutOutput.
type OutboxStats struct {
	// Records counts those that wait for delivery.
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
	// Oldest is when the first waiting record was accepted or replayed.
	Oldest time.Time `json:"oldest,omitzero"`
	// Held counts a restored snapshot's records, which wait for [ResolveHeld].
	Held      int64 `json:"held"`
	Delivered int64 `json:"delivered"`
	// AlreadyDelivered counts the records of which the receiver said that it had them.
	AlreadyDelivered int64 `json:"alreadyDelivered"`
	// Refused and Unknown count the unresolved DELIVERY_REFUSED and DELIVERY_UNKNOWN entries.
	Refused int64 `json:"refused"`
	Unknown int64 `json:"unknown"`
	// Dismissed counts the records that an admin has dismissed, forgotten while they were
	// undelivered, or dropped after a restore.
	Dismissed int64 `json:"dismissed"`
	// Failures counts the attempts that have failed since the meter was opened.
	Failures int64 `json:"failures"`
	// Refusals counts all DELIVERY_REFUSED entries ever made.
	Refusals int64 `json:"refusals"`
	// Paused is set while records wait because the receiver seems to refuse everything.
	Paused bool `json:"paused"`
	// Failing is the oldest delivery at which an attempt has failed, if there is one.
	Failing FailingDelivery `json:"failing,omitzero"`
	// PassedDuplicates counts the duplicates that entered the outbox, and WithoutOutput the
	// records that were accepted while the meter had no output.
	PassedDuplicates int64 `json:"passedDuplicates,omitzero"`
	WithoutOutput    int64 `json:"withoutOutput,omitzero"`
}

// FailingDelivery is a delivery that is being retried.
type FailingDelivery struct {
	// Key is its idempotency key.
	Key     string `json:"key"`
	Records int    `json:"records"`
}

// StorageStats describe the state file.
type StorageStats struct {
	Format int `json:"format"`
	// FreeBytes, ErrorBytes and ReceiptBytes (the idempotency records) are parts of FileBytes.
	FileBytes    int64 `json:"fileBytes"`
	FreeBytes    int64 `json:"freeBytes"`
	ErrorBytes   int64 `json:"errorBytes"`
	ReceiptBytes int64 `json:"receiptBytes"`
	// VolumeBytes is the volume's size and VolumeFreeBytes its free space. Both are zero if
	// the operating system does not report them.
	VolumeBytes     int64 `json:"volumeBytes"`
	VolumeFreeBytes int64 `json:"volumeFreeBytes"`
	// IndexBytes is the memory that grows with the keys.
	IndexBytes int64 `json:"indexBytes"`
	// Full is whether the last write failed for lack of disk space.
	Full bool `json:"full"`
}

// Stats returns the state's counts and sizes.
func (f file) Stats() (stats Stats, err error) {
	err = f.store.View(func(tx *store.Tx) { stats = readStats(tx) })
	stats.Storage.VolumeBytes, stats.Storage.VolumeFreeBytes = volumeSpace(f.dir)
	stats.PreviousKeysExpire = f.label.previousKeysExpire()
	return stats, err
}

// conflictsUnder shows the stored count of conflicts only if the rule looks for them.
func conflictsUnder(rule decide.Rule, stored decide.OptionalCount) decide.OptionalCount {
	if len(rule.ConflictFields) == 0 {
		return decide.OptionalCount{}
	}
	return decide.OptionalCount{Count: stored.Count, IsSet: true}
}

func readStats(tx *store.Tx) Stats {
	outbox := beginOutbox(tx, time.Time{})
	c, sizes, idempotency := outbox.counters, tx.Stats(), tx.Span(idempotencyLog)
	stats := Stats{
		Summary:         c.Summary,
		Evicted:         c.Evicted,
		DuplicateDelays: c.Delays.decode(),
		Restore:         c.Restored,
		Receipts:        int64(idempotency.Len()),
		Outbox:          outbox.stats(),
		Storage: StorageStats{
			Format: sizes.Format, FileBytes: sizes.FileBytes, FreeBytes: sizes.FreeBytes, ReceiptBytes: idempotency.Bytes,
			IndexBytes: sizes.IndexBytes, Full: sizes.Full,
		},
	}
	stats.Keys = max(0, sizes.Entries-stats.Receipts)
	for _, log := range errorLogs {
		stats.Storage.ErrorBytes += tx.Span(log).Bytes
	}
	return stats
}

func (t *outboxTx) stats() OutboxStats {
	c, span := t.counters.Outbox, t.tx.Span(outboxLog)
	oldest, _ := t.tx.Read(outboxLog, span.Start)
	stats := OutboxStats{
		Records: c.Records, Bytes: span.Bytes, Oldest: oldest.At, Held: c.Held,
		Delivered: c.Delivered, AlreadyDelivered: c.AlreadyDelivered, Refused: c.Refused, Unknown: c.Unknown, Dismissed: c.Dismissed,
		Refusals: c.Refusals, Paused: t.progress.Paused() && c.Records > 0, PassedDuplicates: c.PassedDuplicates, WithoutOutput: c.WithoutOutput,
	}
	if c.Remote.End > 0 {
		stats.Bytes, stats.Oldest = c.Remote.Written-c.Remote.Trimmed, c.Remote.Oldest
	}
	for _, s := range t.progress.Spans {
		if s.Failed {
			stats.Failing = FailingDelivery{s.Plan.Key, s.Records}
			break
		}
	}
	return stats
}
