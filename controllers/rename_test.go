package controllers

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

const (
	oldClaim  = "state-old-0"
	adoptsOld = "{streaming: {storage: {claimName: " + oldClaim + "}}}"
)

// startOld creates the meter "old" in a namespace that the shared operator runs.
func (f *fixture) startOld(spec string) {
	f.t.Helper()
	f.must(admin.Create(f.t.Context(), f.document("old", spec)))
	f.bindClaimNamed(oldClaim)
	f.eventually(func() (bool, string) { return exists[appsv1.StatefulSet](f, "old"), "no StatefulSet old" })
}

// prune deletes a meter, and what the garbage collector would.
func (f *fixture) prune(name string) {
	f.t.Helper()
	for _, o := range []client.Object{
		&v1alpha1.Deduplicator{ObjectMeta: f.named(name)}, &appsv1.StatefulSet{ObjectMeta: f.named(name)},
		&corev1.Service{ObjectMeta: f.named(name)}, &corev1.ConfigMap{ObjectMeta: f.named(name + "-state-epoch")},
	} {
		f.must(client.IgnoreNotFound(admin.Delete(f.t.Context(), o)))
	}
}

// retain creates a bound claim as a deleted meter leaves it.
func (f *fixture) retain(meter string, annotations map[string]string) {
	f.t.Helper()
	claim := newClaim()
	claim.ObjectMeta = f.named(resources.TemplateClaimName(meter, 0))
	claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("10Gi")
	claim.Labels, claim.Annotations = resources.Labels(&v1alpha1.Deduplicator{ObjectMeta: f.named(meter)}), annotations
	f.must(admin.Create(f.t.Context(), claim))
	f.bindClaimNamed(claim.Name)
}

func (f *fixture) awaitNoClaimWarning() {
	f.t.Helper()
	f.eventually(func() (bool, string) {
		message := f.await("Ready", "Serving", "").Status.Conditions[0].Message
		return !strings.Contains(message, "claim"), message
	})
}

func (f *fixture) holderOf(claim string) string {
	f.t.Helper()
	return get[corev1.PersistentVolumeClaim](f, claim).Labels[resources.LabelMeter]
}

func (f *fixture) mountedClaim() string {
	f.t.Helper()
	return resources.MountedClaim(get[appsv1.StatefulSet](f, meterName))
}

func (o *faultyOperator) settleOther(name string) {
	o.t.Helper()
	c := o.operatorClient(http.RoundTripper.RoundTrip)
	r := &reconciler{client: c, live: c, events: &events.FakeRecorder{}, image: testImage}
	_, err := r.Reconcile(o.t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Namespace: o.namespace, Name: name}})
	o.must(err)
}

func TestRenameWarnsWhenThePruneComesLast(t *testing.T) {
	f := newFixture(t)
	f.startOld("{stateEpoch: 2}")
	f.serve("{}")
	f.awaitNoClaimWarning()

	f.prune("old")
	f.await("Ready", "Serving", "set spec.streaming.storage.claimName: state-old-0 and spec.stateEpoch: 2")
	f.awaitEvent("Warning", "RetainedClaimNotAdopted", "had the same rule")
	f.checkAtRest()

	f.patch(get[corev1.PersistentVolumeClaim](f, oldClaim), `{"metadata":{"annotations":{"`+annotationIgnore+`":"true"}}}`)
	f.awaitNoClaimWarning()
}

func TestWhichRetainedClaimsWarn(t *testing.T) {
	t.Parallel()
	const rule = "fields=all ignore=[] time=processing window=rolling"
	onHTTP, onKafka := map[string]string{annotationRule: rule}, map[string]string{annotationRule: rule, annotationConsumerGroup: "g"}
	for name, test := range map[string]struct {
		annotations map[string]string
		spec, want  string
	}{
		"the same rule":           {onHTTP, "{rolling: {duration: 1d}}", "which had the same rule"},
		"of the first release":    {nil, "{}", "which may have had the same rule"},
		"another rule":            {onHTTP, "{match: {ignoreFields: [a]}}", ""},
		"the previous rule":       {onHTTP, "{stateEpoch: 1, match: {ignoreFields: [a]}, previousRule: {}}", "which had the same rule"},
		"a restore":               {onHTTP, "{streaming: {storage: {restore: {claimName: files, path: a}}}}", ""},
		"a Kafka meter's":         {onKafka, "{}", ""},
		"Kafka in another group":  {onKafka, kafkaSpec("", "replicas: 1", ""), `consumerGroup: "g"`},
		"Kafka in the same group": {onKafka, kafkaSpec("", "replicas: 1", "consumerGroup: g"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			o := newFaultyOperator(t, "", 0)
			o.createFilesClaim()
			o.retain("old", test.annotations)
			o.settle(test.spec)
			message := get[v1alpha1.Deduplicator](o.fixture, meterName).Status.Conditions[0].Message
			if strings.Contains(message, oldClaim) != (test.want != "") || !strings.Contains(message, test.want) {
				t.Errorf("want %q, have %q", test.want, message)
			}
			equal(o.fixture, "series", testutil.CollectAndCount(&o.reconciler.metrics, "dedup_operator_meter_warning"), min(len(test.want), 1))
		})
	}
}

func TestOnlyAYoungMeterThatStartedEmptyWarns(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.createFilesClaim()
	o.retain("old", nil)
	o.settle("{}")
	m := &meter{operator: o.reconciler, d: get[v1alpha1.Deduplicator](o.fixture, meterName)}
	m.rule.Window.Duration = 48 * time.Hour
	// The API server sets the creation time of a claim, so this one is only in memory.
	warnings := func(age time.Duration) int {
		m.warnings = nil
		own := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(time.Now().Add(-age))}}
		m.d.CreationTimestamp = own.CreationTimestamp
		o.must(m.findClaimWarnings(t.Context(), own))
		return len(m.warnings)
	}
	equal(o.fixture, "warnings of a new meter", warnings(0), 1)
	equal(o.fixture, "warnings of a meter that is older than the claim", warnings(time.Hour), 0)

	now := time.Now()
	for age, want := range map[time.Duration]bool{time.Hour: true, 47 * time.Hour: true, 49 * time.Hour: false} {
		equal(o.fixture, "a meter misses keys after "+age.String(), m.missesEarlierKeys(now.Add(-age), now), want)
	}

	o.settle("{streaming: {storage: {restore: {claimName: files, path: a}}}}")
	o.setReadyReplicas(1)
	o.settle("")
	o.settle("{}")
	equal(o.fixture, "warnings after a restore", warnings(0), 0)
}

func TestRevertOfARenameWarnsOfTheClaimInBetween(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.settle("{}")
	o.bindClaim()
	nextSecond()
	o.retain("renamed", nil)
	o.settle("")
	equal(o.fixture, "warnings of a meter that was there all along", testutil.CollectAndCount(&o.reconciler.metrics, "dedup_operator_meter_warning"), 0)

	o.prune(meterName)
	o.settle("{}")
	o.await("Reconciling", "PodNotReady", "claim state-renamed-0 of the deleted Deduplicator renamed is newer")
}

func TestClaimIsAdoptedOnlyOnceNothingUsesIt(t *testing.T) {
	f := newFixture(t)
	f.setSpec(adoptsOld)
	f.await("Reconciling", "ClaimMissing", "storage.claimName")
	f.startOld("{stateEpoch: 2}")
	f.setSpec("{rolling: {duration: 9d}, " + adoptsOld[1:])
	f.await("Reconciling", "ClaimInUse", "which Deduplicator old uses")

	template := get[appsv1.StatefulSet](f, "old").Spec.Template
	pod := &corev1.Pod{ObjectMeta: f.named("old-0"), Spec: template.Spec}
	pod.Labels = template.Labels
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "state", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: oldClaim},
	}})
	f.must(admin.Create(t.Context(), pod))
	f.remove(get[v1alpha1.Deduplicator](f, "old"))
	f.await("Reconciling", "ClaimInUse", "until StatefulSet old")
	f.prune("old")
	f.await("Reconciling", "ClaimInUse", "until pod old-0")
	equal(f, "there is a StatefulSet", exists[appsv1.StatefulSet](f, meterName), false)

	f.remove(pod)
	f.await("Reconciling", "PodNotReady", "")
	f.awaitEvent("Normal", "ClaimAdopted", "from Deduplicator old")
	f.awaitEvent("Warning", "StateEpochChanged", "last used with stateEpoch 2")
	equal(f, "claims", f.claimNames(), []string{oldClaim})
	equal(f, "claim templates", len(get[appsv1.StatefulSet](f, meterName).Spec.VolumeClaimTemplates), 0)
	equal(f, "the engine expects state", exists[corev1.ConfigMap](f, servedEpoch), true)

	f.setReadyReplicas(0)
	f.setPodStatus(f.createPod(), "containerStatuses: "+crashLoop("dedup", "{exitCode: 4}"))
	f.await("Stalled", "StateLost", "claim state-old-0 holds no state")
	f.checkAtRest()
}

func TestOfTwoMetersOneAdoptsAClaim(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.retain("old", nil)
	o.must(admin.Create(t.Context(), o.document("rival", adoptsOld)))
	o.setSpec(adoptsOld)
	// The rival acts after this meter has found the claim free.
	c := o.operatorClient(func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		if req.Method == http.MethodPatch && strings.HasSuffix(req.URL.Path, oldClaim) {
			o.settleOther("rival")
		}
		return next.RoundTrip(req)
	})
	_, err := o.reconcile(&reconciler{client: c, live: c, events: &events.FakeRecorder{}, image: testImage})
	o.must(err)
	o.settle("")

	o.await("Reconciling", "ClaimInUse", "rival")
	equal(o.fixture, "the claim's meter", o.holderOf(oldClaim), "rival")
	equal(o.fixture, "there is a StatefulSet", exists[appsv1.StatefulSet](o.fixture, meterName), false)
}

func TestClaimsThatAreNotAdopted(t *testing.T) {
	f := newBatchFixture(t)
	f.setSpec("{streaming: {storage: {claimName: files, whenDeleted: Delete}}}")
	f.await("Stalled", "NameTaken", "claim files is not a meter's")
	equal(f, "owners", len(get[corev1.PersistentVolumeClaim](f, "files").OwnerReferences), 0)

	f.startOld("{streaming: {storage: {whenDeleted: Delete}}}")
	f.setSpec(adoptsOld)
	f.await("Reconciling", "ClaimInUse", "set its whenDeleted to Retain")
	f.prune("old")
	f.await("Reconciling", "AwaitingDeletion", oldClaim)
}

func TestClaimChangeWaitsForDelivery(t *testing.T) {
	f := newFixture(t)
	f.startOld("{}")
	f.prune("old")
	f.runRefusedEngine("127.0.10.1")
	pod := f.launch("{}")
	f.setPodStatus(pod, "{podIP: 127.0.10.1, "+readyEngine+"}")
	f.setReadyReplicas(1)

	f.setSpec(adoptsOld)
	f.await("Reconciling", "OutboxNotEmpty", "still serves from claim "+stateClaim)
	equal(f, "the mounted claim", f.mountedClaim(), stateClaim)
	equal(f, "the old claim's meter", f.holderOf(oldClaim), "old")

	// Suspending is the way to move without delivering.
	f.setSpec("{suspend: true, " + adoptsOld[1:])
	f.remove(pod)
	f.await("Ready", "Suspended", "")
	equal(f, "the claim of a paused meter", f.mountedClaim(), stateClaim)
	f.serve(adoptsOld)
	equal(f, "the mounted claim", f.mountedClaim(), oldClaim)
	f.awaitEvent("Warning", "ClaimLeftBehind", "statefulset/meter pvc/"+stateClaim)
	f.checkAtRest()

	f.setReadyReplicas(0)
	f.setPodStatus(f.createPod(), `conditions: [{type: PodScheduled, status: "False", message: volume node affinity conflict}]`)
	f.await("Reconciling", "PodNotReady", "may be in another zone")
}

func TestLeftClaimCanBeDrainedByAnotherMeter(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.retain("old", nil)
	o.settle("{streaming: {storage: {whenDeleted: Delete}}}")
	o.settle("{streaming: {storage: {whenDeleted: Delete, claimName: state-old-0}}}")
	o.must(admin.Create(t.Context(), o.document("drain", "{streaming: {storage: {claimName: "+stateClaim+"}}}")))
	o.settleOther("drain")
	equal(o.fixture, "its meter while the claim template names it", o.holderOf(stateClaim), meterName)

	o.remove(get[appsv1.StatefulSet](o.fixture, meterName))
	o.settle("")
	o.settleOther("drain")
	equal(o.fixture, "its meter", o.holderOf(stateClaim), "drain")
	equal(o.fixture, "its owners", len(get[corev1.PersistentVolumeClaim](o.fixture, stateClaim).OwnerReferences), 0)
}

func TestRemovingTheClaimNameLeavesThePodAlone(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.retain("old", nil)
	o.settle(adoptsOld)
	o.settle("{}")
	o.await("Stalled", "StorageChangeRefused", "set the field back")
	o.settle(kafkaSpec("stateEpoch: 1, suspend: true", "replicas: 1", ""))
	o.await("Ready", "Suspended", "")
	equal(o.fixture, "the mounted claim", o.mountedClaim(), oldClaim)

	o.remove(get[appsv1.StatefulSet](o.fixture, meterName))
	o.settle("{stateEpoch: 2}")
	equal(o.fixture, "the mounted claim", o.mountedClaim(), stateClaim)
	o.await("Reconciling", "ClaimNotBound", "has left claim "+oldClaim)
}

// The meter's backup folder has snapshots, so it has refused to start empty.
func TestARenamedMeterThatNeverStartedIsToldToAdopt(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.retain("old", nil)
	const storage = "{streaming: {storage: {backup: {url: 's3://backups/calls'}"
	o.settle(storage + "}}}")
	o.bindClaim()
	o.setReadyReplicas(0)
	o.setPodStatus(o.createPod(), "containerStatuses: "+crashLoop("dedup", "{exitCode: 4}"))
	o.settle("")
	message := get[v1alpha1.Deduplicator](o.fixture, meterName).Status.Conditions[0].Message
	if !strings.HasPrefix(message, "if this is a rename, set spec.streaming.storage.claimName: "+oldClaim) || strings.Contains(message, "started empty") {
		t.Errorf("the message is %q", message)
	}

	o.settle(storage + ", claimName: " + oldClaim + "}}}")
	message = get[v1alpha1.Deduplicator](o.fixture, meterName).Status.Conditions[0].Message
	if !strings.Contains(message, "has left claim "+stateClaim+", from which it never served") {
		t.Errorf("the message is %q", message)
	}
}

func TestARenamedMeterKeepsItsImageUntilTheNewOneHasPassed(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.must(admin.Create(t.Context(), o.document("old", "{}")))
	o.settleOther("old")
	o.bindClaimNamed(oldClaim)
	set := get[appsv1.StatefulSet](o.fixture, "old")
	set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1}
	o.must(admin.Status().Update(t.Context(), set))
	o.settleOther("old")

	o.reconciler.image.Name = "dedup:typo"
	o.prune("old")
	o.settle(adoptsOld)
	equal(o.fixture, "the image", resources.ImageOf(new(o.template())), testImage)
	o.checkEngine(testImage.Name, v1alpha1.UpgradePreflight)
}

// renameLifecycle adds claimName after the warning, and ends with the revert of the rename.
func renameLifecycle(o *faultyOperator) {
	o.allowOwnerChanges()
	storage := "{streaming: {storage: {storageClassName: " + o.createClass(true)
	o.must(admin.Create(o.t.Context(), o.document("old", storage+", size: 1Gi}}}")))
	o.settleOther("old")
	o.bindClaimNamed(oldClaim)
	o.prune("old")
	o.settle(storage + ", size: 1Gi}}}")
	o.bindClaim()
	o.await("Reconciling", "ClaimNotBound", "started empty")

	o.settle(storage + ", size: 2Gi, whenDeleted: Delete, claimName: state-old-0}}, stateEpoch: 1}")
	o.setReadyReplicas(1)
	o.settle("")
	d, claim := o.await("Ready", "Serving", "has left claim "+stateClaim), get[corev1.PersistentVolumeClaim](o.fixture, oldClaim)
	equal(o.fixture, "the mounted claim", o.mountedClaim(), oldClaim)
	equal(o.fixture, "its size", claim.Spec.Resources.Requests.Storage().String(), "2Gi")
	equal(o.fixture, "its epoch", claim.Annotations[annotationStateEpoch], "1")
	equal(o.fixture, "it is owned", metav1.IsControlledBy(claim, d), true)

	o.settle(storage + ", size: 2Gi, claimName: state-old-0}}, stateEpoch: 1}")
	o.checkStateOwned(d, false)
	o.must(admin.Create(o.t.Context(), o.document("old", storage+", size: 2Gi}}, stateEpoch: 1}")))
	o.settleOther("old")
	equal(o.fixture, "its meter before the prune", o.holderOf(oldClaim), meterName)
	o.prune(meterName)
	o.settleOther("old")
	equal(o.fixture, "its meter after the revert", o.holderOf(oldClaim), "old")
	equal(o.fixture, "the old meter runs", exists[appsv1.StatefulSet](o.fixture, "old"), true)
}
