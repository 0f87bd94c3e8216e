package controllers

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/controllers/internal/resources"
)

// scaleStatefulSet does what kubectl scale statefulset does.
func (f *fixture) scaleStatefulSet(replicas int) {
	f.t.Helper()
	f.must(f.scaleObject(&appsv1.StatefulSet{ObjectMeta: f.named(meterName)}, replicas))
}

// createFromTemplate creates a claim as the StatefulSet's controller would, after an optional edit.
func (f *fixture) createFromTemplate(ordinal int, edit func(*corev1.PersistentVolumeClaim)) *corev1.PersistentVolumeClaim {
	f.t.Helper()
	set := get[appsv1.StatefulSet](f, meterName)
	claim := &set.Spec.VolumeClaimTemplates[0]
	claim.Namespace, claim.Name = f.namespace, claimOf(ordinal)
	maps.Copy(claim.Labels, set.Spec.Selector.MatchLabels)
	if edit != nil {
		edit(claim)
	}
	f.must(admin.Create(f.t.Context(), claim))
	return claim
}

// bindVolume does what the volume controller would.
func (f *fixture) bindVolume(claim *corev1.PersistentVolumeClaim) {
	f.t.Helper()
	if claim.Spec.VolumeName == "" {
		f.patch(claim, `{"metadata":{"annotations":{"pv.kubernetes.io/bound-by-controller":"yes"}},"spec":{"volumeName":"volume"}}`)
	}
	f.bindClaimNamed(claim.Name)
}

// claimNames leaves out the claims that have been deleted, whose finalizer nothing removes here.
func (f *fixture) claimNames() (names []string) {
	f.t.Helper()
	var claims corev1.PersistentVolumeClaimList
	f.must(admin.List(f.t.Context(), &claims, client.InNamespace(f.namespace)))
	for _, claim := range claims.Items {
		if claim.DeletionTimestamp == nil {
			names = append(names, claim.Name)
		}
	}
	return names
}

// nextSecond waits for the API server's timestamps, which are in whole seconds, to move on.
func nextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }

// newServingMeter returns an HTTP meter whose pod is ready, and which a test reconciles by itself.
func newServingMeter(t *testing.T, spec string) *faultyOperator {
	t.Helper()
	o := newFaultyOperator(t, "", 0)
	o.settle(spec)
	o.bindClaim()
	o.startFirstPod()
	return o
}

func (o *faultyOperator) startFirstPod() {
	o.t.Helper()
	o.setReadyReplicas(1)
	o.setPodStatus(o.createPod(), readyEngine)
	o.settle("")
}

func TestDirectScalingIsUndoneWithAnEvent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec, edit     string
		wanted, scaled int
		advice         string
	}{
		"HTTP up":       {"{}", "", 1, 3, "an HTTP meter runs only one pod"},
		"HTTP to zero":  {"{}", "", 1, 0, "set spec.suspend: true"},
		"suspended":     {"{}", "{suspend: true}", 0, 1, "remove spec.suspend"},
		"no replicas":   {"{}", "{streaming: {replicas: 0}}", 0, 1, "raise spec.streaming.replicas"},
		"Kafka up":      {kafkaSpec("", "replicas: 2", ""), "", 2, 5, "dedup/meter --replicas=5"},
		"Kafka down":    {kafkaSpec("", "replicas: 2", ""), "", 2, 1, "dedup/meter --replicas=1"},
		"Kafka to zero": {kafkaSpec("", "replicas: 2", ""), "", 2, 0, "dedup/meter --replicas=0"},
	} {
		t.Run(name, func(t *testing.T) {
			o := newFaultyOperator(t, "", 0)
			recorder := events.NewFakeRecorder(16)
			o.reconciler.events = recorder
			o.settle(c.spec)
			o.settle(c.edit)
			before := get[appsv1.StatefulSet](o.fixture, meterName)

			o.scaleStatefulSet(c.scaled)
			o.settle("")
			if c.scaled > 0 {
				equal(o.fixture, "replicas at once", int(o.wantedReplicas()), c.wanted)
			}
			o.setReadyReplicas(0)
			o.settle("")
			equal(o.fixture, "the StatefulSet", get[appsv1.StatefulSet](o.fixture, meterName).Spec, before.Spec)
			o.checkAtRest()

			reverts := eventsOf(recorder, "Warning ScalingReverted")
			if len(reverts) != 1 || !strings.Contains(reverts[0], fmt.Sprint("StatefulSet meter to ", c.scaled)) || !strings.Contains(reverts[0], c.advice) {
				t.Errorf("want one event that names the scaling and has %q, have %q", c.advice, reverts)
			}
		})
	}
}

// eventsOf empties the recorder, and returns the events that start with prefix.
func eventsOf(recorder *events.FakeRecorder, prefix string) (found []string) {
	for len(recorder.Events) > 0 {
		if e := <-recorder.Events; strings.HasPrefix(e, prefix) {
			found = append(found, e)
		}
	}
	return found
}

// The real recorder drops the text of an event that it treats as a repeat.
func TestEachScalingHasItsOwnEvent(t *testing.T) {
	f := newFixture(t)
	f.setSpec("{}")
	f.await("Reconciling", "ClaimNotBound", "")
	for _, replicas := range []int{2, 0} {
		f.scaleStatefulSet(replicas)
		f.awaitEvent("Warning", "ScalingReverted", fmt.Sprint("StatefulSet meter to ", replicas))
	}
	var all eventsv1.EventList
	f.must(admin.List(t.Context(), &all, client.InNamespace(f.namespace)))
	// The API server raises events of its own, as when it checks a new Service's address.
	own := slices.DeleteFunc(all.Items, func(e eventsv1.Event) bool { return e.ReportingController != resources.Manager })
	equal(f, "events", len(own), 2)
}

func TestScalingTheDeduplicatorIsNoDirectScaling(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	recorder := events.NewFakeRecorder(16)
	o.reconciler.events = recorder
	o.settle(kafkaSpec("", "", ""))
	for _, replicas := range []int{3, 0, 2} {
		o.must(o.scale(replicas))
		o.settle("")
		o.setReadyReplicas(0)
		o.settle("")
		equal(o.fixture, "replicas", int(o.wantedReplicas()), replicas)
	}
	o.settle(kafkaSpec("stateEpoch: 1", "replicas: 2", ""))
	equal(o.fixture, "events", eventsOf(recorder, "Warning ScalingReverted"), nil)
}

func TestDirectScalingDoesNotEndTheStopForANewEpoch(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.settle(kafkaSpec("", "replicas: 2", ""))
	o.setReadyReplicas(2)
	old := o.createReplica(1)
	o.settle(kafkaSpec("stateEpoch: 1", "replicas: 2", ""))
	o.setReadyReplicas(0)

	o.scaleStatefulSet(2)
	o.settle("")
	equal(o.fixture, "replicas while an old pod is left", o.wantedReplicas(), 0)
	o.remove(old)
	o.setReadyReplicas(0)
	o.settle("")
	equal(o.fixture, "replicas", o.wantedReplicas(), 2)
}

func TestOnlyTheFirstPodOfAnHTTPMeterGetsRequests(t *testing.T) {
	o := newServingMeter(t, "{}")
	o.scaleStatefulSet(2)
	pods := []*corev1.Pod{get[corev1.Pod](o.fixture, "meter-0"), o.createReplica(1)}
	selected := func() (names []string) {
		selector := labels.SelectorFromSet(get[corev1.Service](o.fixture, meterName).Spec.Selector)
		for _, pod := range pods {
			if selector.Matches(labels.Set(pod.Labels)) {
				names = append(names, pod.Name)
			}
		}
		return names
	}
	equal(o.fixture, "pods behind the Service", selected(), []string{"meter-0"})

	o.settle("")
	set := get[appsv1.StatefulSet](o.fixture, meterName)
	set.Status.ObservedGeneration, set.Status.Replicas = set.Generation, 2
	o.must(admin.Status().Update(t.Context(), set))
	o.settle("")
	o.await("Reconciling", "PodNotReady", "waiting for pod meter-1 to stop")

	o.settle(kafkaSpec("stateEpoch: 1", "replicas: 2", ""))
	equal(o.fixture, "pods behind a Kafka meter's Service", selected(), []string{"meter-0", "meter-1"})
}

func TestEmptyClaimsOfDirectScalingAreDeleted(t *testing.T) { //nolint:tparallel // Each subtest's fixture calls t.Parallel.
	t.Parallel()
	for _, whenDeleted := range []string{"Retain", "Delete"} {
		t.Run(whenDeleted, func(t *testing.T) {
			o := newServingMeter(t, "{streaming: {storage: {whenDeleted: "+whenDeleted+"}}}")
			recorder := events.NewFakeRecorder(16)
			o.reconciler.events = recorder
			nextSecond()
			o.scaleStatefulSet(3)
			o.bindVolume(o.createFromTemplate(1, nil))
			o.createFromTemplate(2, nil)
			o.settle("")
			equal(o.fixture, "claims while their pods may run", len(o.claimNames()), 3)

			o.setReadyReplicas(1)
			o.settle("")
			equal(o.fixture, "claims", o.claimNames(), []string{stateClaim})
			equal(o.fixture, "events", len(eventsOf(recorder, "Normal UnusedClaimDeleted")), 2)
			d := o.await("Ready", "Serving", "")
			equal(o.fixture, "the status names a claim", strings.Contains(d.Status.Conditions[0].Message, "state-meter"), false)
			o.checkAtRest()
		})
	}
}

func TestClaimsThatMayHoldStateAreKept(t *testing.T) { //nolint:tparallel // Each subtest's fixture calls t.Parallel.
	t.Parallel()
	for name, c := range map[string]struct {
		edit func(*corev1.PersistentVolumeClaim)
		then func(*faultyOperator)
	}{
		"with a label of the user's": {edit: func(c *corev1.PersistentVolumeClaim) { c.Labels["keep"] = "yes" }},
		"of a chosen volume":         {edit: func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = "chosen" }},
		"cloned": {edit: func(c *corev1.PersistentVolumeClaim) {
			c.Spec.DataSource = &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "other"}
		}},
		"with an owner": {edit: func(c *corev1.PersistentVolumeClaim) {
			c.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "other", UID: "1"}}
		}},
		// Its pod may have had another template.
		"older than the first pod": {then: func(o *faultyOperator) {
			o.remove(get[corev1.Pod](o.fixture, "meter-0"))
			o.startFirstPod()
		}},
		// In these two, nothing kept its pod from starting empty and accepting records.
		"older than the ConfigMap": {then: func(o *faultyOperator) { o.remove(get[corev1.ConfigMap](o.fixture, servedEpoch)) }},
		"older than the epoch": {then: func(o *faultyOperator) {
			o.settle("{stateEpoch: 1}")
			o.setReadyReplicas(1)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			o := newServingMeter(t, "{}")
			recorder := events.NewFakeRecorder(16)
			o.reconciler.events = recorder
			nextSecond()
			o.bindVolume(o.createFromTemplate(1, c.edit))
			if c.then != nil {
				c.then(o)
			}
			o.settle("")
			equal(o.fixture, "claims", o.claimNames(), []string{stateClaim, claimOf(1)})
			o.await("Ready", "Serving", claimOf(1))
			equal(o.fixture, "events", len(eventsOf(recorder, "Warning UnusedClaimsKept")), 1)
			o.checkAtRest()
		})
	}
}

func TestOthersClaimsAreNeitherDeletedNorReported(t *testing.T) {
	o := newServingMeter(t, "{}")
	o.createFromTemplate(1, func(c *corev1.PersistentVolumeClaim) { c.Labels = nil })
	o.createFromTemplate(2, func(c *corev1.PersistentVolumeClaim) {
		c.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "other", UID: "1", Controller: new(true)}}
	})
	o.createFromTemplate(3, func(c *corev1.PersistentVolumeClaim) { c.Name = "copy-of-state-meter-3" })
	o.checkAtRest()
}

func TestKafkaMeterKeepsEveryClaimThatHasAVolume(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.settle(kafkaSpec("", "replicas: 2", ""))
	o.bindClaims(2)
	o.settle(kafkaSpec("", "", ""))
	o.startFirstPod()
	nextSecond()

	o.scaleStatefulSet(4)
	o.bindVolume(o.createFromTemplate(2, nil))
	o.createFromTemplate(3, nil)
	o.settle("")
	o.setReadyReplicas(1)
	o.settle("")
	kept := []string{stateClaim, claimOf(1), claimOf(2)}
	equal(o.fixture, "claims", o.claimNames(), kept)
	// Scaling the Deduplicator down leaves a claim by design, so the status does not warn about it.
	o.await("Ready", "Serving", ": "+claimOf(2))
	o.checkAtRest()

	o.settle("{stateEpoch: 1}")
	o.remove(get[corev1.Pod](o.fixture, "meter-0"))
	o.startFirstPod()
	equal(o.fixture, "claims after leaving Kafka", o.claimNames(), kept)
	o.await("Ready", "Serving", claimOf(1)+", "+claimOf(2))
}

// The claim template keeps the first size, and this claim has no class that could grow it.
func TestClaimOfDirectScalingIsNotResized(t *testing.T) {
	o := newServingMeter(t, "{}")
	o.bindVolume(o.createFromTemplate(1, func(c *corev1.PersistentVolumeClaim) { c.Spec.Resources = newClaim().Spec.Resources }))
	o.settle("")
	o.await("Ready", "Serving", "")
}

// reconcileWith reconciles once, and lets onDelete answer or precede each deletion.
func (o *faultyOperator) reconcileWith(onDelete func() *http.Response) {
	o.t.Helper()
	c := o.operatorClient(func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		if req.Method == http.MethodDelete {
			if response := onDelete(); response != nil {
				return response, nil
			}
		}
		return next.RoundTrip(req)
	})
	_, err := o.reconcile(&reconciler{client: c, live: c, events: &events.FakeRecorder{}, image: testImage})
	o.must(err)
}

func TestClaimThatChangesMeanwhileIsNotDeleted(t *testing.T) {
	o := newServingMeter(t, "{}")
	claim, deletions := o.createFromTemplate(1, nil), 0
	o.reconcileWith(func() *http.Response {
		deletions++
		o.bindVolume(claim)
		return nil
	})
	equal(o.fixture, "attempts", deletions, 1)
	equal(o.fixture, "the claim is kept", slices.Contains(o.claimNames(), claim.Name), true)
}

func TestMeterStaysReadyWithoutPermissionToDeleteClaims(t *testing.T) {
	o := newServingMeter(t, "{}")
	o.createFromTemplate(1, nil)
	o.reconcileWith(func() *http.Response {
		answer := httptest.NewRecorder()
		answer.WriteHeader(http.StatusForbidden)
		return answer.Result()
	})
	o.await("Ready", "Serving", "lacks permission to delete them, so run kubectl delete pvc on: "+claimOf(1))
}
