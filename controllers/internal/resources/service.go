package resources

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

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
				// A mesh would otherwise go by the name, and take TLS for plain HTTP.
				WithAppProtocol(scheme(d)).
				WithPort(port).
				WithTargetPort(intstr.FromString(portName))))
}
