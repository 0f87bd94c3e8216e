package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// span is the offsets that a partition of a topic holds.
type span struct{ start, end int64 }

// takeOver readies a partition for judging. Once the fence stands, the last holder's
// transaction has ended one way or the other, and the changelog and the offsets stand still.
func (t *tenure) takeOver(ctx context.Context) (err error) {
	began, changelog := time.Now(), source{t.config.changelogTopic(), t.number}
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, _, err := t.producer.ProducerID(asking); err != nil {
		return fmt.Errorf("fencing the partition's last holder: %w", err)
	}
	if err := t.awaitStableOffsets(asking); err != nil {
		return err
	}
	ofGroup, err := t.groupOffsets(asking)
	if err != nil {
		return err
	}
	committed := t.ownOf(ofGroup)
	spans, err := t.spans(asking, append([]source{changelog}, t.sources...))
	if err != nil {
		return err
	}
	if t.checkpoint, err = t.shard.Checkpoint(); err != nil {
		return err
	}
	read, err := t.catchUp(ctx, spans[changelog], committed)
	if err != nil {
		return err
	}
	hasRun := t.checkpoint.Offset > 0 || spans[changelog].start > 0
	// A partition that reads no input can go on once a person has set the others' offsets.
	if hasRun && len(committed) == 0 && (t.number < t.topics.inputs || len(ofGroup) == 0) {
		return refused("the group %s has run before and has no offsets, which Kafka deletes with the input or after a week without commits: "+
			"set them on %s to shortly before the meter stopped (%s); %s", t.config.Group, t.config.InputTopic, howToSetOffsets, rereading)
	}
	skipped, err := t.resume(committed, spans, hasRun)
	if err != nil {
		return err
	}
	// This fixes a new group's start, and renews the marks.
	if err := t.transact(ctx, nil); err != nil {
		return err
	}
	t.proven.Store(true)
	for s, lost := range skipped {
		t.counters.skipped.Add(float64(lost.end - lost.start))
		t.log.Error("Kafka has deleted messages before they were read, so they are not billed: lengthen the topic's retention",
			"source", s.String(), "from", lost.start, "to", lost.end)
	}
	// A failure that only the waiting messages bring about is not over until they are judged.
	if waiting, _ := t.progress.lag(t.config.Now()); waiting == 0 || errors.Is(t.state.get(), errCatchingUp) {
		t.state.set(nil)
	}
	t.log.Info("caught up", "keysRead", read, "seconds", time.Since(began).Seconds())
	return nil
}

// ownOf returns the offsets that the partition's holders have committed, earlier inputs' too.
func (t *tenure) ownOf(offsets []kadm.OffsetResponse) map[source]kadm.OffsetResponse {
	own := map[source]kadm.OffsetResponse{}
	for _, offset := range offsets {
		if offset.Partition%t.topics.partitions == t.number {
			own[source{offset.Topic, offset.Partition}] = offset
		}
	}
	return own
}

// awaitStableOffsets waits while a transaction's offsets are pending. It asks only of the
// partition's own sources, since the others' are pending most of the time.
func (t *tenure) awaitStableOffsets(ctx context.Context) error {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = t.config.Group, true
	for topic, partitions := range byTopic(t.sources) {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: partitions})
	}
	return whileBusy(ctx, func() error {
		response, err := request.RequestWith(ctx, t.admin)
		if err != nil {
			return err
		}
		err = kerr.ErrorForCode(response.ErrorCode)
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				err = cmp.Or(err, onTopic(topic.Topic, "Read", kerr.ErrorForCode(partition.ErrorCode)))
			}
		}
		return err
	})
}

func (t *tenure) spans(ctx context.Context, sources []source) (map[source]span, error) {
	const earliest, latest = -2, -1
	starts, startErr := t.listOffsets(ctx, sources, earliest)
	ends, endErr := t.listOffsets(ctx, sources, latest)
	spans := map[source]span{}
	for _, s := range sources {
		spans[s] = span{starts[s], ends[s]}
	}
	return spans, cmp.Or(startErr, endErr)
}

// listOffsets asks of these partitions alone, so that another's broker may be down. kadm asks of all.
func (t *tenure) listOffsets(ctx context.Context, sources []source, timestamp int64) (map[source]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	for topic, partitions := range byTopic(sources) {
		asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, partition := range partitions {
			asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp, MaxNumOffsets: 1})
		}
		request.Topics = append(request.Topics, asked)
	}
	response, err := request.RequestWith(ctx, t.admin)
	if err != nil {
		return nil, err
	}
	offsets := map[source]int64{}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			offsets[source{topic.Topic, partition.Partition}] = partition.Offset
			err = cmp.Or(err, onTopic(topic.Topic, "Describe", kerr.ErrorForCode(partition.ErrorCode)))
		}
	}
	if err == nil && len(offsets) != len(sources) {
		err = errors.New("the brokers have left out a partition's offset")
	}
	return offsets, err
}

// resume decides where each source is read from, and returns what is gone unread.
func (t *tenure) resume(committed map[source]kadm.OffsetResponse, spans map[source]span, hasRun bool) (map[source]span, error) {
	offsets, skipped := map[source]int64{}, map[source]span{}
	for _, s := range t.sources {
		held := spans[s]
		switch stored, known := committed[s]; {
		case !known && !hasRun && t.config.StartAtLatest && s.topic == t.config.InputTopic:
			offsets[s] = held.end
		case !known, t.isOfDeletedInput(stored, t.topics):
			offsets[s] = held.start
		case stored.At < held.start:
			offsets[s], skipped[s] = held.start, span{stored.At, held.start}
		case stored.At > held.end:
			return nil, misconfigured("the group %s is past the end of %v, so the brokers have lost messages: set its offset (%s)", t.config.Group, s, howToSetOffsets)
		default:
			offsets[s] = stored.At
		}
	}
	t.progress.advance(offsets)
	for _, s := range t.sources {
		t.progress.sawEnd(s, spans[s].end, t.config.Now())
	}
	return skipped, nil
}
