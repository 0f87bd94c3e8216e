package kafka

import (
	"cmp"
	"context"
	"errors"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/localstate"
	"metering.dev/dedup/engine/internal/peer"
	"metering.dev/dedup/engine/record"
)

var explainOperation = operation[recordsInput, engine.Explanation]{
	name: "explain", openTo: peer.Readers, resultBytes: 1 << 20,
	run: func(ctx context.Context, o *ownership, input recordsInput) (engine.Explanation, error) {
		records, err := input.records()
		if err != nil || len(records) != 1 {
			return engine.Explanation{}, cmp.Or(err, errors.New("an explanation is of one record"))
		}
		return o.attached.Load().Explain(ctx, records[0])
	},
}

// Explain says what the meter knows about the key of a record, once the records that came before the call have been decided.
func (f *Front) Explain(ctx context.Context, r record.Record) (sum engine.Explanation, _ error) {
	key, err := localstate.KeyOf(f.meter.rule, r)
	if err != nil {
		return sum, err
	}
	input := recordsInput{Records: []sentRecord{{r.Bytes, r.Metadata}}}
	if r.Header != nil {
		input.Header = r.Header.Encode()
	}
	needs := plan{backlog: requireNoBacklog}
	if !f.meter.config.PartitionedByKey {
		needs.partitions = func(count int32) []int32 { return []int32{partitionOf(key, count)} }
	}
	err = f.peers.reach(ctx, needs, func(owners []owner) error {
		sum = engine.Explanation{}
		return gather(ctx, f.peers, owners, explainOperation, func(int32) recordsInput { return input }, func(partition int32, part engine.Explanation) {
			for i := range part.Entries {
				part.Entries[i].ID = entryID(part.Entries[i].ID, partition)
			}
			localstate.AddExplanation(&sum, part)
		})
	})
	if err != nil {
		return engine.Explanation{}, err
	}
	sum.Notes = append(sum.Notes, "Duplicates and invalid records are not listed here. They are only on the Kafka topic "+f.meter.config.ErrorTopic+".")
	return sum, nil
}
