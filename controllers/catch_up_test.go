package controllers

import (
	"crypto/sha256"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
)

// A replicaSet plays the StatefulSet's controller, the kubelet and the scraper, beside an
// operator that reconciles when told to. The end-to-end tests have the real ones.
type replicaSet struct {
	o    *faultyOperator
	pods map[int]*corev1.Pod
	// crashes makes the pods that start from now on fail.
	crashes bool
}

func (o *faultyOperator) newReplicaSet() *replicaSet {
	o.reconciler.scraper.samples = map[types.NamespacedName]sample{}
	return &replicaSet{o: o, pods: map[int]*corev1.Pod{}}
}

// start settles on that spec, if any, with every pod running and caught up.
func (r *replicaSet) start(spec string) {
	r.o.t.Helper()
	r.o.settle(spec)
	r.o.bindClaims(int(r.o.wantedReplicas()))
	r.sync()
	for ordinal := range r.pods {
		r.report(ordinal, "")
	}
	r.o.settle("")
	r.expectUpdates()
	r.o.await("Ready", "Serving", "")
}

// sync makes one pass as the StatefulSet's controller does. From the highest ordinal down to the
// partition, it replaces the first outdated pod, unless an updated one is not ready. It
// returns the ordinal of the pod that it replaced, or -1.
func (r *replicaSet) sync() (replaced int) {
	f := r.o.fixture
	f.t.Helper()
	set := get[appsv1.StatefulSet](f, meterName)
	replicas, status := int(*set.Spec.Replicas), &set.Status
	status.ObservedGeneration, status.UpdateRevision = set.Generation, fmt.Sprintf("%.8x", sha256.Sum256([]byte(set.Spec.Template.String())))
	f.must(admin.Status().Update(f.t.Context(), set))

	replaced, hadSurplus := -1, len(r.pods) > replicas
	for ordinal := replicas - 1; ordinal >= int(partitionOf(set)) && r.pods[ordinal] != nil; ordinal-- {
		if !isCurrent(set, r.pods[ordinal]) {
			replaced = ordinal
			break
		}
		if !engineStatus(r.pods[ordinal]).Ready {
			break
		}
	}
	for ordinal, pod := range r.pods {
		if ordinal == replaced || ordinal >= replicas {
			f.remove(pod)
			delete(r.pods, ordinal)
		}
	}
	status.Replicas, status.UpdatedReplicas, status.ReadyReplicas = *set.Spec.Replicas, 0, 0
	for ordinal := range replicas {
		if r.pods[ordinal] == nil {
			r.create(set, ordinal)
		}
		if isCurrent(set, r.pods[ordinal]) {
			status.UpdatedReplicas++
		}
		if engineStatus(r.pods[ordinal]).Ready {
			status.ReadyReplicas++
		}
	}
	if isRolledOut(set) && !hadSurplus {
		status.CurrentRevision = status.UpdateRevision
	}
	f.must(admin.Status().Update(f.t.Context(), set))
	return replaced
}

func (r *replicaSet) create(set *appsv1.StatefulSet, ordinal int) {
	f := r.o.fixture
	f.t.Helper()
	if ordinal < int(partitionOf(set)) && set.Status.CurrentRevision != set.Status.UpdateRevision {
		f.t.Errorf("pod %d is made from the old template", ordinal)
	}
	r.pods[ordinal] = f.createReplica(ordinal)
	if r.crashes {
		f.setPodStatus(r.pods[ordinal], "containerStatuses: "+crashLoop("dedup", `{exitCode: 2, message: "dedup: a bad edit"}`))
		return
	}
	f.setPodStatus(r.pods[ordinal], readyEngine)
	r.report(ordinal, "it reads the changelog")
}

func (r *replicaSet) report(ordinal int, whyNotReady string) {
	pod := r.pods[ordinal]
	r.o.reconciler.scraper.set(client.ObjectKeyFromObject(pod), sample{pod: pod.UID, whyNotReady: whyNotReady, catchingUp: whyNotReady != ""})
}

func (r *replicaSet) catchUp(ordinal int) {
	r.o.t.Helper()
	r.report(ordinal, "")
	r.o.settle("")
}

// expectUpdates lets the controller and the operator take turns, until neither has work.
func (r *replicaSet) expectUpdates(want ...int) {
	r.o.t.Helper()
	var got []int
	for range 10 {
		replaced, before := r.sync(), get[appsv1.StatefulSet](r.o.fixture, meterName).Generation
		r.o.settle("")
		if replaced >= 0 {
			got = append(got, replaced)
		} else if get[appsv1.StatefulSet](r.o.fixture, meterName).Generation == before {
			equal(r.o.fixture, "the pods that were replaced", got, want)
			return
		}
	}
	r.o.t.Fatal("the StatefulSet is rewritten again and again")
}

func replicatedSpec(spec string, replicas int) string {
	return kafkaSpec(spec, fmt.Sprint("http: {}, replicas: ", replicas), "")
}

func TestARolloutWaitsForEachReplicaToCatchUp(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*replicaSet){
		"an edit": func(r *replicaSet) { r.o.settle(replicatedSpec("rolling: {duration: 7d}", 3)) },
		"an upgrade": func(r *replicaSet) {
			r.o.upgradeTo(nextImage)
			r.o.passPreflight()
			r.o.settle("")
		},
		"kubectl rollout restart, while the operator is away": func(r *replicaSet) {
			r.o.patch(get[appsv1.StatefulSet](r.o.fixture, meterName), `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"now"}}}}}`)
			equal(r.o.fixture, "the partition", partitionOf(get[appsv1.StatefulSet](r.o.fixture, meterName)), 2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newFaultyOperator(t, "", 0)
			r := o.newReplicaSet()
			r.start(replicatedSpec("", 3))

			edit(r)
			for ordinal := 2; ordinal >= 0; ordinal-- {
				r.expectUpdates(ordinal)
				o.await("Reconciling", "CatchingUp", fmt.Sprintf("2 of 3 replicas are ready; pod meter-%d is not ready: it reads the changelog", ordinal))
				equal(o.fixture, "the meter keeps its turn", isUpgrading(get[appsv1.StatefulSet](o.fixture, meterName)), o.reconciler.image != testImage)
				r.catchUp(ordinal)
			}
			r.expectUpdates()
			o.await("Ready", "Serving", "3 of 3 replicas serve on http://meter."+o.namespace+".svc:8080 and read the topic usage")
			equal(o.fixture, "the partition between rollouts", partitionOf(get[appsv1.StatefulSet](o.fixture, meterName)), 2)
			o.checkAtRestWith(o.reconciler.image)
		})
	}
}

func TestABadEditStopsAtOneReplicaAndCanBeCorrected(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	r := o.newReplicaSet()
	r.start(replicatedSpec("", 3))

	r.crashes = true
	o.settle(replicatedSpec("rolling: {duration: 1d}", 3))
	r.expectUpdates(2)
	o.await("Stalled", "StartRefused", "a bad edit")

	// This one takes requests, and never catches up.
	r.crashes = false
	o.settle(replicatedSpec("rolling: {duration: 2d}", 3))
	r.expectUpdates(2)

	o.settle(replicatedSpec("", 3))
	r.expectUpdates(2)
	r.catchUp(2)
	r.expectUpdates()
	o.await("Ready", "Serving", "3 of 3")
}

// The other replicas cannot catch up until the first has imported its keys.
func TestACorrectionReachesABrokenReplicaThatTheOthersWaitFor(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	r := o.newReplicaSet()
	r.start(replicatedSpec("", 3))
	o.setPodStatus(r.pods[0], "containerStatuses: "+crashLoop("dedup", `{exitCode: 137, reason: OOMKilled}`))
	r.report(1, "waiting for the keys to be imported")

	o.settle(replicatedSpec("pod: {resources: {limits: {memory: 1Gi}}}", 3))
	r.expectUpdates(2, 1, 0)
}

// The first replica takes requests while it tries to deliver its old outbox, so it does not look broken.
func TestACorrectionReachesAnImportThatCannotFinish(t *testing.T) {
	importing := func(url string) string {
		return kafkaSpec("", "replicas: 3, http: {output: {url: '"+url+"'}}", "importKeys: true")
	}
	o := newFaultyOperator(t, "", 0)
	r := o.newReplicaSet()
	r.start(importing("http://wrong"))
	r.report(0, "importing the keys")
	r.report(1, "waiting for the keys to be imported")

	o.settle(importing("http://billing"))
	r.expectUpdates(2, 1, 0)
}

func TestNewReplicasStartFromTheNewTemplate(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	r := o.newReplicaSet()
	r.start(replicatedSpec("", 2))

	o.settle(replicatedSpec("rolling: {duration: 7d}", 4))
	r.expectUpdates()
	r.catchUp(3)
	r.catchUp(2)
	r.expectUpdates(1)
}

func TestNoReplicaComesBackWithTheOldEpoch(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	r := o.newReplicaSet()
	r.start(replicatedSpec("", 2))

	o.settle(replicatedSpec("stateEpoch: 1", 2))
	r.sync()
	o.settle("")
	equal(o.fixture, "replicas while the old template is the current revision", o.wantedReplicas(), 0)
	r.sync()
	r.start("")
}

func TestAddingAndRemovingHTTPRollsTheReplicas(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	r := o.newReplicaSet()
	r.start(kafkaSpec("", "replicas: 2", ""))
	before := get[appsv1.StatefulSet](o.fixture, meterName).Spec

	o.settle(replicatedSpec("", 2))
	equal(o.fixture, "there is a token", exists[corev1.Secret](o.fixture, tokenSecret), true)
	r.expectUpdates(1)

	o.settle(kafkaSpec("", "replicas: 2", ""))
	r.expectUpdates(1)
	equal(o.fixture, "the StatefulSet", get[appsv1.StatefulSet](o.fixture, meterName).Spec, before)
}

func TestStatusNamesTheReplicaWhoseSidecarFails(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	r := o.newReplicaSet()
	r.start(replicatedSpec("", 2))
	o.setPodStatus(r.pods[1], "{initContainerStatuses: [{name: dedup, ready: true}], containerStatuses: "+crashLoop("meter", "{exitCode: 1}")+"}")
	set := get[appsv1.StatefulSet](o.fixture, meterName)
	set.Status.ReadyReplicas = 1
	o.must(admin.Status().Update(t.Context(), set))
	o.settle("")
	o.await("Reconciling", "PodNotReady", "pod meter-1 keeps restarting its container meter")
}

func TestReadyMeansCaughtUpThoughThePodTakesRequests(t *testing.T) {
	const running = "{podIP: 127.0.17.1, " + readyEngine + "}"
	f := newFixture(t)
	pod := f.launch(replicatedSpec("", 1))
	f.setPodStatus(pod, running)
	f.setReadyReplicas(1)
	f.await("Reconciling", "PodNotReady", "allow the operator to reach port 8080")

	f.runEngine("127.0.17.1", mockEngine{catchingUp: 1, whyNotReady: "it reads the changelog"})
	f.patch(pod, `{"metadata":{"annotations":{"scrape":"1"}}}`)
	f.await("Reconciling", "CatchingUp", "0 of 1 replicas are ready; pod meter-0 is not ready: it reads the changelog")

	f.runEngine("127.0.17.1", mockEngine{deduplicating: 1, deliveryPaused: true})
	f.patch(pod, `{"metadata":{"annotations":{"scrape":"2"}}}`)
	f.await("Ready", "Serving", deliveryPaused.message)
	f.awaitLag(&v1alpha1.KafkaStatus{Partitions: 1, LagMessages: 7, LagSeconds: 1})

	// It takes over more partitions. The pod does not change, so only polling can notice.
	f.runEngine("127.0.17.1", mockEngine{deduplicating: 1, catchingUp: 1, whyNotReady: "it reads another changelog"})
	f.await("Reconciling", "CatchingUp", "it reads another changelog")
}
