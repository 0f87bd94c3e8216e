package kafka

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// mark goes with each committed offset, as its metadata. It tells a replica that has no
// state of its own what the group's keys are, and where.
type mark struct {
	Partitions int32 `json:"dedupPartitions"`
	ByKey      bool  `json:"byKey,omitzero"`
	Epoch      int   `json:"epoch"`
	// Rule is a hash, since Kafka keeps 4 KiB at most.
	Rule        string  `json:"rule"`
	Input       topicID `json:"input,omitzero"`
	Changelog   topicID `json:"changelog"`
	Repartition topicID `json:"repartition,omitzero"`
	// LiveUntil is when all the keys of the committing partition will have expired.
	LiveUntil time.Time `json:"liveUntil,omitzero"`
}

func (m *Meter) mark(t topics) mark {
	rule := sha256.Sum256([]byte(m.rule.Identity()))
	return mark{
		Partitions: t.partitions, ByKey: m.config.PartitionedByKey, Epoch: m.rule.Epoch, Rule: hex.EncodeToString(rule[:8]),
		Input: t.input, Changelog: t.changelog, Repartition: t.repartition,
	}
}

// markOf reports false for an offset that a person has set.
func markOf(offset kadm.OffsetResponse) (found mark, ok bool) {
	err := json.Unmarshal([]byte(offset.Metadata), &found)
	return found, err == nil && found.Partitions > 0
}

// groupOffsets returns all that the group has committed, on any topic.
func (m *Meter) groupOffsets(ctx context.Context) (offsets []kadm.OffsetResponse, err error) {
	fetched, err := kadm.NewClient(m.admin).FetchOffsets(ctx, m.config.Group)
	if err == nil {
		err = fetched.Error()
	}
	// Kafka gives a new group no offsets, and some of its stand-ins an error.
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("reading the group's offsets: %w", err)
	}
	fetched.Each(func(offset kadm.OffsetResponse) {
		if offset.At >= 0 {
			offsets = append(offsets, offset)
		}
	})
	return offsets, nil
}

// isOfDeletedInput reports an offset that was committed just as its topic was replaced. Kafka
// drops the others. If the changelog is another too, the meter has been copied to a new cluster.
func (m *Meter) isOfDeletedInput(offset kadm.OffsetResponse, t topics) bool {
	was, ok := markOf(offset)
	return ok && offset.Topic == m.config.InputTopic && was.Input != t.input && was.Changelog == t.changelog
}

const (
	startOver = "start again with no keys under a new spec.streaming.kafka.consumerGroup, which bills the input again " +
		"unless it has the old group's offsets, or startFrom: Latest once nothing waits"
	howToSetOffsets = "stop all replicas, wait for the sessionTimeout, and use kafka-consumer-groups --reset-offsets"
	rereading       = "what is read again is billed again only if a resent copy would be"
)

// checkSettings refuses settings under which the group's keys would not be found.
func (m *Meter) checkSettings(offsets []kadm.OffsetResponse, t topics) error {
	now := m.mark(t)
	for _, offset := range offsets {
		switch was, ok := markOf(offset); {
		case !ok:
		case was.ByKey != now.ByKey:
			return refused("the group %s has run with partitionedByKey: %t, so its keys would be looked for in the wrong partitions: undo the change, or %s",
				m.config.Group, was.ByKey, startOver)
		case was.Partitions != now.Partitions:
			return m.partitionsChanged("the state of the group "+m.config.Group, was.Partitions, t)
		case was.Epoch == now.Epoch && was.Rule != now.Rule:
			return refused("the rule has changed what a key is, to {%s}, so duplicates of all remembered records would pass: "+
				"undo the change, or accept that and write stateEpoch: %d", m.rule.Identity(), now.Epoch+1)
		}
	}
	return nil
}

func (m *Meter) partitionsChanged(what string, has int32, t topics) error {
	if m.config.PartitionedByKey {
		return refused("the partition count has changed: %s has %d partitions and the input %s has %d, so copies of a record would no longer meet: %s",
			what, has, m.config.InputTopic, t.inputs, startOver)
	}
	return refused("the partition count has changed: %s has %d partitions and the manifest asks for %d, so keys would be looked for in the wrong ones: "+
		"undo the change, or %s", what, has, t.partitions, startOver)
}

// checkTopics refuses internal topics that are not the ones which the group wrote to.
func (m *Meter) checkTopics(offsets []kadm.OffsetResponse, t topics) error {
	for _, offset := range offsets {
		switch was, ok := markOf(offset); {
		// An earlier input's marks are never renewed.
		case !ok || offset.Topic != m.config.InputTopic && offset.Topic != m.config.repartitionTopic():
		// An earlier version ran on brokers without topic IDs, which have been upgraded since.
		case was.Changelog == topicID{}:
		case was.Changelog != t.changelog && was.Epoch == m.rule.Epoch:
			return m.keysLost("has been deleted")
		case was.Repartition != t.repartition:
			return refused("the topic %s has been deleted, perhaps with records that were not yet judged: set the offsets of the group %s on %s "+
				"back to before them (%s); %s", m.config.repartitionTopic(), m.config.Group, m.config.InputTopic, howToSetOffsets, rereading)
		}
	}
	return nil
}
