package main

import (
	"testing"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

func TestARevertReliesOnTheEpochThatTheOperatorRecorded(t *testing.T) {
	served := &v1alpha1.Deduplicator{Spec: v1alpha1.DeduplicatorSpec{StateEpoch: 1}}
	reliesOn := func(spec v1alpha1.DeduplicatorSpec) bool {
		return hasServedWith([]*v1alpha1.Deduplicator{served}, spec)
	}
	if reliesOn(v1alpha1.DeduplicatorSpec{}) {
		t.Error("epoch 0 counts as served without the annotation")
	}
	served.Annotations = map[string]string{manifest.AnnotationPreviousEpoch: "0"}
	if !reliesOn(v1alpha1.DeduplicatorSpec{}) || reliesOn(v1alpha1.DeduplicatorSpec{StateEpoch: 2}) {
		t.Error("the annotation must make epoch 0 count as served, and no other")
	}
}
