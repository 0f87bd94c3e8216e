package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Pod adjusts the pods that run a meter. It is a selection, since a whole PodSpec
// would make the CRD too large for kubectl apply.
type Pod struct {
	// Image is the engine's image. The default is the operator's choice, so an
	// operator upgrade restarts the meter unless this is set.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^\S+$`
	Image string `json:"image,omitempty"`

	// ImagePullPolicy is that image's pull policy. The default is the operator's.
	// +optional
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`

	// ImagePullSecrets name the Secrets with which the pod's images are pulled.
	// +optional
	// +listType=map
	// +listMapKey=name
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// Resources replace the engine's requests. The engine fits itself to the memory
	// limit, which must be at least 128Mi.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// Env is the engine's environment, such as HTTPS_PROXY.
	// +optional
	// +listType=map
	// +listMapKey=name
	Env []corev1.EnvVar `json:"env,omitempty"`

	// EnvFrom adds whole Secrets or ConfigMaps to the engine's environment.
	// +optional
	// +listType=atomic
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`

	// Labels are added to the pod, and to no other object.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations are added to the pod, and to no other object.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`

	// ServiceAccountName is the pod's account. Without it the pod has no API token.
	// +optional
	ServiceAccountName ObjectName `json:"serviceAccountName,omitempty"`

	// NodeSelector is as in a Pod.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Affinity is as in a Pod.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`

	// Tolerations are as in a Pod.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// TopologySpreadConstraints are as in a Pod.
	// +optional
	// +listType=map
	// +listMapKey=topologyKey
	// +listMapKey=whenUnsatisfiable
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`

	// PriorityClassName is as in a Pod.
	// +optional
	PriorityClassName ObjectName `json:"priorityClassName,omitempty"`

	// TerminationGracePeriodSeconds is the time that the pod has to stop. The
	// default is 30, or 60 where a meter stops first and the engine after it.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitempty"`

	// SecurityContext replaces the pod's, which sets fsGroup: 65532 so that volumes
	// are writable. On OpenShift, which chooses that group itself, write {}.
	// +optional
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`

	// ContainerSecurityContext replaces the engine's, which passes the restricted
	// Pod Security level.
	// +optional
	ContainerSecurityContext *corev1.SecurityContext `json:"containerSecurityContext,omitempty"`
}

// Meter is the user's own program, to which the engine is a sidecar: ready before
// it starts, and stopped after it has ended.
type Meter struct {
	// Containers find the engine through DEDUP_URL and DEDUP_TOKEN. The ports that
	// they declare are added to the Service. Port 8080 is the engine's.
	// +required
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(c, c.name != 'dedup' && !c.name.startsWith('dedup-'))",message="the name dedup, and those that start with dedup-, are the engine's: write another"
	// +kubebuilder:validation:XValidation:rule="self.all(c, has(c.image))",message="each container needs an image: write image: NAME"
	Containers []corev1.Container `json:"containers,omitempty"`

	// Volumes are for those containers to mount.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(v, v.name != 'state' && !v.name.startsWith('dedup-'))",message="the name state, and those that start with dedup-, are the engine's: write another"
	Volumes []corev1.Volume `json:"volumes,omitempty"`
}
