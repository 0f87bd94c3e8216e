package manifest

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"metering.dev/dedup/api/v1alpha1"
)

const (
	kafkaPath      = "spec.streaming.kafka."
	maxTopicLength = 249
)

var (
	brokerSyntax = regexp.MustCompile(`^(?:[-._a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\]):([1-9][0-9]{0,4})$`)
	topicSyntax  = regexp.MustCompile(`^[-._a-zA-Z0-9]+$`)
	// CEL rules cannot see the namespace, so the internal topics of every default group are refused.
	defaultGroup = regexp.MustCompile(`^dedup[.][^.]+[.][^.]+$`)
)

// queuesRequests reports whether a meter takes records over HTTP and writes them to Kafka.
func queuesRequests(s *v1alpha1.Streaming) bool {
	return s.Kafka != nil && s.HTTP != nil && (s.HTTP.AcceptRecords == nil || *s.HTTP.AcceptRecords)
}

// checkRetries refuses the rules that would pass the records of a retried request. A Kafka
// meter keeps no idempotency records, so only the rule can drop them.
func (p *problems) checkRetries(spec v1alpha1.DeduplicatorSpec) {
	if !queuesRequests(spec.Streaming) {
		return
	}
	const twice, orElse = "would let a retried HTTP request be billed twice on Kafka: ", ", or write streaming.http.acceptRecords: false"
	if spec.Match != nil && spec.Match.OnMissingField == v1alpha1.OnMissingFieldAccept {
		p.add("spec.match.onMissingField", "Accept "+twice+"remove it"+orElse)
	}
	if spec.OnDuplicate == v1alpha1.OnDuplicatePass {
		p.add("spec.onDuplicate", "Pass "+twice+"remove it"+orElse)
	}
	if spec.Strategy == v1alpha1.StrategyFixedCalendarWindow && spec.ReferenceTime != v1alpha1.ReferenceEventTime {
		p.add("spec.strategy", "a calendar window by processing time "+twice+"use RollingDuration or EventTime"+orElse)
	}
	if spec.Streaming.Kafka.PartitionedByKey {
		p.add(kafkaPath+"partitionedByKey", twice+"remove it"+orElse)
	}
}

func (p *problems) checkKafkaConflicts(s *v1alpha1.Streaming) {
	if s.HTTP != nil && s.HTTP.ErrorRetention != "" {
		p.add("spec.streaming.http.errorRetention", "has no effect with kafka, where duplicate and invalid records go to errorTopic: remove it, and set that topic's retention.ms")
	}
	if s.Meter != nil && s.HTTP == nil {
		p.add("spec.streaming.meter", "needs http beside kafka, because the containers would have no HTTP API to call: write http: {}, or run them as a separate workload")
	}
	if s.Storage != nil && s.Storage.Backup != nil {
		p.add("spec.streaming.storage.backup", "cannot be combined with kafka, because the state is rebuilt from the changelog topic: remove it")
	}
	if s.Storage != nil && s.Storage.Restore != nil {
		p.add("spec.streaming.storage.restore", "cannot be combined with kafka, because the state is rebuilt from the changelog topic: remove it")
	}
}

func (p *problems) checkKafka(k *v1alpha1.Kafka) {
	p.checkBrokers(k.Brokers)
	p.limitLength(kafkaPath+"consumerGroup", k.ConsumerGroup, maxTopicLength-len(".repartition"))
	if k.ConsumerGroup != "" && !topicSyntax.MatchString(k.ConsumerGroup) {
		p.add(kafkaPath+"consumerGroup", "is also used as a prefix of topic names: write letters, digits, dots, hyphens and underscores")
	}
	choose(p, kafkaPath+"startFrom", k.StartFrom, v1alpha1.StartFromEarliest, v1alpha1.StartFromLatest)
	if k.InputTopic == "" && k.StartFrom != "" {
		p.add(kafkaPath+"startFrom", "has no effect without inputTopic: remove it")
	}
	if k.InputTopic == "" && k.SchemaRegistry != nil {
		p.add(kafkaPath+"schemaRegistry", "has no effect without inputTopic: remove it")
	}
	if k.ImportKeys && k.PartitionedByKey {
		p.add(kafkaPath+"importKeys", "cannot be combined with partitionedByKey, under which a key's partition is not known: remove one of them")
	}
	if topics := k.InternalTopics; topics != nil {
		const path = kafkaPath + "internalTopics."
		p.forbid(k.PartitionedByKey && topics.Partitions != nil, path+"partitions",
			"partitionedByKey, which uses the input topic's partitions", "partitionedByKey: false")
		p.checkRange(path+"partitions", topics.Partitions, 1, 256)
		p.checkRange(path+"replicationFactor", topics.ReplicationFactor, 1, math.MaxInt16)
	}
	if k.SessionTimeout != "" && p.duration(kafkaPath+"sessionTimeout", k.SessionTimeout) > 30*time.Minute {
		p.add(kafkaPath+"sessionTimeout", "is out of range: write a duration from 1s to 30m")
	}
	if k.TLS != nil {
		p.checkObjectName(kafkaPath+"tls.caSecretName", k.TLS.CASecretName)
		p.checkObjectName(kafkaPath+"tls.certSecretName", k.TLS.CertSecretName)
	}
	if k.SASL != nil {
		p.checkSASL(k.SASL)
		if k.SASL.Mechanism == v1alpha1.SASLAWSMSKIAM && k.TLS == nil {
			p.add(kafkaPath+"tls", "is required with AWS_MSK_IAM: write tls: {}")
		}
	}
	if k.SchemaRegistry != nil {
		p.checkSchemaRegistry(k.SchemaRegistry)
	}
}

func (p *problems) checkBrokers(brokers []v1alpha1.Broker) {
	if len(brokers) == 0 {
		p.add(kafkaPath+"brokers", `needs at least one broker: write brokers: ["kafka.example.com:9092"]`)
	}
	p.limitCount(kafkaPath+"brokers", len(brokers), 32)
	for i, broker := range brokers {
		path := fmt.Sprintf("%sbrokers[%d]", kafkaPath, i)
		p.limitLength(path, string(broker), 259)
		if !isBroker(string(broker)) {
			p.add(path, "write one host and its port, with no scheme, such as kafka.example.com:9092")
		}
	}
}

func isBroker(address string) bool {
	parts := brokerSyntax.FindStringSubmatch(address)
	if parts == nil {
		return false
	}
	_, err := strconv.ParseUint(parts[1], 10, 16)
	return err == nil
}

func (p *problems) checkTopics(s *v1alpha1.Streaming) {
	k, fieldOf := s.Kafka, map[v1alpha1.Topic]string{}
	check := func(field string, topic v1alpha1.Topic) {
		path, name := kafkaPath+field, string(topic)
		p.limitLength(path, name, maxTopicLength)
		switch {
		case name == "":
		case !topicSyntax.MatchString(name) || name == "." || name == "..":
			p.add(path, "write a topic name, using letters, digits, dots, hyphens and underscores")
		case isInternalTopic(s, name):
			p.add(path, "is one of the engine's internal topics: write another topic")
		case fieldOf[topic] != "":
			p.add(path, "is also the "+fieldOf[topic]+": write another topic")
		}
		fieldOf[topic] = field
	}
	check("inputTopic", k.InputTopic)
	check("outputTopic", k.OutputTopic)
	check("errorTopic", k.ErrorTopic)

	if k.InputTopic == "" && !queuesRequests(s) {
		p.add(kafkaPath+"inputTopic", "is required unless the meter accepts records over HTTP: write the name of a topic that exists, or http: {}")
	}
	if k.OutputTopic == "" && (s.HTTP == nil || s.HTTP.Output == nil) {
		p.add(kafkaPath+"outputTopic", "is required unless the meter delivers records over HTTP: write the name of a topic that exists, or http.output")
	}
	if k.ErrorTopic == "" {
		p.add(kafkaPath+"errorTopic", "is required: write the name of a topic that exists")
	}
}

func isInternalTopic(s *v1alpha1.Streaming, topic string) bool {
	suffixes := []string{".changelog", ".repartition"}
	if s.HTTP != nil {
		suffixes = append(suffixes, ".outbox", ".state")
	}
	return slices.ContainsFunc(suffixes, func(suffix string) bool {
		group, found := strings.CutSuffix(topic, suffix)
		return found && (defaultGroup.MatchString(group) || group != "" && group == s.Kafka.ConsumerGroup)
	})
}
