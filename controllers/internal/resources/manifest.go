package resources

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

const (
	// AnnotationManifest carries the engine's manifest on its pod. Unlike a
	// ConfigMap, it changes together with the pod, and unlike an argument, it is
	// not searched for $(VARIABLES).
	AnnotationManifest = "dedup.metering.dev/manifest"

	manifestVolume = "dedup-manifest"
	manifestDir    = "/etc/dedup/manifest"
	manifestFile   = "deduplicator.yaml"
	manifestPath   = manifestDir + "/" + manifestFile
)

func manifestFromAnnotation() corev1.Volume {
	annotation := &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.annotations['" + AnnotationManifest + "']"}
	return corev1.Volume{Name: manifestVolume, VolumeSource: corev1.VolumeSource{
		DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{Path: manifestFile, FieldRef: annotation}}},
	}}
}

// engineManifest returns d without what the engine does not read, so that an
// edit to the rest restarts no pod.
func engineManifest(d *v1alpha1.Deduplicator) (string, error) {
	spec := d.Spec
	spec.Pod, spec.Suspend, spec.Streaming = nil, false, snapshotSettings(d)
	spec.CommonMetadata = nil
	if kafka := Kafka(d).DeepCopy(); kafka != nil {
		// The engine's manifest has no namespace from which to work out the default.
		kafka.ConsumerGroup = manifest.ConsumerGroup(d)
		spec.Streaming = &v1alpha1.Streaming{Kafka: kafka}
	}
	if http := HTTP(d); http.ErrorRetention != "" || http.Output != nil || IsReplicatedAPI(d) {
		if spec.Streaming == nil {
			spec.Streaming = &v1alpha1.Streaming{}
		}
		spec.Streaming.HTTP = &v1alpha1.HTTP{ErrorRetention: http.ErrorRetention, Output: http.Output, AcceptRecords: http.AcceptRecords}
	}
	if spec.Batch != nil {
		spec.Batch = spec.Batch.DeepCopy()
		spec.Batch.Rerun = nil
	}
	return encodeManifest(metav1.ObjectMeta{Name: d.Name}, spec)
}

// snapshotSettings returns streaming settings that hold only d's backup and restore, or nil if it has neither.
func snapshotSettings(d *v1alpha1.Deduplicator) *v1alpha1.Streaming {
	storage := Storage(d)
	if storage.Backup == nil && storage.Restore == nil {
		return nil
	}
	return &v1alpha1.Streaming{Storage: &v1alpha1.Storage{Backup: storage.Backup, Restore: storage.Restore}}
}

func encodeManifest(metadata metav1.ObjectMeta, spec v1alpha1.DeduplicatorSpec) (string, error) {
	text, err := yaml.Marshal(v1alpha1.Deduplicator{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind},
		ObjectMeta: metadata,
		Spec:       spec,
	})
	if err != nil {
		return "", fmt.Errorf("encoding the engine's manifest: %w", err)
	}
	return string(text), nil
}
