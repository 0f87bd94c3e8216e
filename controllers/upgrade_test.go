package controllers

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// A meterGroup is several meters that serve, each in a namespace and with an operator of its own.
// Those operators share no memory, so what they agree on survives a restart.
type meterGroup []*replicaSet

func newMeterGroup(t *testing.T, size int) (g meterGroup) {
	t.Helper()
	t.Parallel()
	var namespaces []string
	for range size {
		r := newSerialFaultyOperator(t, "", 0).newReplicaSet()
		r.start("{}")
		g, namespaces = append(g, r), append(namespaces, r.o.namespace)
	}
	for _, r := range g {
		r.o.reconciler.namespaces, r.o.reconciler.upgrades.limit = namespaces, 2
	}
	return g
}

// upgradeTo changes the operator's image, and passes each preflight.
func (g meterGroup) upgradeTo(image string) {
	for _, r := range g {
		r.o.upgradeTo(image)
		if get[v1alpha1.Deduplicator](r.o.fixture, meterName).Status.Engine.Upgrade == v1alpha1.UpgradePreflight {
			r.o.passPreflight()
		}
	}
}

// expect reconciles the meters, and checks each one's image tag and phase.
func (g meterGroup) expect(want ...string) {
	g[0].o.t.Helper()
	got := make([]string, len(g))
	for range 2 {
		for i, r := range g {
			r.o.settle("")
			engine := get[v1alpha1.Deduplicator](r.o.fixture, meterName).Status.Engine
			equal(r.o.fixture, "the template's image", resources.ImageOf(new(r.o.template())).Name, engine.Image)
			got[i] = strings.TrimSpace(strings.TrimPrefix(engine.Image, "dedup:") + " " + string(engine.Upgrade))
		}
	}
	equal(g[0].o.fixture, "the meters", got, want)
}

func (r *replicaSet) restart(crashes bool) {
	r.o.t.Helper()
	r.crashes = crashes
	r.expectUpdates(0)
}

func TestOneMeterRestartsFirstAndThenAFewAtATime(t *testing.T) {
	g := newMeterGroup(t, 4)
	g.upgradeTo(nextImage)
	g.expect("next Restarting", "test Queued", "test Queued", "test Queued")
	g[3].o.await("Ready", "Serving", "the upgrade to dedup:next waits: other meters restart first")
	g[0].restart(false)
	g.expect("next", "next Restarting", "next Restarting", "test Queued")

	// A failure stops the rest, although there is room for another restart.
	g[1].restart(true)
	g[2].restart(false)
	g.expect("next", "next Failed", "next", "test Halted")
	g[3].o.await("Ready", "Serving", "the meter "+g[1].o.namespace+"/meter has not come back")
	g[3].o.must(testutil.CollectAndCompare(&g[3].o.reconciler.upgrades, strings.NewReader(fmt.Sprintf(`
# HELP dedup_operator_meter_upgrade 1 for the phase of a meter's engine upgrade. A meter that has none has no series.
# TYPE dedup_operator_meter_upgrade gauge
dedup_operator_meter_upgrade{deduplicator="meter",namespace=%q,phase="Halted"} 1
`, g[3].o.namespace))))

	// The meter that failed goes back first.
	g.upgradeTo(testImage.Name)
	g.expect("next Queued", "test Restarting", "next Queued", "test")
}

func TestAHaltLastsUntilTheMeterIsBack(t *testing.T) {
	g := newMeterGroup(t, 3)
	g[:2].upgradeTo(nextImage)
	g[0].restart(false)
	g[:2].expect("next", "next Restarting")
	failed := g[1]
	failed.restart(true)
	g[2:].upgradeTo(nextImage)
	g.expect("next", "next Failed", "test Halted")

	// Each of these hides the failure for a while, and there is room for another restart.
	failed.o.setPodStatus(failed.pods[0], "containerStatuses: [{name: dedup, state: {running: {}}}]")
	g.expect("next", "next Failed", "test Halted")
	failed.o.settle("{pod: {resources: {limits: {memory: 1Gi}}}}")
	g.expect("next", "next Failed", "test Halted")
	failed.o.remove(get[appsv1.StatefulSet](failed.o.fixture, meterName))
	g.expect("next", "next Failed", "test Halted")

	failed.restart(false)
	g.expect("next", "next", "next Restarting")
}

// The new engine may be what it needs.
func TestAMeterThatNeverCatchesUpIsUpgraded(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	r := o.newReplicaSet()
	r.start(replicatedSpec("", 1))
	r.report(0, "it reads the changelog")
	o.upgradeTo(nextImage)
	o.passPreflight()
	o.settle("")
	o.checkEngine(testImage.Name, v1alpha1.UpgradeQueued)

	d := o.await("Reconciling", "CatchingUp", "")
	meta.FindStatusCondition(d.Status.Conditions, v1alpha1.ConditionReady).LastTransitionTime.Time = time.Now().Add(-2 * brokenAfter)
	o.must(admin.Status().Update(t.Context(), d))
	// An operator that has just started does not know whether it has caught up meanwhile.
	o.reconciler.scraper.forget(client.ObjectKeyFromObject(r.pods[0]))
	o.settle("")
	o.checkEngine(testImage.Name, v1alpha1.UpgradeQueued)

	r.report(0, "it reads the changelog")
	o.settle("")
	o.checkEngine(nextImage, "")
}

func TestAMeterThatIsPinnedToTheImageProvesNothing(t *testing.T) {
	g := newMeterGroup(t, 3)
	g[0].o.settle("{pod: {image: " + nextImage + "}}")
	g[0].o.passPreflight()
	g[0].o.settle("")
	g[0].restart(false)
	g.upgradeTo(nextImage)
	g.expect("next", "next Restarting", "test Queued")
}

func TestWaysOutOfAHaltedUpgrade(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		act  func(meterGroup)
		want string
	}{
		"a fix": {func(g meterGroup) {
			g[0].o.settle("{pod: {resources: {limits: {memory: 1Gi}}}}")
			g.expect("next Failed", "test Halted")
			g[0].restart(false)
		}, "next Restarting"},
		"a recovery while the spec is blocked": {func(g meterGroup) {
			g[0].o.settle("{streaming: {http: {tlsSecretName: absent}}}")
			g[0].o.await("Reconciling", "SecretMissing", "")
			g[0].o.setPodStatus(g[0].pods[0], readyEngine)
			g[0].expectUpdates()
		}, "next Restarting"},
		"a deleted StatefulSet is none": {func(g meterGroup) {
			g[0].o.remove(get[appsv1.StatefulSet](g[0].o.fixture, meterName))
			g.expect("next Failed", "test Halted")
		}, "test Halted"},
		"a third image": {func(g meterGroup) {
			g.upgradeTo("dedup:third")
			g.expect("third Restarting", "test Queued")
			g[0].restart(false)
		}, "third Restarting"},
		"a rollback": {func(g meterGroup) {
			g.upgradeTo(testImage.Name)
			g.expect("test Restarting", "test")
			g[0].restart(false)
			g.expect("test", "test")
		}, "test"},
		"a pin":        {func(g meterGroup) { g[0].o.settle("{pod: {image: dedup:test}}") }, "next Restarting"},
		"a suspension": {func(g meterGroup) { g[0].o.settle("{suspend: true}") }, "next Restarting"},
		"a deletion that orphans the StatefulSet": {func(g meterGroup) {
			g[0].o.patch(get[appsv1.StatefulSet](g[0].o.fixture, meterName), `{"metadata":{"ownerReferences":null}}`)
		}, "next Restarting"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newMeterGroup(t, 2)
			g.upgradeTo(nextImage)
			g.expect("next Restarting", "test Queued")
			g[0].restart(true)
			g.expect("next Failed", "test Halted")
			c.act(g)
			g[1:].expect(c.want)
		})
	}
}

func TestMetersThatAreNotServingHoldNobodyUp(t *testing.T) {
	g := newMeterGroup(t, 4)
	broken, starting, suspended := g[0], g[1], g[2]
	broken.o.settle("{rolling: {duration: 1d}}")
	broken.restart(true)
	starting.o.settle("{rolling: {duration: 1d}}")
	suspended.o.settle("{suspend: true}")

	g.upgradeTo(nextImage)
	g.expect("next", "test Queued", "test", "next Restarting")
	broken.restart(true)
	g[3].restart(false)
	g.expect("next", "test Queued", "test", "next")

	starting.sync()
	suspended.o.settle("{}")
	g.expect("next", "next Restarting", "test Preflight", "next")
}

func TestARestartFailsOnlyAfterItsDeadlineOrWithANewPod(t *testing.T) {
	longAgo := time.Now().Add(-restartDeadline - time.Minute)
	pod := func(revision string, created time.Time, reason string) corev1.Pod {
		p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appsv1.StatefulSetRevisionLabel: revision}, CreationTimestamp: metav1.NewTime(created)}}
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
		return p
	}
	for name, c := range map[string]struct {
		since time.Time
		pods  []corev1.Pod
		want  bool
	}{
		"no pod yet":                       {time.Now(), nil, false},
		"no pod for long":                  {longAgo, nil, true},
		"a pod that is starting":           {time.Now(), []corev1.Pod{pod("new", time.Now(), "ContainerCreating")}, false},
		"a pod that never starts":          {longAgo, []corev1.Pod{pod("new", longAgo, "ContainerCreating")}, true},
		"a node that cannot pull":          {time.Now(), []corev1.Pod{pod("new", time.Now(), "ErrImagePull")}, true},
		"an old pod that fails":            {time.Now(), []corev1.Pod{pod("old", longAgo, "ErrImagePull")}, false},
		"many replicas, one after another": {longAgo, []corev1.Pod{pod("new", longAgo, ""), pod("new", time.Now(), "")}, false},
	} {
		set := &appsv1.StatefulSet{Status: appsv1.StatefulSetStatus{UpdateRevision: "new"}}
		set.Labels = map[string]string{resources.LabelUpgrading: strconv.FormatInt(c.since.Unix(), 10)}
		if got := hasFailedToRestart(set, c.pods); got != c.want {
			t.Errorf("%s: failed is %t", name, got)
		}
	}
}

// Every reconcile's cache was filled before any of them wrote.
func TestMetersThatAskAtOnceGetOneTurn(t *testing.T) {
	g := newMeterGroup(t, 4)
	g.upgradeTo(nextImage)
	o := g[0].o
	var asked, done sync.WaitGroup
	asked.Add(len(g))
	stale := o.operatorClient(func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL.RawQuery = strings.Replace(req.URL.RawQuery, "upgrading", "never-set", 1)
		return next.RoundTrip(req)
	})
	r := &reconciler{
		client: stale, live: o.reconciler.live, events: &events.FakeRecorder{}, image: o.reconciler.image, namespaces: o.reconciler.namespaces,
	}
	for _, member := range g {
		done.Go(func() {
			asked.Done()
			asked.Wait()
			if _, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Namespace: member.o.namespace, Name: meterName}}); err != nil {
				t.Error(err)
			}
		})
	}
	done.Wait()
	restarted := slices.DeleteFunc(slices.Clone(g), func(m *replicaSet) bool { return resources.ImageOf(new(m.o.template())).Name != nextImage })
	equal(o.fixture, "restarts", len(restarted), 1)
}

func TestOnlyMetersWithSomethingToDoAreWoken(t *testing.T) {
	halted := upgradeProgress{failed: "billing/calls"}
	many := func(u upgrade) map[types.NamespacedName]upgrade {
		meters := map[types.NamespacedName]upgrade{{Name: "first"}: restarting, {Name: "checked"}: {phase: v1alpha1.UpgradePreflight}}
		for i := range 1000 {
			meters[types.NamespacedName{Name: strconv.Itoa(i)}] = u
		}
		return meters
	}
	for name, c := range map[string]struct {
		progress upgradeProgress
		meters   upgrade
		want     int
	}{
		"no room":         {upgradeProgress{}, queued, 0},
		"room for two":    {upgradeProgress{free: 2}, queued, 2},
		"a new halt":      {halted, queued, 1000},
		"the same halt":   {halted, halted.halt(), 0},
		"another failure": {upgradeProgress{failed: "billing/other"}, halted.halt(), 1000},
		"the halt's end":  {upgradeProgress{}, halted.halt(), 1000},
	} {
		if got := len(c.progress.due(many(c.meters))); got != c.want {
			t.Errorf("%s: %d meters are woken, want %d", name, got, c.want)
		}
	}
}
