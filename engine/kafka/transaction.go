package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/backoff"
)

func (t *tenure) transactionalID() string { return fmt.Sprintf("%s.%d", t.config.Group, t.number) }

func (t *tenure) connectProducer() (*kgo.Client, error) {
	c := &t.config
	limits := map[string]int{
		c.OutputTopic: t.topics.outputLimit, c.ErrorTopic: t.topics.errorLimit, c.repartitionTopic(): t.topics.outputLimit + claimRoom,
	}
	// Later versions belong to another protocol of transactions, which not all brokers have.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.TxnOffsetCommit), 4)
	return t.connect(
		kgo.SeedBrokers(t.brokers...),
		kgo.TransactionalID(t.transactionalID()), kgo.TransactionTimeout(patience), kgo.MaxVersions(versions), kgo.RetryTimeoutFn(resendWithin),
		kgo.StopProducerOnDataLossDetected(), kgo.ConcurrentTransactionsBackoff(retryBusy),
		// The feed's budget bounds what is buffered.
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<30),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return int32(cmp.Or(limits[topic], changelogLimit)) }), //nolint:gosec // No limit is over a few MiB.
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(t.partitioner)),
	)
}

// resendWithin keeps the client from sending twice what names no transaction. The copy that was
// given up on could arrive during the next one, and commit half of that.
func resendWithin(request int16) time.Duration {
	if key := kmsg.Key(request); key == kmsg.EndTxn || key == kmsg.TxnOffsetCommit {
		return time.Nanosecond // Zero is no limit.
	}
	return patience
}

// partitioner places a keyed message as Kafka's own producer would. Those with no key stay
// together, and so in order, if they came from one partition of the input.
func (t *tenure) partitioner(topic string) func(*kgo.Record, int) int {
	isUsers := topic == t.config.OutputTopic || topic == t.config.ErrorTopic
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(message *kgo.Record, partitions int) int {
		if isUsers && message.Key != nil {
			return byKey.Partition(message, partitions)
		}
		return int(message.Partition) % partitions
	}
}

// transact judges the parcels and commits all that follows from that. It is not interrupted,
// since a transaction that is left open holds up the output's readers until it times out.
func (t *tenure) transact(ctx context.Context, parcels []parcel) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	offsets := t.progress.offsets()
	for _, p := range parcels {
		offsets[p.from] = p.messages[len(p.messages)-1].Offset + 1
	}
	if err := t.checkInputs(ctx); err != nil {
		return err
	}
	result, err := t.judge(ctx, parcels)
	if err != nil {
		return err
	}
	values, after := t.logChanges(result)
	if err := t.commit(ctx, slices.Concat(result.messages, values), values, offsets, after); err != nil {
		return err
	}
	t.progress.advance(offsets)
	t.counters.transactions.Inc()
	t.counters.verdicts.Add(result.verdicts)
	if len(values) == 0 {
		return nil
	}
	after.Offset = values[len(values)-1].Offset + 1
	t.checkpoint, t.readUpTo = after, after.Offset
	return t.shard.Apply(result.changes, after)
}

// checkInputs is asked after the messages were fetched, so that none is judged which was
// placed by a new number of partitions, or in a new topic of that name.
func (t *tenure) checkInputs(ctx context.Context) error {
	if !t.config.PartitionedByKey {
		return nil
	}
	input, err := t.userTopic(ctx, "inputTopic", t.config.InputTopic)
	if err == nil && (input.partitions != t.topics.inputs || input.id != t.topics.input) {
		t.end(errTopicsChanged)
		return errTopicsChanged
	}
	return err
}

// logChanges returns the changelog's messages, and the checkpoint after them. The client
// would not commit a transaction of offsets alone, so that gets a value of no changes.
func (t *tenure) logChanges(result outcome) (values []*kgo.Record, after engine.Checkpoint) {
	after = advance(t.checkpoint, t.rule.Epoch, nil)
	add := func(changes []engine.Change) {
		values = append(values, &kgo.Record{Topic: t.config.changelogTopic(), Partition: t.number, Value: encodeChanges(after, changes)})
		after = advance(after, t.rule.Epoch, changes)
	}
	for changes := range slices.Chunk(result.changes, changesPerValue) {
		add(changes)
	}
	if len(values) == 0 && len(result.messages) == 0 {
		add(nil)
	}
	return values, after
}

// commit may have succeeded even if it returns an error. Only the next tenure can tell.
func (t *tenure) commit(ctx context.Context, messages, values []*kgo.Record, offsets map[source]int64, after engine.Checkpoint) error {
	if err := t.producer.BeginTransaction(); err != nil {
		return err
	}
	// The offsets go under the epoch that the transaction began with. If the client renews it
	// midway, which aborts the messages so far, they are refused.
	id, epoch, err := t.producer.ProducerID(ctx)
	if err != nil {
		return err
	}
	if err := t.produce(ctx, messages); err != nil {
		return err
	}
	if err := t.checkNothingUnread(ctx, values); err != nil {
		return err
	}
	if err := t.commitOffsets(ctx, id, epoch, offsets, after); err != nil {
		return err
	}
	if err := t.producer.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("committing a transaction: %w", err)
	}
	return nil
}

// produce fails if any message does. The client would commit the others.
func (t *tenure) produce(ctx context.Context, messages []*kgo.Record) error {
	failure := make(chan error, 1)
	written := func(message *kgo.Record, err error) {
		if err != nil {
			select {
			case failure <- onTopic(message.Topic, "Write", err):
			default:
			}
		}
	}
	// The input's timestamps would let the output's retention delete a backlog unread.
	now := time.Now()
	for _, message := range messages {
		message.Timestamp, message.Context = now, nil
		t.producer.Produce(ctx, message, written)
	}
	err := t.producer.Flush(ctx)
	select {
	case err = <-failure:
	default:
	}
	return err
}

// commitOffsets adds the offsets to the transaction. They name no member of the group,
// since the transactional ID is what keeps a former holder from committing them.
func (t *tenure) commitOffsets(ctx context.Context, id int64, epoch int16, offsets map[source]int64, after engine.Checkpoint) error {
	mark := t.mark(t.topics)
	mark.LiveUntil = after.LiveUntil
	metadata, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	transactionalID := t.transactionalID()
	add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: transactionalID, ProducerID: id, ProducerEpoch: epoch, Group: t.config.Group}
	commit := &kmsg.TxnOffsetCommitRequest{TransactionalID: transactionalID, ProducerID: id, ProducerEpoch: epoch, Group: t.config.Group, Generation: -1}
	for topic, partitions := range byTopic(t.sources) {
		ofTopic := kmsg.TxnOffsetCommitRequestTopic{Topic: topic}
		for _, partition := range partitions {
			ofTopic.Partitions = append(ofTopic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: partition, Offset: offsets[source{topic, partition}], LeaderEpoch: -1, Metadata: new(string(metadata)),
			})
		}
		commit.Topics = append(commit.Topics, ofTopic)
	}

	err = whileBusy(ctx, func() error {
		response, err := add.RequestWith(ctx, t.producer)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		return err
	}
	return whileBusy(ctx, func() error {
		response, err := commit.RequestWith(ctx, t.producer)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				err = cmp.Or(err, onTopic(topic.Topic, "Read", kerr.ErrorForCode(partition.ErrorCode)))
			}
		}
		return err
	})
}

const retryBusy = 10 * time.Millisecond

// whileBusy asks again while a coordinator is still at the step before.
func whileBusy(ctx context.Context, ask func() error) error {
	for {
		err := ask()
		if isBusy := errors.Is(err, kerr.ConcurrentTransactions) || errors.Is(err, kerr.UnstableOffsetCommit); !isBusy || ctx.Err() != nil {
			return err
		}
		backoff.Sleep(ctx, retryBusy)
	}
}
