package manifest

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// ConsumerGroup returns the group of a meter that reads from Kafka. Its state is found
// by that name, so the default must never change.
func ConsumerGroup(d *v1alpha1.Deduplicator) string {
	return cmp.Or(d.Spec.Streaming.Kafka.ConsumerGroup, "dedup."+cmp.Or(d.Namespace, metav1.NamespaceDefault)+"."+d.Name)
}
