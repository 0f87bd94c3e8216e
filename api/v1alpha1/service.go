package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Service configures the Service of a meter's HTTP API.
//
// +structType=atomic
// +kubebuilder:validation:XValidation:rule="!has(self.loadBalancerSourceRanges) || size(self.loadBalancerSourceRanges) == 0 || self.?type.orValue('ClusterIP') == 'LoadBalancer'",fieldPath=".loadBalancerSourceRanges",message="has no effect without a load balancer: remove it, or write type: LoadBalancer"
// +kubebuilder:validation:XValidation:rule="!has(self.loadBalancerClass) || self.?type.orValue('ClusterIP') == 'LoadBalancer'",fieldPath=".loadBalancerClass",message="has no effect without a load balancer: remove it, or write type: LoadBalancer"
// +kubebuilder:validation:XValidation:rule="!has(self.externalTrafficPolicy) || self.?type.orValue('ClusterIP') != 'ClusterIP'",fieldPath=".externalTrafficPolicy",message="has no effect with ClusterIP: remove it, or write type: LoadBalancer or NodePort"
// +kubebuilder:validation:XValidation:rule="!has(self.nodePort) || self.?type.orValue('ClusterIP') != 'ClusterIP'",fieldPath=".nodePort",message="has no effect with ClusterIP: remove it, or write type: LoadBalancer or NodePort"
type Service struct {
	// Type is the Service's type. NodePort and LoadBalancer also expose the ports that the
	// containers in streaming.meter declare. Defaults to ClusterIP.
	// +optional
	// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer
	Type corev1.ServiceType `json:"type,omitempty"`

	// Annotations are added to the Service, such as those that configure a cloud's load
	// balancer. They override those in commonMetadata.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.startsWith('dedup.metering.dev/'))",message="the prefix dedup.metering.dev/ is reserved for the operator: write another key"
	Annotations map[string]string `json:"annotations,omitempty"`

	// LoadBalancerSourceRanges are the client addresses that the load balancer admits, in
	// CIDR notation. Defaults to all addresses.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=49
	// +kubebuilder:validation:XValidation:rule="self.all(r, isCIDR(r))",message="write each range in CIDR notation, such as 192.0.2.0/24"
	LoadBalancerSourceRanges []string `json:"loadBalancerSourceRanges,omitempty"`

	// LoadBalancerClass selects the controller that provides the load balancer. Kubernetes
	// cannot change the class of an existing load balancer, so change the "type" to
	// ClusterIP first. Defaults to the cluster's own.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	LoadBalancerClass string `json:"loadBalancerClass,omitempty"`

	// ExternalTrafficPolicy says which nodes take traffic from outside the cluster: all of
	// them (Cluster), or those that run one of the meter's pods (Local). Defaults to Cluster.
	// +optional
	// +kubebuilder:validation:Enum=Cluster;Local
	ExternalTrafficPolicy corev1.ServiceExternalTrafficPolicy `json:"externalTrafficPolicy,omitempty"`

	// NodePort is the API's port on each node. Defaults to a free one.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	NodePort *int32 `json:"nodePort,omitempty"`
}
