//go:build kafka

package kafka

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/hack/internal/broker"
	"metering.dev/dedup/hack/internal/traffic"
)

// meter is one test's topics, settings and replicas. A replica takes the settings as they are at its start.
type meter struct {
	*testing.T
	traffic.Flow
	sender *traffic.Sender

	kafka v1alpha1.Kafka
	rule  string
	// command runs the program, and flags follow its usual ones.
	command, flags []string
	// running holds the replicas that have no business to end.
	running []*replica
}

// modes names the two ways in which copies meet, by partitionedByKey.
var modes = map[string]bool{"Repartitioned": false, "PartitionedByKey": true}

// newMeter makes the topics of a meter on the shared broker.
func newMeter(t *testing.T, flow traffic.Flow) *meter {
	t.Helper()
	must(t, startShared())
	return newMeterOn(t, shared, flow)
}

func newMeterOn(t *testing.T, b *broker.Broker, flow traffic.Flow) *meter {
	t.Helper()
	name := rand.Text()[:8]
	flow.Broker, flow.Seed = b, *seed
	flow.Input, flow.Output, flow.Errors, flow.Group = "usage-"+name, "billed-"+name, "rejected-"+name, "meter-"+name
	must(t, flow.CreateTopics(t.Context()))
	m := &meter{T: t, Flow: flow, rule: traffic.Rule, command: []string{*program}, kafka: v1alpha1.Kafka{
		InputTopic: v1alpha1.Topic(flow.Input), OutputTopic: v1alpha1.Topic(flow.Output), ErrorTopic: v1alpha1.Topic(flow.Errors),
		ConsumerGroup: flow.Group, PartitionedByKey: flow.ByKey, SessionTimeout: "6s",
	}}
	for _, address := range b.Seeds() {
		m.kafka.Brokers = append(m.kafka.Brokers, v1alpha1.Broker(address))
	}
	if !flow.ByKey {
		m.kafka.InternalTopics = &v1alpha1.InternalTopics{Partitions: new(flow.Partitions)}
	}
	m.rewind()
	return m
}

func (m *meter) must(err error) {
	m.Helper()
	must(m.T, err)
}

func (m *meter) manifest() string {
	kafka, err := json.Marshal(m.kafka)
	m.must(err)
	return fmt.Sprintf("apiVersion: dedup.metering.dev/v1alpha1\nkind: Deduplicator\nmetadata: {name: usage}\nspec:%s  streaming: {kafka: %s}\n", m.rule, kafka)
}

// shares is the number of parts into which the keys are divided.
func (m *meter) shares() int {
	if m.ByKey {
		return int(m.Partitions)
	}
	return int(*m.kafka.InternalTopics.Partitions)
}

func (m *meter) changelog() string { return m.Group + ".changelog" }

// rewind starts the traffic from its first record.
func (m *meter) rewind() {
	var err error
	m.sender, err = m.NewSender()
	m.must(err)
	m.Cleanup(m.sender.Close)
}

func (m *meter) send(n int) {
	m.Helper()
	m.must(m.sender.Send(m.Context(), n))
}

// eventually polls until the check passes. It fails at once if a replica ends unbidden.
func (m *meter) eventually(what string, check func() error) {
	m.Helper()
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		for _, r := range m.running {
			if r.hasEnded() {
				m.Fatalf("%s ended by itself (%v) before %s", r.name, r.cmd.ProcessState, what)
			}
		}
		err := check()
		if err == nil {
			return
		}
		if time.Since(start) > forever {
			m.Fatalf("waited in vain until %s: %v", what, err)
		}
	}
}

// sharedOut succeeds if the replicas are ready, and have divided all the partitions evenly.
func (m *meter) sharedOut(replicas ...*replica) error {
	var all []int
	for _, r := range replicas {
		own, err := r.partitions()
		if err := errors.Join(r.ready(), err); err != nil {
			return err
		}
		if all = append(all, own...); len(own) < m.shares()/len(replicas) {
			return fmt.Errorf("%s has only the partitions %v", r.name, own)
		}
	}
	if slices.Sort(all); len(all) != m.shares() || len(slices.Compact(slices.Clone(all))) != len(all) {
		return fmt.Errorf("the replicas have the partitions %v", all)
	}
	return nil
}

func (m *meter) awaitSharedOut() {
	m.Helper()
	m.eventually("the replicas share the partitions", func() error { return m.sharedOut(m.running...) })
}

func (m *meter) drain() {
	m.Helper()
	m.eventually("the input is drained", func() error { return m.Drained(m.Context()) })
}

// audit waits for the verdicts on all that was sent, and checks each.
func (m *meter) audit() traffic.Counts {
	m.Helper()
	m.drain()
	counts, err := m.Audit(m.Context())
	m.must(err)
	if counts.Messages != m.sender.Sent() || counts.Accepted == 0 || counts.Duplicates == 0 || counts.Invalid == 0 {
		m.Fatalf("%d messages of every kind were sent, but the audit found %+v", m.sender.Sent(), counts)
	}
	return counts
}

// works runs a replica through a little traffic, and stops it.
func (m *meter) works() *replica {
	m.Helper()
	r := m.start(m.TempDir())
	m.send(500)
	m.awaitSharedOut()
	m.audit()
	r.stop()
	return r
}

func (m *meter) read(topic string) []traffic.Message {
	m.Helper()
	messages, err := m.Read(m.Context(), topic)
	m.must(err)
	return messages
}
