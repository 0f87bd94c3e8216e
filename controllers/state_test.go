package controllers

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

// servedManifests returns the manifests in the served-epoch ConfigMap.
func (f *fixture) servedManifests() []*v1alpha1.Deduplicator {
	f.t.Helper()
	parsed, err := manifest.Parse([]byte(get[corev1.ConfigMap](f, servedEpoch).Data["deduplicator.yaml"]))
	f.must(err)
	return parsed
}

func (f *fixture) servedSpec() v1alpha1.DeduplicatorSpec {
	f.t.Helper()
	return f.servedManifests()[0].Spec
}

func TestStateIsRecordedOnlyOnceItExists(t *testing.T) {
	f := newFixture(t)
	pod := f.launch("{stateEpoch: 3}")
	f.checkAtRest()
	equal(f, "recorded before the engine was ready", exists[corev1.ConfigMap](f, servedEpoch), false)

	// A sidecar has state even while the pod is not ready.
	before := f.template()
	f.setPodStatus(pod, "initContainerStatuses: [{name: dedup, ready: true, state: {running: {}}}]")
	f.eventually(func() (bool, string) { return exists[corev1.ConfigMap](f, servedEpoch), "no served-epoch ConfigMap" })
	equal(f, "epoch", f.servedSpec().StateEpoch, 3)
	equal(f, "the template", f.template(), before)

	// The pod of the old epoch is no evidence for the new one.
	f.setSpec("{stateEpoch: 4}")
	f.await("Reconciling", "PodNotReady", "")
	f.setReadyReplicas(0)
	f.checkAtRest()
	equal(f, "epoch", f.servedSpec().StateEpoch, 3)
	f.rollOut()
	equal(f, "epoch", f.servedSpec().StateEpoch, 4)

	f.remove(get[corev1.ConfigMap](f, servedEpoch))
	f.eventually(func() (bool, string) {
		return exists[corev1.ConfigMap](f, servedEpoch), "the served-epoch ConfigMap was not recreated"
	})
}

func TestLostStateStallsUntilARestore(t *testing.T) {
	f := newFixture(t)
	f.serve("{}")
	f.setReadyReplicas(0)
	pod := f.createPod()
	f.setPodStatus(pod, "containerStatuses: "+crashLoop("dedup", "{exitCode: 4}"))
	f.await("Stalled", "StateLost", "set spec.streaming.storage.restore, or raise spec.stateEpoch")
	f.awaitEvent("Warning", "StateLost", "")
	f.checkAtRest()

	before := f.template()
	f.setSpec("{streaming: {storage: {restore: {claimName: files, path: monday.db}}}}")
	f.await("Reconciling", "ClaimMissing", "restore.claimName")
	equal(f, "the template", f.template(), before)

	f.createFilesClaim()
	f.remove(pod)
	f.await("Reconciling", "PodNotReady", "")
	equal(f, "a restore is recorded before it is made", f.servedSpec().Streaming, nil)
	f.rollOut()
	equal(f, "the first container", f.createPod().Spec.InitContainers[0].Args[0], "restore")
	equal(f, "the recorded restore", f.servedSpec().Streaming.Storage.Restore, &v1alpha1.Restore{ClaimName: "files", Path: "monday.db"})
	f.checkAtRest()
}

func TestEarlierRestoresStayRecorded(t *testing.T) {
	restoring := func(settings string) string {
		return "{streaming: {storage: {restore: {claimName: files, " + settings + "}}}}"
	}
	f := newBatchFixture(t)
	for _, spec := range []string{restoring("path: a"), restoring("path: b"), restoring("path: a, undelivered: Send"), "{}"} {
		f.serve(spec)
	}
	var paths []v1alpha1.Path
	for _, d := range f.servedManifests()[1:] {
		paths = append(paths, d.Spec.Streaming.Storage.Restore.Path)
	}
	equal(f, "earlier restores", paths, []v1alpha1.Path{"a", "b"})
	f.checkAtRest()

	f.setPodStatus(f.launch(restoring("path: b")), "containerStatuses: "+crashLoop("dedup", "{exitCode: 4}"))
	f.await("Stalled", "StateLost", "change its restoreID")
}
