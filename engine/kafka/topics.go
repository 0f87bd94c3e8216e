package kafka

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"metering.dev/dedup/engine/record"
)

const (
	maxPartitions = 256
	// A topic must take a cut error entry, and need not take more than the largest record.
	leastMessageLimit = 16 << 10
	mostMessageLimit  = 2 * record.MaxSize
)

// topics is what a meter must know of its topics. When any of it changes, the meter starts over.
type topics struct {
	// inputs counts the input's partitions, and partitions those of the keys.
	inputs, partitions int32
	// IDs tell a topic from a later one of its name.
	input, changelog, repartition topicID
	// outputLimit and errorLimit are the sizes of those topics' largest messages.
	outputLimit, errorLimit int
	// leaders counts the brokers that may answer one fetch each.
	leaders int
}

type topicID = [16]byte

// inspect checks the user's topics, makes the internal ones fit, and checks that the
// group's history suits both.
func (m *Meter) inspect(ctx context.Context) (t topics, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c := &m.config
	input, err := m.userTopic(ctx, "inputTopic", c.InputTopic, toRead)
	if err != nil {
		return t, err
	}
	if t.outputLimit, err = m.messageLimit(ctx, "outputTopic", c.OutputTopic); err != nil {
		return t, err
	}
	if t.errorLimit, err = m.messageLimit(ctx, "errorTopic", c.ErrorTopic); err != nil {
		return t, err
	}
	t.input, t.inputs, t.leaders = input.id, input.partitions, input.brokers
	t.partitions = c.Partitions
	if c.PartitionedByKey {
		t.partitions = t.inputs
	}
	if t.partitions > maxPartitions {
		return t, misconfigured("the keys would have %d partitions, and %d is the most: remove spec.streaming.kafka.partitionedByKey", t.partitions, maxPartitions)
	}

	// A refusal for what the group has been must come before anything is created.
	offsets, err := m.groupOffsets(ctx)
	if err != nil {
		return t, err
	}
	if err := m.checkSettings(offsets, t); err != nil {
		return t, err
	}
	if t.changelog, err = m.internalTopic(ctx, m.changelogSpec(), t); err != nil {
		return t, err
	}
	if !c.PartitionedByKey {
		if t.repartition, err = m.internalTopic(ctx, m.repartitionSpec(t.outputLimit), t); err != nil {
			return t, err
		}
	}
	return t, m.checkTopics(offsets, t)
}

type description struct {
	id         topicID
	partitions int32
	// brokers counts the cluster's.
	brokers int
}

// A right is checked before it is needed, so that a start fails without waiting for traffic.
type right struct {
	name      string
	operation kmsg.ACLOperation
}

var toRead, toWrite = right{"Read", kmsg.ACLOperationRead}, right{"Write", kmsg.ACLOperationWrite}

// describe asks a broker, since kadm would answer from a cache. A missing topic has no partitions.
func (m *Meter) describe(ctx context.Context, topic string, needed ...right) (description, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.IncludeTopicAuthorizedOperations = []kmsg.MetadataRequestTopic{{Topic: &topic}}, len(needed) > 0
	response, err := request.RequestWith(ctx, m.admin)
	if err != nil || len(response.Topics) == 0 || response.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return description{}, err
	}
	found := response.Topics[0]
	err = onTopic(topic, m.rightsOn(topic), kerr.ErrorForCode(found.ErrorCode))
	if err == nil && found.TopicID == (topicID{}) {
		err = refused("the brokers give the topic %s no ID, so the meter could not tell if its changelog were deleted, and duplicates would pass: "+
			"use brokers with topic IDs, such as Kafka 2.8 or later with an inter.broker.protocol.version of 2.8 or later", topic)
	}
	for _, r := range needed {
		// A broker that does not say sets no bit but the sign.
		if granted := found.AuthorizedOperations; err == nil && granted > 0 && granted&(1<<r.operation) == 0 {
			err = onTopic(topic, r.name, kerr.TopicAuthorizationFailed)
		}
	}
	return description{found.TopicID, int32(len(found.Partitions)), len(response.Brokers)}, err //nolint:gosec // The protocol counts them in 32 bits.
}

// rightsOn lists all that the meter needs, for one who may not even see the topic.
func (m *Meter) rightsOn(topic string) string {
	switch topic {
	case m.config.InputTopic:
		return "Read"
	case m.config.OutputTopic, m.config.ErrorTopic:
		return "Write and DescribeConfigs"
	default:
		return "Create, Read, Write, Delete and DescribeConfigs"
	}
}

func (m *Meter) userTopic(ctx context.Context, field, topic string, needed ...right) (description, error) {
	found, err := m.describe(ctx, topic, needed...)
	if err == nil && found.partitions == 0 {
		err = misconfigured("the topic %s does not exist: create it, or correct spec.streaming.kafka.%s", topic, field)
	}
	return found, err
}

// messageLimit checks a topic that the meter writes for others.
func (m *Meter) messageLimit(ctx context.Context, field, topic string) (int, error) {
	if _, err := m.userTopic(ctx, field, topic, toWrite); err != nil {
		return 0, err
	}
	settings, err := m.settingsOf(ctx, topic)
	if err != nil {
		return 0, err
	}
	if strings.Contains(settings["cleanup.policy"], "compact") {
		return 0, misconfigured("the topic %s is compacted, so Kafka would drop records that share a message key: set its cleanup.policy to delete", topic)
	}
	limit, err := strconv.Atoi(settings["max.message.bytes"])
	if err != nil || limit < leastMessageLimit {
		return 0, misconfigured("the topic %s has max.message.bytes=%s: set it to %d or more", topic, settings["max.message.bytes"], leastMessageLimit)
	}
	return min(limit, mostMessageLimit), nil
}

func (m *Meter) settingsOf(ctx context.Context, topic string) (map[string]string, error) {
	answers, err := kadm.NewClient(m.admin).DescribeTopicConfigs(ctx, topic)
	var answer kadm.ResourceConfig
	if err == nil {
		answer, err = answers.On(topic, func(found *kadm.ResourceConfig) error { return found.Err })
	}
	settings := map[string]string{}
	for _, setting := range answer.Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	return settings, onTopic(topic, "DescribeConfigs", err)
}

// source is a partition of a topic.
type source struct {
	topic     string
	partition int32
}

func (s source) String() string { return fmt.Sprintf("partition %d of %s", s.partition, s.topic) }

func byTopic(sources []source) map[string][]int32 {
	partitions := map[string][]int32{}
	for _, s := range sources {
		partitions[s.topic] = append(partitions[s.topic], s.partition)
	}
	return partitions
}

// sourcesOf returns what the holder of a partition reads. An input partition always has the
// same holder, so that one transactional ID guards its offset.
func (m *Meter) sourcesOf(partition int32, t topics) (sources []source) {
	for input := partition; input < t.inputs; input += t.partitions {
		sources = append(sources, source{m.config.InputTopic, input})
	}
	if m.config.PartitionedByKey {
		return sources
	}
	return slices.Insert(sources, 0, source{m.config.repartitionTopic(), partition})
}
