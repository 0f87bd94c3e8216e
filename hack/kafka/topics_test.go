//go:build kafka

package kafka

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/hack/internal/traffic"
)

func TestAMissingTopicIsNamed(t *testing.T) {
	t.Parallel()
	m := newMeter(t, traffic.Flow{Partitions: 1})
	for _, topic := range []*v1alpha1.Topic{&m.kafka.InputTopic, &m.kafka.OutputTopic, &m.kafka.ErrorTopic} {
		right := *topic
		*topic += "-misspelt"
		m.start(t.TempDir()).refuses(2, string(*topic), "does not exist")
		*topic = right
	}
}

func TestAChangedPartitionCount(t *testing.T) {
	t.Parallel()
	t.Run("InTheManifestIsRefused", func(t *testing.T) {
		t.Parallel()
		m := newMeter(t, traffic.Flow{Partitions: 2})
		folder := m.works().folder
		m.kafka.InternalTopics.Partitions = new(int32(3))
		m.start(folder).refuses(2, "partitions")
	})
	t.Run("OfAnInputByKeyIsRefused", func(t *testing.T) {
		t.Parallel()
		m := newMeter(t, traffic.Flow{Partitions: 2, ByKey: true})
		r := m.start(t.TempDir())
		m.awaitSharedOut()
		m.growInput()
		r.refuses(2, m.Input, "partitions")
		m.start(r.folder).refuses(2, m.Input, "partitions")
	})
	t.Run("OfARepartitionedInputIsFollowed", func(t *testing.T) {
		t.Parallel()
		m := newMeter(t, traffic.Flow{Partitions: 2})
		m.start(t.TempDir())
		m.awaitSharedOut()
		m.growInput()
		m.rewind()
		m.send(1000)
		m.audit()
	})
}

func (m *meter) growInput() {
	m.Partitions++
	grown, err := m.Broker.Admin.UpdatePartitions(m.Context(), int(m.Partitions), m.Input)
	m.must(errors.Join(err, grown.Error()))
	m.must(m.Broker.AwaitTopic(m.Context(), m.Input, m.Partitions))
}

// configure changes a topic's setting, which is a number.
func (m *meter) configure(topic, name, value string) {
	m.Helper()
	altered, err := m.Broker.Admin.AlterTopicConfigs(m.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	m.must(err)
	m.must(altered[0].Err)
	m.eventually("the topic has its setting", func() error {
		return m.checkSetting(topic, name, func(n int64) bool { return strconv.FormatInt(n, 10) == value })
	})
}

func (m *meter) checkSetting(topic, name string, good func(int64) bool) error {
	described, err := m.Broker.Admin.DescribeTopicConfigs(m.Context(), topic)
	m.must(err)
	for _, setting := range described[0].Configs {
		if setting.Key == name {
			if n, err := strconv.ParseInt(setting.MaybeValue(), 10, 64); err != nil || !good(n) {
				return fmt.Errorf("%s is %s", name, setting.MaybeValue())
			}
			return nil
		}
	}
	return fmt.Errorf("%s has no %s", topic, name)
}
