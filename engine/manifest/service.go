package manifest

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"metering.dev/dedup/api/v1alpha1"
)

// The engine's second port, which it has with streaming.service.
const (
	apiPort     = 18080
	apiPortName = "dedup-api"
)

func (p *problems) checkService(streaming *v1alpha1.Streaming) {
	const path = "spec.streaming.service"
	s := streaming.Service
	if streaming.Kafka != nil && streaming.HTTP == nil {
		p.add(path, "needs http beside kafka, because the meter has no HTTP API to expose: write http: {}, or remove it")
	}
	switch choose(p, path+".type", s.Type, corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer) {
	case corev1.ServiceTypeClusterIP:
		p.forbid(s.ExternalTrafficPolicy != "", path+".externalTrafficPolicy", "ClusterIP", "type: LoadBalancer or NodePort")
		p.forbid(s.NodePort != nil, path+".nodePort", "ClusterIP", "type: LoadBalancer or NodePort")
		fallthrough
	case corev1.ServiceTypeNodePort:
		const needsBalancer = "has no effect without a load balancer: remove it, or write type: LoadBalancer"
		if len(s.LoadBalancerSourceRanges) > 0 {
			p.add(path+".loadBalancerSourceRanges", needsBalancer)
		}
		if s.LoadBalancerClass != "" {
			p.add(path+".loadBalancerClass", needsBalancer)
		}
	default:
	}
	choose(p, path+".externalTrafficPolicy", s.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	p.checkRange(path+".nodePort", s.NodePort, 1, 65535)
	if s.LoadBalancerClass != "" && len(validation.IsQualifiedName(s.LoadBalancerClass)) > 0 {
		p.add(path+".loadBalancerClass", fmt.Sprintf("%.64q cannot be a class: write a name such as service.k8s.aws/nlb", s.LoadBalancerClass))
	}
	p.limitCount(path+".loadBalancerSourceRanges", len(s.LoadBalancerSourceRanges), 256)
	for _, text := range s.LoadBalancerSourceRanges {
		if prefix, err := netip.ParsePrefix(text); err != nil || prefix.Addr().Is4In6() {
			p.add(path+".loadBalancerSourceRanges", fmt.Sprintf("%.64q is not in CIDR notation: write a range such as 192.0.2.0/24", text))
		}
	}
	p.limitCount(path+".annotations", len(s.Annotations), maxMetadataKeys)
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		if strings.HasPrefix(key, "dedup.metering.dev/") {
			p.add(path+".annotations", fmt.Sprintf("%.64q is reserved for the operator: write another key", key))
		}
		p.checkKeySyntax(path+".annotations", key)
	}
	if streaming.Meter != nil {
		p.checkAPIPortIsFree(streaming.Meter)
	}
}

func (p *problems) checkAPIPortIsFree(m *v1alpha1.Meter) {
	for i := range m.Containers {
		if slices.ContainsFunc(m.Containers[i].Ports, func(port corev1.ContainerPort) bool { return port.ContainerPort == apiPort || port.Name == apiPortName }) {
			p.add(fmt.Sprintf("spec.streaming.meter.containers[%d].ports", i),
				fmt.Sprintf("with streaming.service, the port %d and the port name %s are reserved for the engine: write another port or name", apiPort, apiPortName))
		}
	}
}
