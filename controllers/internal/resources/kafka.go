package resources

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

// AnnotationKeys marks the pods of a meter that reads from Kafka. Two pods with
// different values disagree on what a key is or where it is kept, and must not overlap.
const AnnotationKeys = "dedup.metering.dev/keys"

// AnnotationReadyFor marks the pods that are ready as soon as they can take requests, and so
// may be ready without having caught up.
const AnnotationReadyFor = "dedup.metering.dev/ready-for"

const (
	// shutdownDelaySeconds is how long a stopping replica still takes requests. Kubernetes
	// removes it from the Service while it sends SIGTERM, not before.
	shutdownDelaySeconds = 5
	// replicaGracePeriodSeconds covers that delay, then the last requests, and then the last deliveries.
	replicaGracePeriodSeconds = shutdownDelaySeconds + 10 + gracePeriodSeconds
)

// CAKey is the key of the Secret that holds the CA certificates of the brokers or of the schema registry.
const CAKey = "ca.crt"

// Kafka returns d's Kafka settings, or nil if it has none.
func Kafka(d *v1alpha1.Deduplicator) *v1alpha1.Kafka { return manifest.KafkaOf(d.Spec) }

// Keys returns the value of AnnotationKeys for d, which must read from Kafka.
func Keys(d *v1alpha1.Deduplicator) (string, error) {
	spec := d.Spec
	if HasAdoptedClaim(d) { // A paused meter is still on the claim that it had before Kafka.
		spec.Streaming = spec.Streaming.DeepCopy()
		spec.Streaming.Storage.ClaimName = ""
	}
	rule, err := manifest.Compile(spec)
	if err != nil {
		return "", err
	}
	annotation, err := digest(AnnotationKeys, []string{manifest.ConsumerGroup(d), rule.Identity(), strconv.Itoa(rule.Epoch)})
	return annotation[AnnotationKeys], err
}

// kafkaPod needs no served-epoch ConfigMap, because its volume is only a cache.
func kafkaPod(d *v1alpha1.Deduplicator, image Image) corev1.PodSpec {
	engine := listening(d, stateContainer(d, image, "serve"))
	pod := corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(gracePeriodSeconds)), Affinity: spreadOverNodes(d)}
	mount := func(name string, secret v1alpha1.ObjectName, keys ...string) (dir string) {
		return mountSecret(&pod, &engine, name, secretKeys(string(secret), keys...))
	}

	kafka := Kafka(d)
	if tls := kafka.TLS; tls != nil && tls.CASecretName != "" {
		dir := mount("kafka-ca", tls.CASecretName, CAKey)
		engine.Args = append(engine.Args, "--kafka-ca-file", dir+"/"+CAKey)
	}
	if tls := kafka.TLS; tls != nil && tls.CertSecretName != "" {
		const cert, key = corev1.TLSCertKey, corev1.TLSPrivateKeyKey
		dir := mount("kafka-cert", tls.CertSecretName, cert, key)
		engine.Args = append(engine.Args, "--kafka-cert-file", dir+"/"+cert, "--kafka-key-file", dir+"/"+key)
	}
	const username, password = corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey
	if sasl := kafka.SASL; sasl != nil && sasl.SecretName != "" {
		dir := mount("kafka-sasl", sasl.SecretName, username, password)
		engine.Args = append(engine.Args, "--kafka-username-file", dir+"/"+username, "--kafka-password-file", dir+"/"+password)
	}
	if sasl := kafka.SASL; sasl != nil && sasl.OAuth2 != nil {
		engine.Args = append(engine.Args, "--kafka-oauth2-dir", mount("kafka-oauth2", sasl.OAuth2.SecretName, ClientIDKey, ClientSecretKey))
	}
	if registry := kafka.SchemaRegistry; registry != nil && registry.SecretName != "" {
		engine.Args = append(engine.Args, "--schema-registry-dir", mount("schema-registry", registry.SecretName, username, password))
	}
	if registry := kafka.SchemaRegistry; registry != nil && registry.CASecretName != "" {
		engine.Args = append(engine.Args, "--schema-registry-ca-file", mount("schema-registry-ca", registry.CASecretName, CAKey)+"/"+CAKey)
	}
	if IsReplicatedAPI(d) {
		mountHTTPSecrets(d, &pod, &engine)
		takeRequests(d, &pod, &engine)
	}
	addContainers(d, &pod, engine)
	return pod
}

// takeRequests lets a replica be called by the others, and keeps it in the Service whenever
// it can take requests.
func takeRequests(d *v1alpha1.Deduplicator, pod *corev1.PodSpec, engine *corev1.Container) {
	const podIP = "DEDUP_POD_IP"
	source := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "status.podIP"}}
	engine.Env = slices.Concat([]corev1.EnvVar{{Name: podIP, ValueFrom: source}}, engine.Env)
	engine.Args = append(engine.Args,
		// An IPv6 address needs the brackets, and an IPv4 address may have them.
		"--advertise-address", fmt.Sprintf("[$(%s)]:%d", podIP, Port),
		"--shutdown-delay", fmt.Sprintf("%ds", shutdownDelaySeconds))
	engine.ReadinessProbe = probe(d, "/readyz?for=requests", 2, 3)
	pod.TerminationGracePeriodSeconds = new(int64(replicaGracePeriodSeconds))
}

// spreadOverNodes is the default affinity of replicas. A topology spread constraint would
// disable the scheduler's default spreading over zones. A single replica gets the affinity
// too, so that scaling restarts no pod.
func spreadOverNodes(d *v1alpha1.Deduplicator) *corev1.Affinity {
	if len(podSettings(d).TopologySpreadConstraints) > 0 {
		return nil
	}
	siblings := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: PodLabels(d)}}
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: siblings}},
	}}
}
