package resources

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// A claim or a Secret is created once and then patched, so server-side apply cannot remove
// what has left commonMetadata. These annotations list the keys that came from there.
const (
	annotationCommonLabels      = "dedup.metering.dev/common-labels"
	annotationCommonAnnotations = "dedup.metering.dev/common-annotations"
)

func commonLabels(d *v1alpha1.Deduplicator) map[string]string {
	labels := map[string]string{}
	for key, value := range cmp.Or(d.Spec.CommonMetadata, &v1alpha1.CommonMetadata{}).Labels {
		labels[key] = string(value)
	}
	return labels
}

// objectLabels returns the labels to put on an object of d. A selector must use [Labels].
func objectLabels(d *v1alpha1.Deduplicator) map[string]string {
	return merged(commonLabels(d), Labels(d))
}

// objectAnnotations returns the annotations to put on an object of d.
func objectAnnotations(d *v1alpha1.Deduplicator) map[string]string {
	return cmp.Or(d.Spec.CommonMetadata, &v1alpha1.CommonMetadata{}).Annotations
}

// trackedAnnotations is objectAnnotations for an object that [SetCommonMetadata] updates.
func trackedAnnotations(d *v1alpha1.Deduplicator) map[string]string {
	lists := map[string]string{}
	for name, pairs := range map[string]map[string]string{annotationCommonLabels: commonLabels(d), annotationCommonAnnotations: objectAnnotations(d)} {
		if len(pairs) > 0 {
			lists[name] = strings.Join(slices.Sorted(maps.Keys(pairs)), ",")
		}
	}
	return merged(objectAnnotations(d), lists)
}

// SetCommonMetadata replaces the commonMetadata of a claim or Secret with d's, and reports
// whether that changed it.
func SetCommonMetadata(d *v1alpha1.Deduplicator, o metav1.Object) bool {
	labels, annotations := o.GetLabels(), o.GetAnnotations()
	o.SetLabels(merged(without(labels, strings.Split(annotations[annotationCommonLabels], ",")), commonLabels(d)))
	earlier := append(strings.Split(annotations[annotationCommonAnnotations], ","), annotationCommonLabels, annotationCommonAnnotations)
	o.SetAnnotations(merged(without(annotations, earlier), trackedAnnotations(d)))
	return !maps.Equal(labels, o.GetLabels()) || !maps.Equal(annotations, o.GetAnnotations())
}

// merged returns a new map. Where both have a key, over wins.
func merged(under, over map[string]string) map[string]string {
	both := make(map[string]string, len(under)+len(over))
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

func without(pairs map[string]string, keys []string) map[string]string {
	rest := maps.Clone(pairs)
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}
