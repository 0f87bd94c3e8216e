package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"metering.dev/dedup/engine/internal/backoff"
	"metering.dev/dedup/engine/window"
)

// topicSpec describes a topic that the meter creates and keeps fit.
type topicSpec struct {
	name  string
	needs []need
	// preferred are set only on creation.
	preferred map[string]string
}

// need is a setting that must be as given, or if it is a number, no lower. -1 is the highest.
type need struct{ name, value, otherwise string }

func (n need) isMetBy(actual string) bool {
	least, err := strconv.ParseInt(n.value, 10, 64)
	if err != nil || least < 0 {
		return actual == n.value
	}
	has, err := strconv.ParseInt(actual, 10, 64)
	return err == nil && (has < 0 || has >= least)
}

// retentionMargin covers long days, and clocks that differ.
const retentionMargin = 24 * time.Hour

var calendarSpans = map[window.Unit]time.Duration{
	window.Hour: time.Hour, window.Day: 24 * time.Hour, window.Week: 7 * 24 * time.Hour, window.Month: 31 * 24 * time.Hour,
}

func (m *Meter) changelogSpec() topicSpec {
	lifetime := m.rule.Window.Duration
	if lifetime == 0 {
		lifetime = calendarSpans[m.rule.Window.Calendar.Unit]
	}
	const tooBriefly = "is kept too briefly for its keys"
	return topicSpec{
		name: m.config.changelogTopic(),
		needs: []need{
			{"cleanup.policy", "delete", "cannot be compacted"},
			{"retention.ms", strconv.FormatInt(lifetime.Milliseconds()+retentionMargin.Milliseconds(), 10), tooBriefly},
			{"retention.bytes", "-1", tooBriefly},
			{"max.message.bytes", strconv.Itoa(changelogLimit), "takes too small messages"},
		},
		// Kafka deletes whole segments, and a replica with no state reads all that are left.
		preferred: map[string]string{"message.timestamp.type": "LogAppendTime", "segment.ms": "21600000"},
	}
}

// repartitionSpec keeps messages for ever, since the meter deletes those that it has judged.
func (m *Meter) repartitionSpec(outputLimit int) topicSpec {
	const tooBriefly = "could drop records before they are judged"
	return topicSpec{
		name: m.config.repartitionTopic(),
		needs: []need{
			{"cleanup.policy", "delete", tooBriefly},
			{"retention.ms", "-1", tooBriefly},
			{"retention.bytes", "-1", tooBriefly},
			{"max.message.bytes", strconv.Itoa(outputLimit + claimRoom), "takes smaller messages than the output"},
		},
		preferred: map[string]string{"segment.bytes": strconv.Itoa(64 << 20)},
	}
}

func (m *Meter) internalTopic(ctx context.Context, spec topicSpec, t topics) (topicID, error) {
	found, err := m.describe(ctx, spec.name, toRead, toWrite)
	if err == nil && found.partitions == 0 {
		err = m.create(ctx, spec, t.partitions)
	}
	// The brokers hear of a new topic a moment after its creator.
	for err == nil && found.partitions == 0 {
		backoff.Sleep(ctx, 100*time.Millisecond)
		found, err = m.describe(ctx, spec.name, toRead, toWrite)
	}
	if err != nil {
		return topicID{}, err
	}
	if found.partitions != t.partitions {
		return topicID{}, m.partitionsChanged("the topic "+spec.name, found.partitions, t)
	}
	settings, err := m.settingsOf(ctx, spec.name)
	for _, n := range spec.needs {
		if err == nil && !n.isMetBy(settings[n.name]) {
			err = m.mend(ctx, spec.name, n, settings[n.name])
		}
	}
	return found.id, err
}

func (m *Meter) create(ctx context.Context, spec topicSpec, partitions int32) error {
	settings := map[string]*string{}
	for name, value := range spec.preferred {
		settings[name] = &value
	}
	for _, n := range spec.needs {
		settings[n.name] = &n.value
	}
	const brokersDefault = -1
	replicas := cmp.Or(m.config.ReplicationFactor, brokersDefault)
	answer, err := kadm.NewClient(m.admin).CreateTopic(ctx, partitions, replicas, settings, spec.name)
	switch {
	case err == nil:
		m.config.Log.Info("created a topic", "topic", spec.name, "partitions", partitions)
		return nil
	case errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case isRejection(answer.Err):
		return misconfigured("the brokers will not create the topic %s (%v %s): check spec.streaming.kafka.internalTopics, or create it yourself", spec.name, err, answer.ErrMessage)
	default:
		return onTopic(spec.name, "Create", err)
	}
}

func (m *Meter) mend(ctx context.Context, topic string, n need, actual string) error {
	fault := fmt.Sprintf("the topic %s %s, with %s=%s", topic, n.otherwise, n.name, actual)
	answers, err := kadm.NewClient(m.admin).AlterTopicConfigs(ctx, []kadm.AlterConfig{{Op: kadm.SetConfig, Name: n.name, Value: &n.value}}, topic)
	if err == nil {
		_, err = answers.On(topic, func(answer *kadm.AlterConfigsResponse) error { return answer.Err })
	}
	switch {
	case err == nil:
		m.config.Log.Warn(fault + ", and has been set to " + n.value)
		return nil
	case isRejection(err), errors.Is(err, kerr.TopicAuthorizationFailed):
		return misconfigured("%s, and the brokers do not let the meter change that: set it to %s, or allow AlterConfigs on the topic", fault, n.value)
	default:
		return onTopic(topic, "AlterConfigs", err)
	}
}

// isRejection reports an answer that would be the same again, and is not about rights.
func isRejection(err error) bool {
	code, ok := errors.AsType[*kerr.Error](err)
	return ok && !code.Retriable && code != kerr.TopicAuthorizationFailed && code != kerr.UnknownServerError
}
