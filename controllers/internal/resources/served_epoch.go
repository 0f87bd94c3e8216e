package resources

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

const (
	servedEpochVolumeName = "dedup-previous"
	servedEpochDir        = "/etc/dedup/previous"
	servedEpochPath       = servedEpochDir + "/" + manifestFile

	maxRecordedRestores = 100
)

// ServedEpoch builds the ConfigMap which records that a meter has served under its
// stateEpoch, so that the engine can tell a lost volume from a new meter. The record
// cannot be on the volume, which may be lost, or in the pod template, whose change would
// restart the pod.
//
// It holds one manifest for the current spec and one for each earlier restore, so that a
// Git revert cannot repeat a restore. The earlier ones are copied from last, which may be
// nil.
func ServedEpoch(d *v1alpha1.Deduplicator, last *corev1.ConfigMap) (*corev1ac.ConfigMapApplyConfiguration, error) {
	specs := []v1alpha1.DeduplicatorSpec{{StateEpoch: d.Spec.StateEpoch, Streaming: restoreIdentity(d)}}
	// A revert to the previous rule relies on the state too.
	var annotations map[string]string
	if previous := d.Spec.PreviousRule; previous != nil {
		annotations = map[string]string{manifest.AnnotationPreviousEpoch: fmt.Sprint(previous.StateEpoch)}
	}
	// A ConfigMap that was corrupted by hand is rewritten from scratch.
	earlier, _ := manifest.Parse([]byte(cmp.Or(last, &corev1.ConfigMap{}).Data[manifestFile]))
	for _, e := range earlier {
		if restore := restoreIdentity(e); restore != nil && !reflect.DeepEqual(restore, specs[0].Streaming) && len(specs) <= maxRecordedRestores {
			specs = append(specs, v1alpha1.DeduplicatorSpec{Streaming: restore})
		}
	}
	documents := make([]string, len(specs))
	for i, spec := range specs {
		var err error
		documents[i], err = encodeManifest(metav1.ObjectMeta{Name: d.Name, Annotations: annotations}, spec)
		if err != nil {
			return nil, err
		}
	}
	return corev1ac.ConfigMap(ServedEpochName(d), d.Namespace).
		WithLabels(objectLabels(d)).
		WithAnnotations(objectAnnotations(d)).
		WithOwnerReferences(ownerReference(d)).
		WithData(map[string]string{manifestFile: strings.Join(documents, "---\n")}), nil
}

// RecordsARestore reports whether a served-epoch ConfigMap lists any restore.
func RecordsARestore(served *corev1.ConfigMap) bool {
	recorded, _ := manifest.Parse([]byte(served.Data[manifestFile]))
	return slices.ContainsFunc(recorded, func(d *v1alpha1.Deduplicator) bool { return Storage(d).Restore != nil })
}

// restoreIdentity returns streaming settings that hold only what identifies d's restore, or nil if it has none.
func restoreIdentity(d *v1alpha1.Deduplicator) *v1alpha1.Streaming {
	restore := manifest.RestoreIdentity(Storage(d).Restore)
	if restore == nil {
		return nil
	}
	return &v1alpha1.Streaming{Storage: &v1alpha1.Storage{Restore: restore}}
}

// withServedEpoch makes an engine container check its state against the served-epoch
// ConfigMap.
func withServedEpoch(c corev1.Container) corev1.Container {
	c.Args = append(c.Args, "--previous", servedEpochPath)
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: servedEpochVolumeName, MountPath: servedEpochDir, ReadOnly: true})
	return c
}

func servedEpochVolume(d *v1alpha1.Deduplicator) corev1.Volume {
	return corev1.Volume{Name: servedEpochVolumeName, VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: ServedEpochName(d)},
		Optional:             new(true),
	}}}
}
