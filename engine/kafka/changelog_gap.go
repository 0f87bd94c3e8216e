package kafka

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	errUnreadValue = errors.New("the changelog has been written to since it was read")
	errLogShrank   = errors.New("the changelog is shorter than when it was read")
)

// checkNothingUnread fails unless the values, just written, directly follow what the state holds.
// The fence already rules out another writer. It is what every verdict rests on, so it is checked too.
func (t *tenure) checkNothingUnread(ctx context.Context, values []*kgo.Record) error {
	next := t.readUpTo
	for _, value := range values {
		if value.Offset < next {
			return errLogShrank
		}
		if err := t.checkGap(ctx, next, value.Offset); err != nil {
			return err
		}
		next = value.Offset + 1
	}
	return nil
}

// checkGap fails if the changelog has a value, committed or not, from one offset up to another.
// It reads them, since their number proves nothing: Kafka spends one offset at the end of a
// transaction, and Redpanda another at the start, which no fetch returns.
func (t *tenure) checkGap(ctx context.Context, from, to int64) error {
	for from < to {
		fetched, err := t.fetchBatch(ctx, from)
		if err != nil {
			return onTopic(t.config.changelogTopic(), "Read", err)
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadUncommitted()}
		batch, next := kgo.ProcessFetchPartition(options, fetched, kgo.DefaultDecompressor(), nil)
		if batch.Err != nil {
			return onTopic(t.config.changelogTopic(), "Read", batch.Err)
		}
		if len(batch.Records) > 0 && batch.Records[0].Offset < to {
			return errUnreadValue
		}
		from = next
	}
	return nil
}

// fetchBatch asks the changelog's leader, which the producer has just written to, for one batch.
func (t *tenure) fetchBatch(ctx context.Context, offset int64) (*kmsg.FetchResponseTopicPartition, error) {
	topic := t.config.changelogTopic()
	leader, _, err := t.producer.PartitionLeader(topic, t.number)
	if err != nil {
		return nil, err
	}
	// A broker returns the first batch even if it is over the limit.
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = t.number, offset, 1
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes, request.MaxWaitMillis = 1, int32(t.config.pace.fetchWait.Milliseconds()) //nolint:gosec // It is a few seconds.
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: t.topics.changelog, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, t.producer.Broker(int(leader)))
	if err != nil {
		return nil, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		// A broker that throttles a client answers so, and the client waits before its next request.
		return &kmsg.FetchResponseTopicPartition{}, cmp.Or(kerr.ErrorForCode(response.ErrorCode), ctx.Err())
	}
	return &response.Topics[0].Partitions[0], nil
}
