package controllers

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"path"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// A fault is a way in which one write goes wrong.
type fault string

const (
	refused    fault = "refused"     // it does not reach the API server
	answerLost fault = "answer lost" // it takes effect, and seems to fail
	crash      fault = "crash"       // neither it nor any later write of that reconcile is sent
	staleCache fault = "stale cache" // it succeeds, and the next reconcile reads what this one read
)

// lifecycles take a meter through every kind of write, and check how it ends.
var lifecycles = map[string]func(*faultyOperator){
	"streaming": func(o *faultyOperator) {
		o.allowOwnerChanges()
		sized := o.newClass(true)
		o.settle(sized("1Gi, whenDeleted: Delete"))
		o.bindClaim()
		o.setReadyReplicas(1)
		o.settle("")
		o.settle("{stateEpoch: 1, " + sized("2Gi")[1:])
		o.setReadyReplicas(1)
		o.settle("")

		o.checkStateOwned(o.await("Ready", "Serving", ""), false)
		equal(o.fixture, "size", o.claimSize(), "2Gi")
		equal(o.fixture, "recorded epoch", o.servedSpec().StateEpoch, 1)
		equal(o.fixture, "rollouts", get[appsv1.StatefulSet](o.fixture, meterName).Generation, 2)
		equal(o.fixture, "there is a Service", exists[corev1.Service](o.fixture, meterName), true)
		equal(o.fixture, "creations", o.created, []string{"secrets", "persistentvolumeclaims"})
	},
	"scaled directly": func(o *faultyOperator) {
		o.settle("{}")
		o.scaleStatefulSet(3)
		o.createFromTemplate(1, nil)
		o.bindVolume(o.createFromTemplate(2, nil))
		o.settle("")
		o.setReadyReplicas(1)
		o.settle("")

		o.await("Ready", "Serving", claimOf(2))
		equal(o.fixture, "replicas", o.wantedReplicas(), 1)
		equal(o.fixture, "claims", o.claimNames(), []string{stateClaim, claimOf(2)})
		equal(o.fixture, "creations", o.created, []string{"secrets", "persistentvolumeclaims"})
	},
	"renamed": renameLifecycle,
	"kafka": func(o *faultyOperator) {
		o.allowOwnerChanges()
		class := "storage: {storageClassName: " + o.createClass(true)
		o.settle(kafkaSpec("", "replicas: 2, "+class+", size: 1Gi, whenDeleted: Delete}", ""))
		o.bindClaims(2)
		o.setReadyReplicas(2)
		old := o.createReplica(1)
		o.settle(kafkaSpec("stateEpoch: 1", class+", size: 2Gi}", ""))
		o.setReadyReplicas(0)
		o.settle("")
		equal(o.fixture, "replicas while an old pod is left", o.wantedReplicas(), 0)
		o.remove(old)
		o.settle("")
		o.setReadyReplicas(1)
		o.settle("")

		o.checkClaims(o.await("Ready", "Serving", "1 of 1"), 2, "2Gi", false)
		equal(o.fixture, "edits of the StatefulSet", get[appsv1.StatefulSet](o.fixture, meterName).Generation, 3)
		equal(o.fixture, "creations", o.created, []string{"persistentvolumeclaims", "persistentvolumeclaims"})
	},
	"moved to kafka": func(o *faultyOperator) {
		r := o.newReplicaSet()
		r.start("{}")
		set, claim := get[appsv1.StatefulSet](o.fixture, meterName), get[corev1.PersistentVolumeClaim](o.fixture, stateClaim)
		o.settle(kafkaSpec("", "replicas: 2, http: {}", "importKeys: true"))
		equal(o.fixture, "replicas while the HTTP meter's pod is left", o.wantedReplicas(), 0)
		r.sync()
		r.sync()
		r.start("")

		o.settle(kafkaSpec("", "replicas: 2, http: {}", ""))
		r.expectUpdates(1)
		r.catchUp(1)
		r.expectUpdates(0)
		r.catchUp(0)
		o.await("Ready", "Serving", "2 of 2")
		equal(o.fixture, "there is a budget", exists[policyv1.PodDisruptionBudget](o.fixture, ownBudget), true)
		o.createBudget("mine", &metav1.LabelSelector{})
		o.settle("")

		equal(o.fixture, "there is a second budget", exists[policyv1.PodDisruptionBudget](o.fixture, ownBudget), false)
		equal(o.fixture, "the StatefulSet", get[appsv1.StatefulSet](o.fixture, meterName).UID, set.UID)
		equal(o.fixture, "the first pod's claim", get[corev1.PersistentVolumeClaim](o.fixture, stateClaim).UID, claim.UID)
		equal(o.fixture, "the served epoch is still recorded", exists[corev1.ConfigMap](o.fixture, servedEpoch), true)
		equal(o.fixture, "creations", o.created, []string{"secrets", "persistentvolumeclaims", "persistentvolumeclaims"})
	},
	"upgrade": func(o *faultyOperator) {
		r := o.newReplicaSet()
		r.start("{}")
		o.upgradeTo(nextImage)
		o.passPreflight()
		o.settle("")
		o.checkEngine(nextImage, v1alpha1.UpgradeRestarting)
		r.restart(false)

		o.checkEngine(nextImage, "")
		set := get[appsv1.StatefulSet](o.fixture, meterName)
		equal(o.fixture, "rollouts", set.Generation, 2)
		equal(o.fixture, "the meter still counts as restarting", isUpgrading(set), false)
		equal(o.fixture, "creations", o.created, []string{"secrets", "persistentvolumeclaims", "jobs"})
	},
	"exposed": exposeAndWithdraw,
	"batch": func(o *faultyOperator) {
		o.createFilesClaim()
		o.settle(batchSpec("1"))
		first := o.awaitJob("1")
		o.settle(batchSpec("2"))
		o.finishAndCleanUp(first)
		o.finishAndCleanUp(o.awaitJob("2"))
		o.settle(batchSpec("1"))

		o.await("Ready", "RunSucceeded", first.Name)
		equal(o.fixture, "runs", o.history(), []string{"Succeeded", "Succeeded"})
		equal(o.fixture, "creations", o.created, []string{"jobs", "jobs"})
	},
	"schedule": func(o *faultyOperator) {
		o.createFilesClaim()
		o.settle(nightly(""))
		o.backdate(get[v1alpha1.Deduplicator](o.fixture, meterName), "2099-05-18T02:30+02")
		interrupted := o.fire("2099-05-19T02:30+02")
		o.settle("")
		o.remove(interrupted)
		o.settle(nightly(`rerun: ["2020-05-18"]`))
		o.finishAndCleanUp(o.awaitRerun("", "2099-05-19T02:30"))
		o.finishAndCleanUp(o.awaitRerun("", "2020-05-18T02:30"))
		o.finish(o.fire("2099-05-20T02:30+02"), 0, summary)
		o.settle(batchSpec("1"))
		o.finishAndCleanUp(o.awaitJob("1"))

		equal(o.fixture, "runs", o.history(), []string{
			"Succeeded", "2099-05-20T02:30 Succeeded", "2020-05-18T02:30 Succeeded", "2099-05-19T02:30 Succeeded", "2099-05-18T02:30 Missed",
		})
		equal(o.fixture, "there is a CronJob", exists[batchv1.CronJob](o.fixture, meterName), false)
		equal(o.fixture, "creations", o.created, []string{"jobs", "jobs", "jobs"})
	},
}

// TestEachWriteFailsInTurn injects each fault into each write of each lifecycle. It counts
// created Jobs, so a run that happens twice is caught.
//
// A step, which is one call of settle, converges before the next begins. So one pass through
// a lifecycle fails the nth write of every step, and needs far fewer passes than writes.
func TestEachWriteFailsInTurn(t *testing.T) {
	t.Parallel()
	for name, run := range lifecycles {
		t.Run(name, func(t *testing.T) {
			faultless := newFaultyOperator(t, "", 0)
			run(faultless)
			t.Log("writes in each step:", faultless.stepWrites)
			for at := 1; at <= slices.Max(faultless.stepWrites); at++ {
				for _, kind := range []fault{refused, answerLost, crash, staleCache} {
					t.Run(fmt.Sprint(kind, " at ", at), func(t *testing.T) {
						o := newFaultyOperator(t, kind, at)
						run(o)
						for step, writes := range faultless.stepWrites {
							if writes >= at && o.stepWrites[step] < at {
								t.Errorf("the fault was not injected in step %d, which made %d writes", step, o.stepWrites[step])
							}
						}
					})
				}
			}
		})
	}
}

// A faultyOperator reconciles when a test says so, and one write of each step goes wrong.
type faultyOperator struct {
	*fixture
	reconciler *reconciler
	fault      fault
	at         int      // which write of each step has the fault, counting from 1
	writes     int      // made so far in the current step
	stepWrites []int    // made in each finished step
	created    []string // the resource of each object that was created

	crashed bool
	// cached holds the answers to this reconcile's cached reads, and stale those to repeat.
	cached, stale map[string][]byte
}

func newFaultyOperator(t *testing.T, kind fault, at int) *faultyOperator {
	t.Helper()
	t.Parallel()
	return newSerialFaultyOperator(t, kind, at)
}

func newSerialFaultyOperator(t *testing.T, kind fault, at int) *faultyOperator {
	t.Helper()
	o := &faultyOperator{fixture: newFixtureNamed(t, manualPrefix), fault: kind, at: at}
	o.reconciler = &reconciler{client: o.operatorClient(o.send), live: o.operatorClient(http.RoundTripper.RoundTrip), events: &events.FakeRecorder{}, image: testImage}
	o.reconciler.namespaces = []string{o.namespace}
	return o
}

// settle gives the meter that spec, if any, and reconciles until nothing is written.
func (o *faultyOperator) settle(spec string) {
	o.t.Helper()
	if spec != "" {
		o.setSpec(spec)
	}
	o.writes = 0
	for range 10 {
		before, wasStale := o.writes, o.stale != nil
		o.crashed, o.cached = false, map[string][]byte{}
		_, err := o.reconcile(o.reconciler)
		o.checkInvariants(get[v1alpha1.Deduplicator](o.fixture, meterName))
		o.checkOneJobIsActive()
		o.stale = nil
		if o.fault == staleCache && before < o.at && o.at <= o.writes {
			o.stale = o.cached
		}
		if err == nil && o.writes == before && !wasStale {
			o.stepWrites = append(o.stepWrites, o.writes)
			return
		}
	}
	o.t.Fatalf("it does not converge: %+v", get[v1alpha1.Deduplicator](o.fixture, meterName).Status)
}

func (o *faultyOperator) checkOneJobIsActive() {
	o.t.Helper()
	var jobs batchv1.JobList
	o.must(admin.List(o.t.Context(), &jobs, client.InNamespace(o.namespace), client.HasLabels{resources.LabelMeter}))
	if active := slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool { return jobEnd(&job) != nil }); len(active) > 1 {
		o.t.Errorf("%s and %s are active at once", active[0].Name, active[1].Name)
	}
}

func (o *faultyOperator) finishAndCleanUp(job *batchv1.Job) {
	o.t.Helper()
	o.finish(job, 0, summary)
	o.settle("")
	o.remove(job)
	o.settle("")
}

var errInjected = errors.New("an injected fault")

func (o *faultyOperator) send(next http.RoundTripper, req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet {
		return o.read(next, req)
	}
	o.writes++
	isFaulty := o.writes == o.at
	o.crashed = o.crashed || isFaulty && o.fault == crash
	if o.crashed || isFaulty && o.fault == refused {
		return nil, errInjected
	}
	response, err := next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if req.Method == http.MethodPost && response.StatusCode == http.StatusCreated && !req.URL.Query().Has("dryRun") {
		o.created = append(o.created, path.Base(req.URL.Path))
	}
	if isFaulty && o.fault == answerLost {
		return nil, errors.Join(errInjected, response.Body.Close())
	}
	return response, nil
}

func (o *faultyOperator) read(next http.RoundTripper, req *http.Request) (*http.Response, error) {
	url := req.URL.String()
	if answer, isStale := o.stale[url]; isStale {
		return http.ReadResponse(bufio.NewReader(bytes.NewReader(answer)), req)
	}
	response, err := next.RoundTrip(req)
	if err == nil && o.cached[url] == nil {
		o.cached[url], err = httputil.DumpResponse(response, true)
	}
	return response, err
}
