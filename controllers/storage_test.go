package controllers

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func newClaim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

// newClass creates a storage class, and returns a function that gives the spec
// of a meter with that class and a size.
func (f *fixture) newClass(expandable bool) func(size string) string {
	f.t.Helper()
	class := f.createClass(expandable)
	return func(size string) string {
		return fmt.Sprintf("{streaming: {storage: {size: %s, storageClassName: %s}}}", size, class)
	}
}

func (f *fixture) createClass(expandable bool) (name string) {
	f.t.Helper()
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}, Provisioner: "test", AllowVolumeExpansion: &expandable}
	f.must(admin.Create(f.t.Context(), class))
	return class.Name
}

// bindClaim gives the claim a volume of the size that it asks for, unless it has one.
func (f *fixture) bindClaim() {
	f.t.Helper()
	f.bindClaimNamed(stateClaim)
}

func (f *fixture) bindClaimNamed(name string) {
	f.t.Helper()
	f.eventually(func() (bool, string) { return exists[corev1.PersistentVolumeClaim](f, name), "no claim " + name })
	if claim := get[corev1.PersistentVolumeClaim](f, name); claim.Status.Phase != corev1.ClaimBound {
		patch := client.MergeFrom(claim.DeepCopy())
		claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: claim.Spec.Resources.Requests}
		f.must(admin.Status().Patch(f.t.Context(), claim, patch))
	}
}

func (f *fixture) claimSize() string {
	f.t.Helper()
	return get[corev1.PersistentVolumeClaim](f, stateClaim).Spec.Resources.Requests.Storage().String()
}

func TestClaimGrowsWithoutARestart(t *testing.T) {
	f := newFixture(t)
	sized := f.newClass(true)
	f.serve(sized("1Gi"))
	before := get[appsv1.StatefulSet](f, meterName)

	f.setSpec(sized("2Gi"))
	f.await("Ready", "Serving", "")
	equal(f, "size", f.claimSize(), "2Gi")
	equal(f, "StatefulSet version", get[appsv1.StatefulSet](f, meterName).ResourceVersion, before.ResourceVersion)
	f.checkAtRest()
}

func TestClaimGrowsOnceBound(t *testing.T) {
	f := newFixture(t)
	sized := f.newClass(true)
	for _, size := range []string{"1Gi", "2Gi"} {
		f.setSpec(sized(size))
		f.await("Reconciling", "ClaimNotBound", stateClaim)
	}
	f.rollOut()
	equal(f, "size", f.claimSize(), "2Gi")
}

func (f *fixture) kubernetesMinor() string {
	f.t.Helper()
	version, err := discovery.NewDiscoveryClientForConfigOrDie(operatorConfig).ServerVersion()
	f.must(err)
	return strings.Split(version.GitVersion, ".")[1]
}

func TestFailedGrowthCanBeReverted(t *testing.T) {
	f := newFixture(t)
	sized := f.newClass(true)
	f.serve(sized("1Gi"))
	f.setSpec(sized("100Ti"))
	f.await("Ready", "Serving", "")
	equal(f, "size", f.claimSize(), "100Ti")

	f.setSpec(sized("1Gi"))
	f.await("Stalled", "StorageChangeRefused", "set the size to more than 1Gi")
	f.setSpec(sized("2Gi"))
	if f.kubernetesMinor() == "31" {
		f.await("Stalled", "StorageChangeRefused", "only from version 1.32: set the size back to 100Ti")
		return
	}
	f.await("Ready", "Serving", "")
	equal(f, "size", f.claimSize(), "2Gi")
	f.checkAtRest()
}

func TestClaimWithNoClassIsGivenOne(t *testing.T) {
	f := newFixture(t)
	f.setSpec("{}")
	f.await("Reconciling", "ClaimNotBound", "set spec.streaming.storage.storageClassName")

	f.setSpec("{streaming: {storage: {storageClassName: fast}}}")
	f.await("Reconciling", "ClaimNotBound", `class "fast"`)
	equal(f, "class", get[corev1.PersistentVolumeClaim](f, stateClaim).Spec.StorageClassName, new("fast"))
	f.rollOut()
	f.checkAtRest()
}

func TestClaimThatNeverBoundIsReplaced(t *testing.T) {
	t.Parallel()
	for mistake, storage := range map[string]string{
		"class": "{storageClassName: fsat, size: 1Gi}",
		"size":  "{storageClassName: fast, size: 1Pi}",
	} {
		t.Run(mistake, func(t *testing.T) {
			f := newFixture(t)
			advice := "kubectl delete -n " + f.namespace + " statefulset/meter pvc/" + stateClaim
			f.setSpec("{streaming: {storage: " + storage + "}}")
			f.await("Reconciling", "ClaimNotBound", advice)
			f.setSpec("{streaming: {storage: {storageClassName: fast, size: 1Gi}}}")
			f.await("Stalled", "StorageChangeRefused", advice)

			claim := get[corev1.PersistentVolumeClaim](f, stateClaim)
			f.patch(claim, `{"metadata":{"finalizers":null}}`) // As the PVC protection controller would.
			f.remove(get[appsv1.StatefulSet](f, meterName))
			f.remove(claim)
			f.rollOut()
			want := get[corev1.PersistentVolumeClaim](f, stateClaim).Spec
			equal(f, "class", want.StorageClassName, new("fast"))
			equal(f, "size", f.claimSize(), "1Gi")
			equal(f, "claim template", get[appsv1.StatefulSet](f, meterName).Spec.VolumeClaimTemplates[0].Spec, want)
		})
	}
}

func TestImpossibleStorageChangesAreRefused(t *testing.T) {
	f := newFixture(t)
	sized := f.newClass(false)
	f.serve(sized("2Gi"))

	f.setSpec(sized("1Gi"))
	f.await("Stalled", "StorageChangeRefused", "cannot shrink: set the size to 2Gi")
	f.setSpec(sized("3Gi"))
	f.await("Stalled", "StorageChangeRefused", "cannot grow")
	f.setSpec(sized("2048Mi"))
	f.await("Ready", "Serving", "")

	before := get[appsv1.StatefulSet](f, meterName)
	f.setSpec("{onDuplicate: Pass, streaming: {storage: {size: 2Gi, storageClassName: other}}}")
	f.await("Stalled", "StorageChangeRefused", "cannot change its class: set the field back")
	equal(f, "generation after the edit beside it", get[appsv1.StatefulSet](f, meterName).Generation, before.Generation+1)
	equal(f, "size", f.claimSize(), "2Gi")

	f.serve("{onDuplicate: Pass, streaming: {storage: {size: 2Gi}}}")
	f.checkAtRest()
}
