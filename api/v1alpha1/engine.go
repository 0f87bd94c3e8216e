package v1alpha1

import corev1 "k8s.io/api/core/v1"

// EngineStatus is the engine that a meter runs, and the progress of its upgrade.
type EngineStatus struct {
	// Image is the engine's image in the meter's pod template, or in its latest run.
	// +optional
	Image string `json:"image,omitempty"`

	// DefaultPullPolicy is the operator's pull policy, as the meter last took it.
	// spec.pod.imagePullPolicy overrides it.
	// +optional
	DefaultPullPolicy corev1.PullPolicy `json:"defaultPullPolicy,omitempty"`

	// PendingImage is the image that the meter waits to change to.
	// +optional
	PendingImage string `json:"pendingImage,omitempty"`

	// Upgrade is the phase of a change of image. It is absent once the meter is ready on the
	// new image. See docs/reference/status.md for each phase.
	// +optional
	Upgrade UpgradePhase `json:"upgrade,omitempty"`

	// Message says what the upgrade waits for.
	// +optional
	Message string `json:"message,omitempty"`
}

// UpgradePhase is the phase of a meter's change to another engine image.
// +kubebuilder:validation:Enum=Preflight;PreflightFailed;Queued;Halted;Restarting;Failed
type UpgradePhase string

// The phases of an upgrade. In the first four, the meter keeps its image.
const (
	UpgradePreflight       UpgradePhase = "Preflight"
	UpgradePreflightFailed UpgradePhase = "PreflightFailed"
	UpgradeQueued          UpgradePhase = "Queued"
	UpgradeHalted          UpgradePhase = "Halted"
	UpgradeRestarting      UpgradePhase = "Restarting"
	UpgradeFailed          UpgradePhase = "Failed"
)
