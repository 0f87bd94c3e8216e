package resources

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// An Exposure is how much of streaming.service is in effect. A Service goes through them in order
// when the field is added, and in reverse when it is removed. So it never leads from outside to the
// metrics, nor to a port that a pod lacks.
type Exposure int

const (
	// MainPort leads to the pods' main port, which serves the metrics too.
	MainPort Exposure = iota
	// APIPort leads to the API-only port.
	APIPort
	// Exposed also has the type, the annotations and the other settings.
	Exposed
)

// annotationExposed marks a Service that is [Exposed].
const annotationExposed = "dedup.metering.dev/exposed"

// ExposureOf returns the exposure of a Service, which may be nil. It trusts the annotation over the
// port, so that an edit of the port by hand is undone without losing the load balancer.
func ExposureOf(service *corev1.Service) Exposure {
	isAPIPort := func(port corev1.ServicePort) bool { return port.Port == Port && port.TargetPort.IntVal == apiPort }
	switch {
	case service == nil:
		return MainPort
	case service.Annotations[annotationExposed] != "":
		return Exposed
	case slices.ContainsFunc(service.Spec.Ports, isAPIPort):
		return APIPort
	default:
		return MainPort
	}
}

// Service leads to a streaming meter's API, and to the ports that the user's containers
// declare. It can be [Exposed] only if d has streaming.service.
func Service(d *v1alpha1.Deduplicator, exposure Exposure) (*corev1ac.ServiceApplyConfiguration, error) {
	selector := PodLabels(d)
	if Kafka(d) == nil {
		// Scaling the StatefulSet directly starts pods that do not know the first one's keys.
		selector[appsv1.StatefulSetPodNameLabel] = PodName(d, 0)
	}
	// Without appProtocol, a service mesh would go by the port's name and treat TLS as plain HTTP.
	api := servicePort("http", corev1.ProtocolTCP, Port).WithAppProtocol(scheme(d))
	if exposure != MainPort {
		api.WithTargetPort(intstr.FromInt32(apiPort))
	}
	spec := corev1ac.ServiceSpec().WithSelector(selector)
	service := corev1ac.Service(d.Name, d.Namespace).WithLabels(objectLabels(d)).WithAnnotations(objectAnnotations(d))
	if exposure == Exposed {
		settings := ServiceSettings(d)
		expose(spec, settings)
		api.NodePort = settings.NodePort
		service.WithAnnotations(settings.Annotations).WithAnnotations(map[string]string{annotationExposed: "true"})
	}
	spec.WithPorts(api)
	for _, container := range meterOf(d).Containers {
		for _, port := range container.Ports {
			protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
			name := cmp.Or(port.Name, fmt.Sprint(strings.ToLower(string(protocol)), "-", port.ContainerPort))
			spec.WithPorts(servicePort("meter-"+name, protocol, port.ContainerPort))
		}
	}
	annotations, err := digest(annotationSpec, spec)

	return service.WithAnnotations(annotations).WithOwnerReferences(ownerReference(d)).WithSpec(spec), err
}

// expose sets only what the user has written, and leaves the rest to Kubernetes and the cloud's controllers.
func expose(spec *corev1ac.ServiceSpecApplyConfiguration, settings *v1alpha1.Service) {
	if settings.Type != "" {
		spec.WithType(settings.Type)
	}
	if settings.LoadBalancerClass != "" {
		spec.WithLoadBalancerClass(settings.LoadBalancerClass)
	}
	if settings.ExternalTrafficPolicy != "" {
		spec.WithExternalTrafficPolicy(settings.ExternalTrafficPolicy)
	}
	spec.WithLoadBalancerSourceRanges(settings.LoadBalancerSourceRanges...)
}

func servicePort(name string, protocol corev1.Protocol, port int32) *corev1ac.ServicePortApplyConfiguration {
	return corev1ac.ServicePort().WithName(name).WithProtocol(protocol).WithPort(port).WithTargetPort(intstr.FromInt32(port))
}
