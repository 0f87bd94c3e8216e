package resources

import (
	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
)

const (
	witnessVolume = "dedup-previous"
	witnessDir    = "/etc/dedup/previous"
	witnessPath   = witnessDir + "/" + manifestFile
)

// Witness attests that a meter has had state under its epoch, so that the engine can
// tell a lost volume from a new meter. It is an object of its own because the volume
// cannot vouch for itself, and a change to the pod's template would restart the pod.
func Witness(d *v1alpha1.Deduplicator) (*corev1ac.ConfigMapApplyConfiguration, error) {
	manifest, err := encodeManifest(d.Name, v1alpha1.DeduplicatorSpec{StateEpoch: d.Spec.StateEpoch, Streaming: restoreAlone(d)})
	if err != nil {
		return nil, err
	}
	return corev1ac.ConfigMap(WitnessName(d), d.Namespace).
		WithLabels(Labels(d)).
		WithOwnerReferences(ownerReference(d)).
		WithData(map[string]string{manifestFile: manifest}), nil
}

func witnessIfAny(d *v1alpha1.Deduplicator) corev1.Volume {
	return corev1.Volume{Name: witnessVolume, VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: WitnessName(d)},
		Optional:             new(true),
	}}}
}
