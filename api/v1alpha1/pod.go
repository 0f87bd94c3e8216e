package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Pod adjusts the pods that run a meter. It has only some fields of a PodSpec, because
// all of them would make the CRD too large for kubectl apply.
type Pod struct {
	// Image is the engine's container image. Unless it is set, an operator upgrade that
	// brings a new image restarts the meter when its turn comes. The pods change to another
	// image only after a preflight Job has shown that it starts. Defaults to the operator's setting.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^\S+$`
	Image string `json:"image,omitempty"`

	// ImagePullPolicy is the pull policy of the engine's image. Defaults to the operator's
	// setting.
	// +optional
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`

	// ImagePullSecrets are the Secrets used to pull the pod's images.
	// +optional
	// +listType=map
	// +listMapKey=name
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// Resources are the engine container's requests and limits. They replace the default
	// as a whole. The engine adapts its memory use to the memory limit, which must be at
	// least 128Mi. The default has no limits, and requests 100m of CPU and 256Mi of memory
	// (128Mi in Batch mode).
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// Env sets environment variables in the engine's container, such as HTTPS_PROXY.
	// +optional
	// +listType=map
	// +listMapKey=name
	Env []corev1.EnvVar `json:"env,omitempty"`

	// EnvFrom adds whole Secrets or ConfigMaps to the engine's environment.
	// +optional
	// +listType=atomic
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`

	// Labels are added to the pod, and to no other object. They cannot use the keys that
	// the operator sets.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations are added to the pod, and to no other object. They cannot use the keys
	// that the operator sets.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`

	// ServiceAccountName is the pod's service account. The pod gets an API token only if
	// this is set.
	// +optional
	ServiceAccountName ObjectName `json:"serviceAccountName,omitempty"`

	// NodeSelector is the pod's node selector.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Affinity is the pod's affinity. If neither this nor topologySpreadConstraints is
	// set, the replicas of a Kafka meter prefer different nodes.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`

	// Tolerations are the pod's tolerations.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// TopologySpreadConstraints are the pod's topology spread constraints.
	// +optional
	// +listType=map
	// +listMapKey=topologyKey
	// +listMapKey=whenUnsatisfiable
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`

	// PriorityClassName is the pod's priority class.
	// +optional
	PriorityClassName ObjectName `json:"priorityClassName,omitempty"`

	// TerminationGracePeriodSeconds is how long the pod has to stop. With streaming.meter,
	// your containers stop first and then the engine. Defaults to 30, or 60 with
	// streaming.meter; a Kafka meter with streaming.http gets 15 more.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitempty"`

	// SecurityContext replaces the pod's default security context, which sets the
	// RuntimeDefault seccomp profile, and "fsGroup: 65532" so that volumes are writable.
	// On OpenShift, which assigns that group itself, set it to {}.
	// +optional
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`

	// ContainerSecurityContext replaces the engine container's default security context,
	// which has a read-only root file system and meets the restricted Pod Security
	// Standard.
	// +optional
	ContainerSecurityContext *corev1.SecurityContext `json:"containerSecurityContext,omitempty"`
}

// Meter is the user's own program, which runs with the engine as its sidecar. The
// engine is ready before the program starts, and stops after it has exited.
type Meter struct {
	// Containers are your containers, as in a Pod. They reach the engine through the
	// environment variables DEDUP_URL and DEDUP_TOKEN, which the operator sets. The ports
	// that they declare are added to the Service. Port 8080 is reserved for the engine.
	// +required
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(c, c.name != 'dedup' && !c.name.startsWith('dedup-'))",message="the name dedup and the prefix dedup- are reserved for the engine: write another name"
	// +kubebuilder:validation:XValidation:rule="self.all(c, has(c.image))",message="each container needs an image: write image: NAME"
	Containers []corev1.Container `json:"containers,omitempty"`

	// Volumes are the volumes that your containers can mount, as in a Pod.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(v, v.name != 'state' && !v.name.startsWith('dedup-'))",message="the name state and the prefix dedup- are reserved for the engine: write another name"
	Volumes []corev1.Volume `json:"volumes,omitempty"`
}
