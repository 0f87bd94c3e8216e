package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// Streaming holds the settings of a meter that runs as a service.
//
// +kubebuilder:validation:XValidation:rule="has(self.kafka) || self.replicas <= 1",fieldPath=".replicas",message="an HTTP meter is one pod, because a second pod would not share its keys: write 1, or add kafka"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || has(self.kafka.inputTopic) || (has(self.http) && self.http.?acceptRecords.orValue(true))",fieldPath=".kafka.inputTopic",message="is required unless the meter accepts records over HTTP: write the name of a topic that exists, or http: {}"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || has(self.kafka.outputTopic) || (has(self.http) && has(self.http.output))",fieldPath=".kafka.outputTopic",message="is required unless the meter delivers records over HTTP: write the name of a topic that exists, or http.output"
// +kubebuilder:validation:XValidation:rule="has(self.kafka) || !has(self.http) || !has(self.http.acceptRecords)",fieldPath=".http.acceptRecords",message="has no effect without kafka, because HTTP is then the only input: remove it"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.http) || !has(self.http.errorRetention)",fieldPath=".http.errorRetention",message="has no effect with kafka, where duplicate and invalid records go to errorTopic: remove it, and set that topic's retention.ms"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.http) || !self.http.?acceptRecords.orValue(true) || !self.kafka.?partitionedByKey.orValue(false)",fieldPath=".kafka.partitionedByKey",message="would let a retried HTTP request be billed twice on Kafka: remove it, or write streaming.http.acceptRecords: false"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.http) || !has(self.kafka.inputTopic) || !(self.kafka.inputTopic.matches('^dedup[.][^.]+[.][^.]+[.](outbox|state)$') || (has(self.kafka.consumerGroup) && (self.kafka.inputTopic == self.kafka.consumerGroup + '.outbox' || self.kafka.inputTopic == self.kafka.consumerGroup + '.state')))",fieldPath=".kafka.inputTopic",message="is one of the engine's internal topics: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.http) || !has(self.kafka.outputTopic) || !(self.kafka.outputTopic.matches('^dedup[.][^.]+[.][^.]+[.](outbox|state)$') || (has(self.kafka.consumerGroup) && (self.kafka.outputTopic == self.kafka.consumerGroup + '.outbox' || self.kafka.outputTopic == self.kafka.consumerGroup + '.state')))",fieldPath=".kafka.outputTopic",message="is one of the engine's internal topics: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.http) || !has(self.kafka.errorTopic) || !(self.kafka.errorTopic.matches('^dedup[.][^.]+[.][^.]+[.](outbox|state)$') || (has(self.kafka.consumerGroup) && (self.kafka.errorTopic == self.kafka.consumerGroup + '.outbox' || self.kafka.errorTopic == self.kafka.consumerGroup + '.state')))",fieldPath=".kafka.errorTopic",message="is one of the engine's internal topics: write another topic"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.service) || has(self.http)",fieldPath=".service",message="needs http beside kafka, because the meter has no HTTP API to expose: write http: {}, or remove it"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.meter) || has(self.http)",fieldPath=".meter",message="needs http beside kafka, because the containers would have no HTTP API to call: write http: {}, or run them as a separate workload"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.storage) || !has(self.storage.restore)",fieldPath=".storage.restore",message="cannot be combined with kafka, because the state is rebuilt from the changelog topic: remove it"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.storage) || !has(self.storage.backup)",fieldPath=".storage.backup",message="cannot be combined with kafka, because the state is rebuilt from the changelog topic: remove it"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !has(self.storage) || !has(self.storage.claimName)",fieldPath=".storage.claimName",message="cannot be combined with kafka, because the state is in the consumer group's topics: remove it, and keep the state with kafka.consumerGroup"
// +kubebuilder:validation:XValidation:rule="!has(self.kafka) || !self.kafka.?importKeys.orValue(false) || !has(oldSelf.storage) || !has(oldSelf.storage.claimName)",fieldPath=".kafka.importKeys",message="reads the claim state-NAME-0, not the one in storage.claimName: first remove claimName and restore a snapshot, then add kafka"
type Streaming struct {
	// Storage configures the volume that holds the remembered keys. Each pod has its own
	// PersistentVolumeClaim.
	// +optional
	Storage *Storage `json:"storage,omitempty"`

	// HTTP configures the meter's HTTP API, and the delivery of accepted records. A meter
	// with "kafka" has that API only if this is set. An empty object, {}, is enough.
	// +optional
	HTTP *HTTP `json:"http,omitempty"`

	// Service prepares the meter's Service for traffic from outside the cluster. With it,
	// the Service no longer serves /metrics, which stays on each pod's port 8080. An empty
	// object, {}, is enough for an Ingress or a Gateway. Adding or removing it restarts the
	// pods. With "kafka", "http" is required.
	// +optional
	Service *Service `json:"service,omitempty"`

	// Meter runs your own containers in the pod, with the engine as their sidecar. The
	// engine is ready before they start, and stops after they have exited. With "kafka",
	// they run in every replica's pod, and "http" is required.
	// +optional
	Meter *Meter `json:"meter,omitempty"`

	// Kafka keeps the meter's state in Kafka, so that it can have several replicas. Records
	// come from a topic and go to another. With "http", they can also arrive and be
	// delivered over HTTP. It cannot be combined with storage.backup or storage.restore.
	// +optional
	Kafka *Kafka `json:"kafka,omitempty"`

	// Replicas is the number of pods. More than 1 requires "kafka". Setting it to 0 pauses
	// the meter, as spec.suspend does.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=256
	Replicas *int32 `json:"replicas,omitempty"`
}

// Storage configures the volume that holds the remembered keys.
type Storage struct {
	// Size is the capacity of each claim, up to 1Ei. It can grow if the storage class
	// allows volume expansion, and cannot shrink. Defaults to 10Gi.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self > 0 && self <= 1152921504606846976 : self.matches('^[+.0-9]{1,24}([KMGTPE]i|[numkMGTPE])?$') && isQuantity(self) && quantity(self).isGreaterThan(quantity('0')) && !quantity(self).isGreaterThan(quantity('1Ei'))",message="write a size above zero and up to 1Ei, with no exponent, such as 10Gi"
	Size *resource.Quantity `json:"size,omitempty"`

	// StorageClassName is the storage class of each claim. It cannot change once a claim
	// has one. Defaults to the cluster's default class.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$`
	StorageClassName *string `json:"storageClassName,omitempty"`

	// ClaimName adopts the PersistentVolumeClaim of another HTTP meter, such as
	// state-OLD-0 after a rename. The meter waits until no other Deduplicator uses that
	// claim, and is StateLost if the claim holds no state. The other storage settings
	// then apply to it. Keep this field for as long as the meter exists. It is not
	// allowed with "kafka". Defaults to a claim that the operator creates, state-NAME-0.
	// +optional
	ClaimName ObjectName `json:"claimName,omitempty"`

	// WhenDeleted says what happens to the claims and the generated token Secret when the
	// Deduplicator is deleted. Retain keeps them, and Delete deletes them. Defaults to
	// Retain.
	// +optional
	WhenDeleted WhenDeleted `json:"whenDeleted,omitempty"`

	// Backup makes an HTTP meter upload a snapshot of its state to a bucket, at intervals.
	// A meter that has no state does not start while that folder holds snapshots,
	// unless you accept the loss of their keys by raising stateEpoch.
	// +optional
	Backup *Backup `json:"backup,omitempty"`

	// Restore loads a snapshot as the meter's state. A restore is identified by its "url",
	// or its claimName and "path", and by its restoreID. It is carried out only once.
	// Remove this field afterwards.
	// +optional
	Restore *Restore `json:"restore,omitempty"`
}

// Restore names a snapshot to start from, in a bucket or on a claim.
//
// +kubebuilder:validation:XValidation:rule="!has(self.url) || (!has(self.claimName) && !has(self.path))",fieldPath=".url",message="cannot be combined with claimName or path: name the snapshot in one way"
// +kubebuilder:validation:XValidation:rule="has(self.url) || has(self.claimName)",fieldPath=".claimName",message="is required without url: write the name of the PersistentVolumeClaim that holds the snapshot"
// +kubebuilder:validation:XValidation:rule="has(self.url) || has(self.path)",fieldPath=".path",message="is required without url: write the snapshot's path on the claim"
type Restore struct {
	// URL names a snapshot in a bucket, or a backup folder for its latest snapshot. The
	// credentials come from pod.envFrom or pod.serviceAccountName.
	// +optional
	URL SnapshotURL `json:"url,omitempty"`

	// ClaimName is the PersistentVolumeClaim that holds the snapshot, if there is no "url".
	// The pod mounts it for as long as it is set.
	// +optional
	ClaimName ObjectName `json:"claimName,omitempty"`

	// Path is the snapshot's path on that claim. The file may be compressed with gzip.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!self.contains('://')",message="is a URL: write a path on the claim, or write url in place of claimName and path"
	Path Path `json:"path,omitempty"`

	// Replace allows the snapshot to replace existing state. The old state is kept on the
	// volume under another name.
	// +optional
	Replace bool `json:"replace,omitempty"`

	// Undelivered says what to do with the records that were waiting for delivery when the
	// snapshot was taken, and may have been delivered since. Hold pauses all delivery
	// until you choose Send, which delivers them, or Drop, which discards them. Defaults
	// to Hold.
	// +optional
	Undelivered Undelivered `json:"undelivered,omitempty"`

	// HoldSenders makes the meter answer records and lookups with 503 for as long as it is
	// set, so that an admin can first load the keys that are newer than the snapshot.
	// Backups wait too.
	// +optional
	HoldSenders bool `json:"holdSenders,omitempty"`

	// RestoreID is any text. Change it to restore from the same URL or path again.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	RestoreID string `json:"restoreID,omitempty"`
}

// Undelivered says what to do with a restored snapshot's undelivered records.
// +kubebuilder:validation:Enum=Hold;Send;Drop
type Undelivered string

// The ways to handle a restored snapshot's undelivered records.
const (
	UndeliveredHold Undelivered = "Hold"
	UndeliveredSend Undelivered = "Send"
	UndeliveredDrop Undelivered = "Drop"
)

// HTTP configures a meter's HTTP API, and the delivery of accepted records.
type HTTP struct {
	// TokenSecretName names a Secret. Its key "token" holds the sender token,
	// and its optional key "adminToken" holds the token for the admin routes. Defaults to
	// a generated Secret, NAME-token.
	// +optional
	TokenSecretName ObjectName `json:"tokenSecretName,omitempty"`

	// NamedTokensSecretName names a Secret with more tokens, which are valid beside those
	// of tokenSecretName. Each key is send.NAME, read.NAME or admin.NAME, and its value is
	// the token. Adding or removing a key needs no restart. The key identifies the caller
	// in error entries, metrics and the audit log.
	// +optional
	NamedTokensSecretName ObjectName `json:"namedTokensSecretName,omitempty"`

	// TLSSecretName names a Secret with the keys "tls.crt" and "tls.key". If it is set,
	// the API serves only HTTPS, and otherwise plain HTTP.
	// +optional
	TLSSecretName ObjectName `json:"tlsSecretName,omitempty"`

	// ErrorRetention is how long duplicate and invalid records stay in the error output.
	// DELIVERY_REFUSED and DELIVERY_UNKNOWN entries never expire: they stay until you
	// replay or dismiss them. It is not allowed with "kafka". Defaults to 7d.
	// +optional
	ErrorRetention Duration `json:"errorRetention,omitempty"`

	// Output is the HTTP endpoint to which accepted records are delivered. Without it, an
	// HTTP meter only returns verdicts, and senders forward the accepted records themselves.
	// A Kafka meter then writes them only to kafka.outputTopic.
	// +optional
	Output *Output `json:"output,omitempty"`

	// AcceptRecords says whether a Kafka meter takes records on POST /v1/records. It relies
	// on the rule to drop the records of a retried request, so this must be false with
	// "onMissingField: Accept", "onDuplicate: Pass", a calendar window by processing time,
	// or partitionedByKey. The other routes and the output work either way. It is allowed
	// only with "kafka". Defaults to true.
	// +optional
	AcceptRecords *bool `json:"acceptRecords,omitempty"`
}

// WhenDeleted says what happens to a meter's state when its Deduplicator is deleted.
// +kubebuilder:validation:Enum=Retain;Delete
type WhenDeleted string

// The ways to handle a deleted meter's state.
const (
	WhenDeletedRetain WhenDeleted = "Retain"
	WhenDeletedDelete WhenDeleted = "Delete"
)

// ObjectName is the name of a Kubernetes object, in lower-case letters, digits,
// hyphens and dots. A Secret, claim or service account must be in the Deduplicator's
// namespace.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
type ObjectName string
