package resources

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
)

const (
	// apiPort serves the API without the metrics and the calls between replicas. The Service gives
	// its number, because Kubernetes 1.31 does not resolve the name of a native sidecar's port.
	apiPort     = 18080
	apiPortName = "dedup-api"

	// annotationAPIPort marks the pods that have that port. The operator's cache holds no pod's spec.
	annotationAPIPort = "dedup.metering.dev/api-port"
)

// ServiceSettings returns d's streaming.service, or nil if it has none.
func ServiceSettings(d *v1alpha1.Deduplicator) *v1alpha1.Service {
	if d.Spec.Streaming == nil {
		return nil
	}
	return d.Spec.Streaming.Service
}

// HasAPIPort reports whether a pod, or a pod made from a template, has the API-only port.
func HasAPIPort(pod metav1.Object) bool { return pod.GetAnnotations()[annotationAPIPort] != "" }

func openAPIPort(d *v1alpha1.Deduplicator, engine *corev1.Container) {
	if ServiceSettings(d) != nil {
		engine.Args = append(engine.Args, "--api-listen", fmt.Sprintf(":%d", apiPort))
		engine.Ports = append(engine.Ports, corev1.ContainerPort{Name: apiPortName, ContainerPort: apiPort, Protocol: corev1.ProtocolTCP})
	}
}

func apiPortAnnotation(d *v1alpha1.Deduplicator) map[string]string {
	if ServiceSettings(d) == nil {
		return nil
	}
	return map[string]string{annotationAPIPort: strconv.Itoa(apiPort)}
}
