package resources

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// Port is the port of a streaming meter's API, on its pod and on its Service.
const Port = 8080

const portName = "http"

// Service gives a streaming meter's API its address.
func Service(d *v1alpha1.Deduplicator) *corev1ac.ServiceApplyConfiguration {
	return corev1ac.Service(d.Name, d.Namespace).
		WithLabels(Labels(d)).
		WithOwnerReferences(ownerReference(d)).
		WithSpec(corev1ac.ServiceSpec().
			WithSelector(PodLabels(d)).
			WithPorts(corev1ac.ServicePort().
				WithName(portName).
				WithProtocol(corev1.ProtocolTCP).
				WithPort(Port).
				WithTargetPort(intstr.FromString(portName))))
}
