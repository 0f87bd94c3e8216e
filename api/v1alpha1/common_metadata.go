package v1alpha1

// CommonMetadata holds labels and annotations for all of a meter's objects.
type CommonMetadata struct {
	// Labels are added to each object. Keys under kubernetes.io, k8s.io and
	// dedup.metering.dev are reserved, except app.kubernetes.io/part-of and
	// app.kubernetes.io/version. So are Argo CD's tracking keys, with which it would prune
	// the meter's claims.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['app.kubernetes.io/part-of', 'app.kubernetes.io/version'] || !k.matches('^(([^/]*[.])?(kubernetes[.]io|k8s[.]io)/|dedup[.]metering[.]dev/|(argocd[.]argoproj[.]io/(instance|tracking-id)|controller-revision-hash|controller-uid|job-name)$)'))",message="has a key that is reserved for Kubernetes, Argo CD or the operator: write a key such as team or example.com/team"
	Labels map[string]LabelValue `json:"labels,omitempty"`

	// Annotations are added to each object. The same keys are reserved as for labels. Use
	// pod.annotations or streaming.service.annotations for those under kubernetes.io.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['app.kubernetes.io/part-of', 'app.kubernetes.io/version'] || !k.matches('^(([^/]*[.])?(kubernetes[.]io|k8s[.]io)/|dedup[.]metering[.]dev/|(argocd[.]argoproj[.]io/(instance|tracking-id)|controller-revision-hash|controller-uid|job-name)$)'))",message="has a key that is reserved for Kubernetes, Argo CD or the operator: write another key, or move it to pod.annotations or streaming.service.annotations"
	Annotations map[string]string `json:"annotations,omitempty"`
}

// LabelValue is the value of a Kubernetes label.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue string
