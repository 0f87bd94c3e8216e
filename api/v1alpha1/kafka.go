package v1alpha1

// Kafka makes a meter read its records from a topic, and write them to others.
//
// +kubebuilder:validation:XValidation:rule="self.outputTopic != self.inputTopic",fieldPath=".outputTopic",message="is also the inputTopic: write another topic"
// +kubebuilder:validation:XValidation:rule="self.errorTopic != self.inputTopic && self.errorTopic != self.outputTopic",fieldPath=".errorTopic",message="is also the inputTopic or the outputTopic: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.consumerGroup) || (self.inputTopic != self.consumerGroup + '.changelog' && self.inputTopic != self.consumerGroup + '.repartition')",fieldPath=".inputTopic",message="is one of the engine's internal topics: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.consumerGroup) || (self.outputTopic != self.consumerGroup + '.changelog' && self.outputTopic != self.consumerGroup + '.repartition')",fieldPath=".outputTopic",message="is one of the engine's internal topics: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.consumerGroup) || (self.errorTopic != self.consumerGroup + '.changelog' && self.errorTopic != self.consumerGroup + '.repartition')",fieldPath=".errorTopic",message="is one of the engine's internal topics: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.partitionedByKey) || !self.partitionedByKey || !has(self.internalTopics) || !has(self.internalTopics.partitions)",fieldPath=".internalTopics.partitions",message="has no effect under partitionedByKey, which follows the input's partitions: remove it, or write partitionedByKey: false"
// +kubebuilder:validation:XValidation:rule="!has(self.sessionTimeout) || !self.sessionTimeout.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') || (!self.sessionTimeout.matches('[1-9]0*d') && duration('0s' + self.sessionTimeout.substring(self.sessionTimeout.indexOf('d') + 1)) <= duration('30m'))",fieldPath=".sessionTimeout",message="is out of range: write a duration from 1s to 30m"
// +kubebuilder:validation:XValidation:rule="(has(self.consumerGroup) ? self.consumerGroup : '*') != (has(oldSelf.consumerGroup) ? oldSelf.consumerGroup : '*') || (has(self.internalTopics) && has(self.internalTopics.partitions) ? self.internalTopics.partitions : 12) == (has(oldSelf.internalTopics) && has(oldSelf.internalTopics.partitions) ? oldSelf.internalTopics.partitions : 12)",fieldPath=".internalTopics.partitions",message="cannot change, since the keys are divided by it: undo the change, or let the lag reach zero and start empty with another consumerGroup, startFrom: Latest and the next stateEpoch"
// +kubebuilder:validation:XValidation:rule="(has(self.consumerGroup) ? self.consumerGroup : '*') != (has(oldSelf.consumerGroup) ? oldSelf.consumerGroup : '*') || (has(self.partitionedByKey) && self.partitionedByKey) == (has(oldSelf.partitionedByKey) && oldSelf.partitionedByKey)",fieldPath=".partitionedByKey",message="cannot change, since the keys are divided by it: undo the change, or let the lag reach zero and start empty with another consumerGroup, startFrom: Latest and the next stateEpoch"
type Kafka struct {
	// Brokers are where to find the cluster, each as host:port.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Brokers []Broker `json:"brokers,omitempty"`

	// InputTopic holds the records, one JSON object a message.
	// +required
	InputTopic Topic `json:"inputTopic,omitempty"`

	// OutputTopic gets the accepted records. Its consumers must read committed.
	// +required
	OutputTopic Topic `json:"outputTopic,omitempty"`

	// ErrorTopic gets an entry for every other record.
	// +required
	ErrorTopic Topic `json:"errorTopic,omitempty"`

	// ConsumerGroup names the meter's group, and starts the names of its internal topics
	// and transactional IDs, so another group has another state. The default is
	// dedup.NAMESPACE.NAME.
	// +optional
	// +kubebuilder:validation:MaxLength=237
	// +kubebuilder:validation:XValidation:rule="self.matches('^[-._a-zA-Z0-9]+$')",message="also starts the names of topics: write letters, digits, dots, hyphens and underscores"
	ConsumerGroup string `json:"consumerGroup,omitempty"`

	// StartFrom is where a new group starts to read: Earliest (the default) or Latest.
	// +optional
	StartFrom StartFrom `json:"startFrom,omitempty"`

	// PartitionedByKey promises that all copies of a record are on one partition of the
	// input, which saves repartitioning them. Copies on different partitions then pass.
	// +optional
	PartitionedByKey bool `json:"partitionedByKey,omitempty"`

	// InternalTopics shapes the topics that the engine creates.
	// +optional
	InternalTopics *InternalTopics `json:"internalTopics,omitempty"`

	// SessionTimeout is how long a silent replica keeps its partitions, up to 30m. The
	// default is 45s.
	// +optional
	SessionTimeout Duration `json:"sessionTimeout,omitempty"`

	// TLS, even if empty, encrypts the connections to the brokers.
	// +optional
	TLS *KafkaTLS `json:"tls,omitempty"`

	// SASL logs in to the brokers with a name and a password.
	// +optional
	SASL *KafkaSASL `json:"sasl,omitempty"`
}

// Broker is an address such as kafka.example.com:9092.
// +kubebuilder:validation:MaxLength=259
// +kubebuilder:validation:XValidation:rule=`self.matches(r'^([-._a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\]):[1-9][0-9]{0,4}$') && int(self.substring(self.lastIndexOf(':') + 1)) <= 65535`,message="write one host and its port, with no scheme, such as kafka.example.com:9092"
type Broker string

// Topic is the name of a Kafka topic.
// +kubebuilder:validation:MaxLength=249
// +kubebuilder:validation:XValidation:rule="self.matches('^[-._a-zA-Z0-9]+$') && self != '.' && self != '..'",message="write a topic's name, in letters, digits, dots, hyphens and underscores"
// +kubebuilder:validation:XValidation:rule="!self.matches('^dedup[.][^.]+[.][^.]+[.](changelog|repartition)$')",message="is one of the engine's internal topics: write another topic"
type Topic string

// StartFrom is where a new consumer group starts to read.
// +kubebuilder:validation:Enum=Earliest;Latest
type StartFrom string

// The places at which a new consumer group can start.
const (
	StartFromEarliest StartFrom = "Earliest"
	StartFromLatest   StartFrom = "Latest"
)

// InternalTopics shapes the topics that the engine creates.
type InternalTopics struct {
	// Partitions is the number of parts into which the keys are divided, and so the most
	// replicas that have work. It cannot change. The default is 12. Under
	// partitionedByKey, the input's partitions are the parts.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=256
	Partitions *int32 `json:"partitions,omitempty"`

	// ReplicationFactor is read when the topics are created. The default is the brokers'.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32767
	ReplicationFactor *int32 `json:"replicationFactor,omitempty"`
}

// KafkaTLS holds the certificates for the connections to the brokers.
type KafkaTLS struct {
	// CASecretName names a Secret whose key "ca.crt" holds the authorities to trust. The
	// default is the public ones.
	// +optional
	CASecretName ObjectName `json:"caSecretName,omitempty"`

	// CertSecretName names a Secret with the keys "tls.crt" and "tls.key", for brokers
	// that ask for a client certificate.
	// +optional
	CertSecretName ObjectName `json:"certSecretName,omitempty"`
}

// KafkaSASL says how to log in to the brokers.
type KafkaSASL struct {
	// Mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
	// +required
	Mechanism SASLMechanism `json:"mechanism,omitempty"`

	// SecretName names a Secret with the keys "username" and "password".
	// +required
	SecretName ObjectName `json:"secretName,omitempty"`
}

// SASLMechanism is a way of proving a password.
// +kubebuilder:validation:Enum=PLAIN;SCRAM-SHA-256;SCRAM-SHA-512
type SASLMechanism string

// The ways of proving a password.
const (
	SASLPlain       SASLMechanism = "PLAIN"
	SASLScramSHA256 SASLMechanism = "SCRAM-SHA-256"
	SASLScramSHA512 SASLMechanism = "SCRAM-SHA-512"
)
