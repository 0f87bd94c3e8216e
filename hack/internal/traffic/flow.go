// Package traffic sends usage records to a meter through Kafka, and audits what comes out.
// It reads with kcat, which shares no code with the engine's client.
package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"metering.dev/dedup/hack/internal/broker"
)

// Rule is the part of a manifest's spec that the audit assumes.
const Rule = `
  match: {type: SpecificFields, fields: [id]}
  rolling: {duration: 1d}
`

// Flow is one meter's topics and group. Input is empty if all its records come over HTTP.
type Flow struct {
	Broker                       *broker.Broker
	Input, Output, Errors, Group string
	// Partitions is the input's count.
	Partitions int32
	// ByKey keeps the copies of a record on one partition, for a meter with partitionedByKey.
	ByKey bool
	// RepartitionSuffix, if set, follows the group in the repartition topic's name, for a consumer that is not a meter.
	RepartitionSuffix string
	Seed              uint64
	// Padding is how many bytes to add to each valid record.
	Padding int
	// Billing, if set, is when the traffic starts. Its records are then made for [BillingRule].
	Billing time.Time
	// GroupsInOneDay, if set, gives those records so many subjects and one day, in place of 200 subjects and 20 days.
	GroupsInOneDay int
}

// CreateTopics creates the three topics that a user must create.
func (f Flow) CreateTopics(ctx context.Context) error {
	return errors.Join(
		f.Broker.CreateTopic(ctx, f.Input, f.Partitions, nil),
		f.Broker.CreateTopic(ctx, f.Output, 3, nil),
		f.Broker.CreateTopic(ctx, f.Errors, 2, nil),
	)
}

// Ends returns the end offsets of the topics that the meter consumes.
func (f Flow) Ends(ctx context.Context) (kadm.ListedOffsets, error) {
	var topics []string
	if f.Input != "" {
		topics = append(topics, f.Input)
	}
	if !f.ByKey {
		topics = append(topics, f.Group+cmp.Or(f.RepartitionSuffix, ".repartition"))
	}
	ends, err := f.Broker.Admin.ListEndOffsets(ctx, topics...)
	return ends, errors.Join(err, ends.Error())
}

// Behind returns how many offsets the meter has still to commit to reach the ends.
func (f Flow) Behind(ctx context.Context, ends kadm.ListedOffsets) (offsets int64, err error) {
	committed, err := f.Broker.Admin.FetchOffsets(ctx, f.Group)
	ends.Each(func(end kadm.ListedOffset) {
		at, _ := committed.Lookup(end.Topic, end.Partition)
		offsets += max(0, end.Offset-max(0, at.At))
	})
	return offsets, errors.Join(err, committed.Error())
}

// Backlog returns how many offsets the meter has still to commit.
func (f Flow) Backlog(ctx context.Context) (int64, error) {
	ends, err := f.Ends(ctx)
	if err != nil {
		return 0, err
	}
	return f.Behind(ctx, ends)
}

// Drained succeeds if the meter has deduplicated all of its input, and its results can be read.
func (f Flow) Drained(ctx context.Context) error {
	// The first check may miss what the last input messages added to the repartition topic.
	for range 2 {
		backlog, err := f.Backlog(ctx)
		if err != nil {
			return err
		}
		if backlog > 0 {
			return fmt.Errorf("the group is %d offsets behind", backlog)
		}
	}
	ends, endsErr := f.Broker.Admin.ListEndOffsets(ctx, f.Output, f.Errors)
	stable, stableErr := f.Broker.Admin.ListCommittedOffsets(ctx, f.Output, f.Errors)
	err := errors.Join(endsErr, stableErr, ends.Error(), stable.Error())
	ends.Each(func(end kadm.ListedOffset) {
		if at, _ := stable.Lookup(end.Topic, end.Partition); at.Offset < end.Offset {
			err = fmt.Errorf("a transaction is open on %s", end.Topic)
		}
	})
	return err
}
