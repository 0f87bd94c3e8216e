package v1alpha1

// Kafka makes a meter keep its state in Kafka, so that it can have several replicas.
//
// +kubebuilder:validation:XValidation:rule="!has(self.outputTopic) || !has(self.inputTopic) || self.outputTopic != self.inputTopic",fieldPath=".outputTopic",message="is also the inputTopic: write another topic"
// +kubebuilder:validation:XValidation:rule="(!has(self.inputTopic) || self.errorTopic != self.inputTopic) && (!has(self.outputTopic) || self.errorTopic != self.outputTopic)",fieldPath=".errorTopic",message="is also the inputTopic or the outputTopic: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.consumerGroup) || !has(self.inputTopic) || (self.inputTopic != self.consumerGroup + '.changelog' && self.inputTopic != self.consumerGroup + '.repartition')",fieldPath=".inputTopic",message="is one of the engine's internal topics: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.consumerGroup) || !has(self.outputTopic) || (self.outputTopic != self.consumerGroup + '.changelog' && self.outputTopic != self.consumerGroup + '.repartition')",fieldPath=".outputTopic",message="is one of the engine's internal topics: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.consumerGroup) || (self.errorTopic != self.consumerGroup + '.changelog' && self.errorTopic != self.consumerGroup + '.repartition')",fieldPath=".errorTopic",message="is one of the engine's internal topics: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.partitionedByKey) || !self.partitionedByKey || !has(self.internalTopics) || !has(self.internalTopics.partitions)",fieldPath=".internalTopics.partitions",message="has no effect with partitionedByKey, which uses the input topic's partitions: remove it, or write partitionedByKey: false"
// +kubebuilder:validation:XValidation:rule="!has(self.sessionTimeout) || !self.sessionTimeout.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') || (!self.sessionTimeout.matches('[1-9]0*d') && duration('0s' + self.sessionTimeout.substring(self.sessionTimeout.indexOf('d') + 1)) <= duration('30m'))",fieldPath=".sessionTimeout",message="is out of range: write a duration from 1s to 30m"
// +kubebuilder:validation:XValidation:rule="(has(self.consumerGroup) ? self.consumerGroup : '*') != (has(oldSelf.consumerGroup) ? oldSelf.consumerGroup : '*') || (has(self.internalTopics) && has(self.internalTopics.partitions) ? self.internalTopics.partitions : 12) == (has(oldSelf.internalTopics) && has(oldSelf.internalTopics.partitions) ? oldSelf.internalTopics.partitions : 12)",fieldPath=".internalTopics.partitions",message="cannot change, because it decides which partition stores each key: undo the change, or wait until the lag is zero and start with empty state by setting another consumerGroup, startFrom: Latest and the next stateEpoch"
// +kubebuilder:validation:XValidation:rule="(has(self.consumerGroup) ? self.consumerGroup : '*') != (has(oldSelf.consumerGroup) ? oldSelf.consumerGroup : '*') || (has(self.partitionedByKey) && self.partitionedByKey) == (has(oldSelf.partitionedByKey) && oldSelf.partitionedByKey)",fieldPath=".partitionedByKey",message="cannot change, because it decides which partition stores each key: undo the change, or wait until the lag is zero and start with empty state by setting another consumerGroup, startFrom: Latest and the next stateEpoch"
// +kubebuilder:validation:XValidation:rule="!has(self.sasl) || !has(self.sasl.mechanism) || self.sasl.mechanism != 'AWS_MSK_IAM' || has(self.tls)",fieldPath=".tls",message="is required with AWS_MSK_IAM: write tls: {}"
// +kubebuilder:validation:XValidation:rule="has(self.inputTopic) || !has(self.startFrom)",fieldPath=".startFrom",message="has no effect without inputTopic: remove it"
// +kubebuilder:validation:XValidation:rule="has(self.inputTopic) || !has(self.schemaRegistry)",fieldPath=".schemaRegistry",message="has no effect without inputTopic: remove it"
// +kubebuilder:validation:XValidation:rule="!self.?importKeys.orValue(false) || !self.?partitionedByKey.orValue(false)",fieldPath=".importKeys",message="cannot be combined with partitionedByKey, under which a key's partition is not known: remove one of them"
// +kubebuilder:validation:XValidation:rule="!self.?importKeys.orValue(false) || oldSelf.?importKeys.orValue(false)",fieldPath=".importKeys",message="can be set only in the edit that adds kafka to an HTTP meter: remove it"
type Kafka struct {
	// Brokers are the bootstrap brokers. You can change them, but only to other brokers of
	// the same cluster.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Brokers []Broker `json:"brokers,omitempty"`

	// InputTopic is the topic to read records from, with one record per message. You
	// create the input, output and error topics, and they must be three different topics.
	// It is required unless the meter accepts records over HTTP.
	// +optional
	InputTopic Topic `json:"inputTopic,omitempty"`

	// OutputTopic is the topic for accepted records. Its consumers must set
	// "isolation.level=read_committed". It is required unless http.output is set.
	// +optional
	OutputTopic Topic `json:"outputTopic,omitempty"`

	// ErrorTopic is the topic for the error output, which has one entry for each duplicate
	// or invalid record.
	// +required
	ErrorTopic Topic `json:"errorTopic,omitempty"`

	// ConsumerGroup is the meter's consumer group, in letters, digits, dots, hyphens and
	// underscores. It is also the prefix of the internal topics and transactional IDs, so
	// a meter with a new group starts with empty state. Defaults to dedup.NAMESPACE.NAME.
	// +optional
	// +kubebuilder:validation:MaxLength=237
	// +kubebuilder:validation:XValidation:rule="self.matches('^[-._a-zA-Z0-9]+$')",message="is also used as a prefix of topic names: write letters, digits, dots, hyphens and underscores"
	ConsumerGroup string `json:"consumerGroup,omitempty"`

	// StartFrom is where a new consumer group starts to read the input topic. It also
	// applies when a meter that has had no input topic gets one. Defaults to Earliest.
	// +optional
	StartFrom StartFrom `json:"startFrom,omitempty"`

	// PartitionedByKey declares that all copies of a record are on the same partition of
	// the input topic, so the engine need not repartition them. If copies are on different
	// partitions, they pass as new records. It can change only together with
	// consumerGroup.
	// +optional
	PartitionedByKey bool `json:"partitionedByKey,omitempty"`

	// ImportKeys copies an HTTP meter's keys into Kafka, so that you can add "kafka" to that
	// meter without changing stateEpoch. Set it in the same edit, and remove it when the
	// meter is Ready. Records in the outbox are delivered first. It needs a new consumer
	// group and no unresolved undelivered record, and is not allowed with partitionedByKey.
	// +optional
	ImportKeys bool `json:"importKeys,omitempty"`

	// InternalTopics configures the topics that the engine creates.
	// +optional
	InternalTopics *InternalTopics `json:"internalTopics,omitempty"`

	// SessionTimeout is how long an unresponsive replica keeps its partitions. It can be
	// from 1s to 30m, and must also be within the brokers' limits. Defaults to 45s.
	// +optional
	SessionTimeout Duration `json:"sessionTimeout,omitempty"`

	// TLS encrypts the connections to the brokers. An empty object, {}, is enough to turn
	// it on. Without it, connections are plain text.
	// +optional
	TLS *KafkaTLS `json:"tls,omitempty"`

	// SASL authenticates to the brokers with a password, an OAuth 2.0 access token or an
	// AWS identity. Without it, the meter does not use SASL.
	// +optional
	SASL *KafkaSASL `json:"sasl,omitempty"`

	// SchemaRegistry makes the meter decode Avro, Protobuf and JSON Schema messages in the
	// Confluent wire format. They are passed on unchanged. Without it, every message must
	// be JSON. See docs/reference/schema-registry.md.
	// +optional
	SchemaRegistry *SchemaRegistry `json:"schemaRegistry,omitempty"`
}

// SchemaRegistry is a registry with the API of Confluent Schema Registry. The meter only
// reads from it.
//
// +kubebuilder:validation:XValidation:rule="!has(self.caSecretName) || !has(self.url) || !self.url.startsWith('http://')",fieldPath=".caSecretName",message="has no effect with an http:// address: remove it, or write https://"
type SchemaRegistry struct {
	// URL is the registry's http:// or https:// address. It may have a path, but no user,
	// password or query.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@ :,][^/?#@ ,]*(/[^?#, ]*)?$') && isURL(self)",message="write one http:// or https:// address with no user, password, space, query or fragment; credentials go in secretName"
	URL string `json:"url,omitempty"`

	// SecretName names a Secret with the keys "username" and "password", for HTTP Basic
	// authentication. On Confluent Cloud, these are the registry's API key and secret.
	// +optional
	SecretName ObjectName `json:"secretName,omitempty"`

	// CASecretName names a Secret whose key "ca.crt" holds the CA certificates to trust.
	// Without it, the public CAs are trusted.
	// +optional
	CASecretName ObjectName `json:"caSecretName,omitempty"`

	// DecodeKeys says whether message keys are in the wire format too. If it is false, they
	// compare as they are. It is required with a messageKey fallback, because a binary key
	// can look like the wire format, and has no effect without one.
	// +optional
	DecodeKeys *bool `json:"decodeKeys,omitempty"`
}

// Broker is a host and port with no scheme, such as kafka.example.com:9092.
// +kubebuilder:validation:MaxLength=259
// +kubebuilder:validation:XValidation:rule=`self.matches(r'^([-._a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\]):[1-9][0-9]{0,4}$') && int(self.substring(self.lastIndexOf(':') + 1)) <= 65535`,message="write one host and its port, with no scheme, such as kafka.example.com:9092"
type Broker string

// Topic is the name of a Kafka topic, in letters, digits, dots, hyphens and
// underscores. It cannot be one of the engine's internal topics, GROUP.changelog and
// GROUP.repartition, or with "http", GROUP.outbox and GROUP.state.
// +kubebuilder:validation:MaxLength=249
// +kubebuilder:validation:XValidation:rule="self.matches('^[-._a-zA-Z0-9]+$') && self != '.' && self != '..'",message="write a topic name, using letters, digits, dots, hyphens and underscores"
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

// InternalTopics configures the topics that the engine creates.
type InternalTopics struct {
	// Partitions is the number of partitions across which keys are spread, and so the
	// maximum number of replicas that have work. It can change only together with
	// consumerGroup. It is not allowed with partitionedByKey, which uses the input topic's
	// partitions. Defaults to 12.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=256
	Partitions *int32 `json:"partitions,omitempty"`

	// ReplicationFactor is the replication factor of the internal topics. It is used only
	// when they are created. Defaults to the brokers' setting.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32767
	ReplicationFactor *int32 `json:"replicationFactor,omitempty"`
}

// KafkaTLS holds the certificates for the connections to the brokers.
type KafkaTLS struct {
	// CASecretName names a Secret whose key "ca.crt" holds the CA certificates to trust.
	// Without it, the public CAs are trusted. The token endpoint of OAUTHBEARER may have a
	// certificate from either.
	// +optional
	CASecretName ObjectName `json:"caSecretName,omitempty"`

	// CertSecretName names a Secret with the keys "tls.crt" and "tls.key", for brokers
	// that require a client certificate.
	// +optional
	CertSecretName ObjectName `json:"certSecretName,omitempty"`
}

// KafkaSASL says how to authenticate to the brokers.
//
// +kubebuilder:validation:XValidation:rule="!has(self.mechanism) || has(self.secretName) || self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM']",fieldPath=".secretName",message="is required: write the name of a Secret with the keys username and password"
// +kubebuilder:validation:XValidation:rule="!has(self.mechanism) || !has(self.secretName) || !(self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM'])",fieldPath=".secretName",message="has no effect with this mechanism: remove it. OAUTHBEARER uses oauth2.secretName, and AWS_MSK_IAM uses the pod's AWS credentials"
// +kubebuilder:validation:XValidation:rule="!has(self.mechanism) || has(self.oauth2) || self.mechanism != 'OAUTHBEARER'",fieldPath=".oauth2",message="is required with OAUTHBEARER: write its tokenURL and secretName"
// +kubebuilder:validation:XValidation:rule="!has(self.mechanism) || !has(self.oauth2) || self.mechanism == 'OAUTHBEARER'",fieldPath=".oauth2",message="has no effect with this mechanism: remove it, or write mechanism: OAUTHBEARER"
// +kubebuilder:validation:XValidation:rule="!has(self.mechanism) || !has(self.extensions) || self.mechanism == 'OAUTHBEARER'",fieldPath=".extensions",message="has no effect with this mechanism: remove it, or write mechanism: OAUTHBEARER"
type KafkaSASL struct {
	// Mechanism is the SASL mechanism. AWS_MSK_IAM requires "tls", and takes its
	// credentials from the AWS SDK's default chain, such as those of
	// pod.serviceAccountName.
	// +required
	Mechanism SASLMechanism `json:"mechanism,omitempty"`

	// SecretName names a Secret with the keys "username" and "password". It is required
	// with PLAIN and SCRAM, and not allowed with the other mechanisms.
	// +optional
	SecretName ObjectName `json:"secretName,omitempty"`

	// OAuth2 says where the meter gets its access token. It is required with OAUTHBEARER,
	// and not allowed with the other mechanisms.
	// +optional
	OAuth2 *OAuth2 `json:"oauth2,omitempty"`

	// A pointer to a map keeps KafkaSASL comparable, which released Go code may rely on.

	// Extensions are the SASL extensions that are sent with the access token, such as
	// Confluent Cloud's "logicalCluster" and "identityPoolId". Only for OAUTHBEARER.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(name, name != 'auth' && name.matches('^[a-zA-Z]{1,64}$'))",message="write only letters, at most 64, without the prefix extension_; the name auth is reserved"
	Extensions *map[string]SASLExtension `json:"extensions,omitempty"`
}

// SASLExtension is the value of a SASL extension, in printable ASCII.
// +kubebuilder:validation:Pattern=`^[ -~]{1,256}$`
type SASLExtension string

// SASLMechanism is the name of a SASL mechanism.
// +kubebuilder:validation:Enum=PLAIN;SCRAM-SHA-256;SCRAM-SHA-512;OAUTHBEARER;AWS_MSK_IAM
type SASLMechanism string

// The supported SASL mechanisms.
const (
	SASLPlain       SASLMechanism = "PLAIN"
	SASLScramSHA256 SASLMechanism = "SCRAM-SHA-256"
	SASLScramSHA512 SASLMechanism = "SCRAM-SHA-512"
	SASLOAuthBearer SASLMechanism = "OAUTHBEARER"
	SASLAWSMSKIAM   SASLMechanism = "AWS_MSK_IAM"
)
