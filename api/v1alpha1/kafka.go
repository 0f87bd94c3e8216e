package v1alpha1

// Kafka makes a meter read its records from a topic, and write them to others.
type Kafka struct {
	// Brokers are where to find the cluster, each as host:port.
	// +required
	// +listType=atomic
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

	// SessionTimeout is how long a silent replica keeps its partitions. The default is 45s.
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
type Broker string

// Topic is the name of a Kafka topic.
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
	Partitions *int32 `json:"partitions,omitempty"`

	// ReplicationFactor is read when the topics are created. The default is the brokers'.
	// +optional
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
