package controllers

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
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
	f.Helper()
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}, Provisioner: "test", AllowVolumeExpansion: &expandable}
	f.must(admin.Create(f.Context(), class))
	return func(size string) string {
		return fmt.Sprintf("{streaming: {storage: {size: %s, storageClassName: %s}}}", size, class.Name)
	}
}

func (f *fixture) bindClaim() {
	f.Helper()
	claim := get[corev1.PersistentVolumeClaim](f, stateClaim)
	claim.Status.Phase = corev1.ClaimBound
	f.must(admin.Status().Update(f.Context(), claim))
}

func (f *fixture) claimSize() string {
	f.Helper()
	return get[corev1.PersistentVolumeClaim](f, stateClaim).Spec.Resources.Requests.Storage().String()
}

func TestClaimGrowsWithoutARestart(t *testing.T) {
	f := newFixture(t)
	sized := f.newClass(true)
	f.serve(sized("1Gi"))
	before := get[appsv1.StatefulSet](f, meterName)

	f.setSpec(sized("2Gi"))
	f.await("Reconciling", "ClaimNotBound", "2Gi")
	f.bindClaim()
	f.await("Ready", "Serving", "")
	equal(f, "size", f.claimSize(), "2Gi")
	equal(f, "StatefulSet version", get[appsv1.StatefulSet](f, meterName).ResourceVersion, before.ResourceVersion)
	f.checkAtRest()
}

func TestImpossibleStorageChangesAreRefused(t *testing.T) {
	f := newFixture(t)
	sized := f.newClass(false)
	f.serve(sized("2Gi"))
	f.bindClaim()

	f.setSpec(sized("1Gi"))
	f.await("Stalled", "StorageChangeRefused", "cannot shrink: write 2Gi")
	f.setSpec(sized("3Gi"))
	f.await("Stalled", "StorageChangeRefused", "cannot grow")
	f.setSpec(sized("2048Mi"))
	f.await("Ready", "Serving", "")

	before := get[appsv1.StatefulSet](f, meterName)
	f.setSpec("{onDuplicate: Pass, streaming: {storage: {size: 2Gi, storageClassName: other}}}")
	f.await("Stalled", "StorageChangeRefused", "cannot change its class")
	equal(f, "generation after the edit beside it", get[appsv1.StatefulSet](f, meterName).Generation, before.Generation+1)
	equal(f, "size", f.claimSize(), "2Gi")

	f.serve("{onDuplicate: Pass, streaming: {storage: {size: 2Gi}}}")
	f.checkAtRest()
}

func TestWhenDeletedDecidesWhoOwnsTheState(t *testing.T) {
	f := newFixture(t)
	f.serve("{}")
	for _, fate := range []string{"Retain", "Delete", "Retain"} {
		f.setSpec("{streaming: {storage: {whenDeleted: " + fate + "}}}")
		d := f.await("Ready", "Serving", "")
		equal(f, "claim is owned under "+fate, metav1.IsControlledBy(get[corev1.PersistentVolumeClaim](f, stateClaim), d), fate == "Delete")
		equal(f, "Secret is owned under "+fate, metav1.IsControlledBy(get[corev1.Secret](f, tokenSecret), d), fate == "Delete")
		f.checkAtRest()
	}
}

func TestSuccessorTakesOverRetainedState(t *testing.T) {
	f := newFixture(t)
	f.remove(f.serve("{}"))
	claim, secret := get[corev1.PersistentVolumeClaim](f, stateClaim), get[corev1.Secret](f, tokenSecret)

	f.setSpec("{streaming: {storage: {whenDeleted: Delete}}}")
	f.await("Reconciling", "AwaitingDeletion", "StatefulSet meter")
	// The garbage collector's part.
	f.remove(get[appsv1.StatefulSet](f, meterName))
	f.remove(get[corev1.Service](f, meterName))

	d := f.rollOut()
	taken := get[corev1.PersistentVolumeClaim](f, stateClaim)
	equal(f, "claim", taken.UID, claim.UID)
	equal(f, "claim is owned", metav1.IsControlledBy(taken, d), true)
	equal(f, "tokens", get[corev1.Secret](f, tokenSecret).Data, secret.Data)
}

func TestSuccessorAdoptsOrphans(t *testing.T) {
	f := newFixture(t)
	f.remove(f.serve("{}"))
	// What kubectl delete --cascade=orphan leaves, and what a restore brings back.
	const orphan = `{"metadata":{"ownerReferences":null,"managedFields":[{}]}}`
	set := get[appsv1.StatefulSet](f, meterName)
	f.patch(set, orphan)
	f.patch(get[corev1.Service](f, meterName), orphan)

	f.setSpec("{}")
	f.await("Ready", "Serving", "")
	adopted := get[appsv1.StatefulSet](f, meterName)
	equal(f, "StatefulSet is owned", metav1.IsControlledBy(adopted, get[v1alpha1.Deduplicator](f, meterName)), true)
	equal(f, "generation", adopted.Generation, set.Generation)
	f.checkAtRest()
}
