package kafka

import (
	"context"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/peer"
)

var statsOperation = operation[struct{}, engine.Stats]{
	name: "stats", openTo: peer.SendersAndReaders,
	run: func(_ context.Context, o *ownership, _ struct{}) (engine.Stats, error) {
		return o.attached.Load().Stats()
	},
}

// TotalStats returns the counts and sizes of the whole meter. Each partition's counts add up, so the totals
// do too. A backlog does not fail it, since that is when the counts are needed most.
func (f *Front) TotalStats(ctx context.Context) (total engine.Stats, _ error) {
	err := f.peers.reach(ctx, plan{backlog: preferNoBacklog}, func(owners []owner) error {
		all := make([]engine.Stats, len(owners))
		none := func(int32) struct{} { return struct{}{} }
		if err := gather(ctx, f.peers, owners, statsOperation, none, func(partition int32, stats engine.Stats) { all[partition] = stats }); err != nil {
			return err
		}
		total = sumOfStats(all)
		return nil
	})
	return total, err
}

func sumOfStats(all []engine.Stats) (sum engine.Stats) {
	// failing is the outbox that has waited longest, of those that have a failing delivery.
	var failing engine.OutboxStats
	for _, s := range all {
		sum.Merge(s.Summary)
		sum.DuplicateDelays.Merge(s.DuplicateDelays)
		sum.Keys += s.Keys
		sum.Receipts += s.Receipts
		sum.Evicted.Duplicates += s.Evicted.Duplicates
		sum.Evicted.Invalid += s.Evicted.Invalid
		sum.Evicted.Conflicts += s.Evicted.Conflicts
		addOutbox(&sum.Outbox, s.Outbox)
		addStorage(&sum.Storage, s.Storage)
		if s.Outbox.Failing.Key != "" && (failing.Failing.Key == "" || s.Outbox.Oldest.Before(failing.Oldest)) {
			failing = s.Outbox
		}
	}
	sum.Outbox.Failing = failing.Failing
	return sum
}

func addOutbox(sum *engine.OutboxStats, s engine.OutboxStats) {
	sum.Records += s.Records
	sum.Bytes += s.Bytes
	sum.Held += s.Held
	sum.Delivered += s.Delivered
	sum.AlreadyDelivered += s.AlreadyDelivered
	sum.Refused += s.Refused
	sum.Unknown += s.Unknown
	sum.Dismissed += s.Dismissed
	sum.Failures += s.Failures
	sum.Refusals += s.Refusals
	sum.PassedDuplicates += s.PassedDuplicates
	sum.WithoutOutput += s.WithoutOutput
	sum.Paused = sum.Paused || s.Paused
	if !s.Oldest.IsZero() && (sum.Oldest.IsZero() || s.Oldest.Before(sum.Oldest)) {
		sum.Oldest = s.Oldest
	}
}

func addStorage(sum *engine.StorageStats, s engine.StorageStats) {
	sum.Format = max(sum.Format, s.Format)
	sum.FileBytes += s.FileBytes
	sum.FreeBytes += s.FreeBytes
	sum.ErrorBytes += s.ErrorBytes
	sum.ReceiptBytes += s.ReceiptBytes
	sum.IndexBytes += s.IndexBytes
	sum.Full = sum.Full || s.Full
	// Partitions share volumes, so a sum would mean nothing. The fullest volume is the one to watch.
	if s.VolumeBytes > 0 && (sum.VolumeBytes == 0 || s.VolumeFreeBytes < sum.VolumeFreeBytes) {
		sum.VolumeBytes, sum.VolumeFreeBytes = s.VolumeBytes, s.VolumeFreeBytes
	}
}
