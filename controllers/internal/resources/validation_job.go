package resources

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
)

// HasSpec reports whether set was last applied with the spec of want.
func HasSpec(set *appsv1.StatefulSet, want *appsv1ac.StatefulSetApplyConfiguration) bool {
	return set.Annotations[annotationSpec] == want.Annotations[annotationSpec]
}

// ValidationJob has the pod of set, for a dry run. It must never be created.
func ValidationJob(set *appsv1ac.StatefulSetApplyConfiguration) (*batchv1.Job, error) {
	template, err := Convert[corev1.PodTemplateSpec](set.Spec.Template)
	if err != nil {
		return nil, err
	}
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	// The StatefulSet's controller adds this volume to each pod.
	template.Spec.Volumes = append(template.Spec.Volumes, claimVolume(stateVolume, stateVolume))
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: *set.Name + "-dry-run", Namespace: *set.Namespace, Labels: set.Labels},
		Spec:       batchv1.JobSpec{Template: *template},
	}, nil
}
