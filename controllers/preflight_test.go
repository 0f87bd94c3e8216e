package controllers

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

const (
	nextImage = "dedup:next"
	// newField is one that the first release lacks.
	newField = "ledger: {groupBy: [subject]}"
)

func (f *fixture) preflights() []batchv1.Job {
	f.t.Helper()
	var jobs batchv1.JobList
	f.must(admin.List(f.t.Context(), &jobs, client.InNamespace(f.namespace), client.MatchingLabels{resources.LabelComponent: resources.ComponentPreflight}))
	return jobs.Items
}

// awaitPreflight returns the preflight Job that has not finished.
func (f *fixture) awaitPreflight() *batchv1.Job {
	f.t.Helper()
	var active []batchv1.Job
	f.eventually(func() (bool, string) {
		active = slices.DeleteFunc(f.preflights(), func(job batchv1.Job) bool { return jobEnd(&job) != nil })
		return len(active) == 1, "there is not exactly one preflight Job that is active"
	})
	return &active[0]
}

func (f *fixture) passPreflight() {
	f.t.Helper()
	f.finish(f.awaitPreflight(), 0, "")
}

func (f *fixture) refusePreflight() {
	f.t.Helper()
	f.finish(f.awaitPreflight(), 2, "dedup: spec.ledger: is not a field")
}

func (f *fixture) failToPull() *batchv1.Job {
	f.t.Helper()
	job := f.awaitPreflight()
	f.setPodStatus(f.startPod(job), "containerStatuses: [{name: dedup-manifest, state: {waiting: {reason: ImagePullBackOff}}}]")
	return job
}

func (f *fixture) checkEngine(image string, phase v1alpha1.UpgradePhase) {
	f.t.Helper()
	engine := get[v1alpha1.Deduplicator](f, meterName).Status.Engine
	equal(f, "status.engine", []string{engine.Image, string(engine.Upgrade)}, []string{image, string(phase)})
}

func (f *fixture) cronTemplate() corev1.PodTemplateSpec {
	f.t.Helper()
	return get[batchv1.CronJob](f, meterName).Spec.JobTemplate.Spec.Template
}

// upgradeTo restarts the operator with that engine image.
func (o *faultyOperator) upgradeTo(image string) {
	o.t.Helper()
	o.reconciler.image.Name = image
	o.settle("")
}

func hasNewField(template corev1.PodTemplateSpec) bool {
	return strings.Contains(template.Annotations[resources.AnnotationManifest], "ledger")
}

func TestAnImageThatCannotBePulledRestartsNothing(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	r := o.newReplicaSet()
	r.start("{}")
	before := get[appsv1.StatefulSet](o.fixture, meterName)

	o.reconciler.image.PullPolicy = corev1.PullAlways
	o.upgradeTo("dedup:typo")
	o.checkEngine(testImage.Name, v1alpha1.UpgradePreflight)
	job := o.failToPull()
	o.settle("")
	d := o.await("Ready", "Serving", "the upgrade to dedup:typo waits: the image dedup:typo has not passed the check by Job "+job.Name+": it cannot be pulled")
	o.checkEngine(testImage.Name, v1alpha1.UpgradePreflightFailed)
	equal(o.fixture, "the pending image", d.Status.Engine.PendingImage, "dedup:typo")
	equal(o.fixture, "the StatefulSet", get[appsv1.StatefulSet](o.fixture, meterName).ResourceVersion, before.ResourceVersion)

	// The owner's edits go on, and a StatefulSet that is deleted comes back as it was.
	o.settle("{rolling: {duration: 7d}}")
	r.expectUpdates(0)
	equal(o.fixture, "the image", resources.ImageOf(new(o.template())), testImage)
	o.remove(before)
	o.settle("")
	equal(o.fixture, "the image", resources.ImageOf(new(o.template())).Name, testImage.Name)
	equal(o.fixture, "preflights", len(o.preflights()), 1)

	o.reconciler.image.PullPolicy = testImage.PullPolicy
	o.upgradeTo(testImage.Name)
	equal(o.fixture, "status.engine", get[v1alpha1.Deduplicator](o.fixture, meterName).Status.Engine,
		&v1alpha1.EngineStatus{Image: testImage.Name, DefaultPullPolicy: testImage.PullPolicy})
}

func TestANewPullPolicyWaitsForAPreflight(t *testing.T) {
	t.Parallel()
	for _, spec := range []string{"{}", "{pod: {image: dedup:old}}"} {
		t.Run(spec, func(t *testing.T) {
			o := newFaultyOperator(t, "", 0)
			r := o.newReplicaSet()
			r.start(spec)
			before := o.template()

			o.reconciler.image.PullPolicy = corev1.PullAlways
			o.settle("")
			job := o.failToPull()
			o.settle("")
			o.await("Ready", "Serving", "it cannot be pulled")
			equal(o.fixture, "the template", o.template(), before)

			o.remove(job)
			o.settle("")
			o.passPreflight()
			o.settle("")
			r.expectUpdates(0)
			o.settle("")
			want := resources.Image{Name: resources.ImageOf(&before).Name, PullPolicy: corev1.PullAlways}
			equal(o.fixture, "the image", resources.ImageOf(new(o.template())), want)
			o.checkEngine(want.Name, "")
		})
	}
}

func TestAnOlderEngineGetsANewFieldOnlyAfterAPreflight(t *testing.T) {
	t.Parallel()
	for name, pod := range map[string]string{"pod.image": "pod: {image: dedup:old}, ", "the operator's flag": ""} {
		t.Run(name, func(t *testing.T) {
			o := newFaultyOperator(t, "", 0)
			o.reconciler.ownImage = nextImage
			r := o.newReplicaSet()
			r.start("{" + pod + "}")
			o.settle("{" + pod + "rolling: {duration: 7d}}")
			r.expectUpdates(0)
			equal(o.fixture, "preflights for the first release's fields", len(o.preflights()), 0)
			before := o.template()

			o.settle("{" + pod + newField + "}")
			o.await("Reconciling", "AwaitingEngine", "the spec is not applied yet")
			o.refusePreflight()
			o.settle("")
			o.await("Stalled", "PreflightFailed", "spec.ledger: is not a field")

			// Suspending works, and is no way around the check.
			o.settle("{suspend: true, " + pod + newField + "}")
			equal(o.fixture, "replicas", o.wantedReplicas(), 0)
			o.settle("{" + pod + newField + "}")
			equal(o.fixture, "replicas", o.wantedReplicas(), 0)
			equal(o.fixture, "the template", o.template(), before)

			o.remove(&o.preflights()[0])
			o.settle("")
			o.passPreflight()
			o.settle("")
			equal(o.fixture, "the template has the field", hasNewField(o.template()), true)

			// From now on the template is the proof.
			o.remove(&o.preflights()[0])
			o.settle("{" + pod + "ledger: {groupBy: [customer]}}")
			equal(o.fixture, "preflights", len(o.preflights()), 0)
		})
	}
}

func TestANewMeterWithAnOlderEngineCreatesNothingThatItWouldRefuse(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.settle("{pod: {image: dedup:old}, " + newField + "}")
	o.refusePreflight()
	o.settle("")
	o.await("Stalled", "PreflightFailed", "")
	equal(o.fixture, "creations", o.created, []string{"jobs"})

	o.settle("{" + newField + "}")
	o.checkEngine(testImage.Name, "")
}

func TestAWaitingMetersNewFieldComesWithTheNewImage(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.newReplicaSet().start("{}")
	o.reconciler.image.Name = nextImage
	o.settle("{" + newField + "}")
	byImage := map[string]*batchv1.Job{}
	for _, job := range o.preflights() {
		byImage[job.Spec.Template.Spec.Containers[0].Image] = &job
	}

	o.finish(byImage[testImage.Name], 2, "dedup: spec.ledger: is not a field")
	o.settle("")
	o.await("Reconciling", "AwaitingEngine", "spec.ledger: is not a field; the upgrade to dedup:next waits")
	equal(o.fixture, "the template has the field", hasNewField(o.template()), false)

	o.finish(byImage[nextImage], 0, "")
	o.settle("")
	o.checkEngine(nextImage, v1alpha1.UpgradeRestarting)
	equal(o.fixture, "the template has the field", hasNewField(o.template()), true)
}

// A rollback sets the older image and a restore in one edit, and the newer engine must not get the restore.
func TestAnEditThatChangesTheImageWaitsAsAWhole(t *testing.T) {
	f := newFixture(t)
	f.serve("{}")
	before := f.template()

	f.setSpec("{pod: {image: dedup:old}, rolling: {duration: 7d}}")
	f.failToPull()
	f.await("Reconciling", "AwaitingEngine", "it cannot be pulled")
	equal(f, "the template", f.template(), before)
	f.checkAtRest()

	f.passPreflight()
	f.rollOut()
	f.checkEngine("dedup:old", "")
}

func TestAPreflightThatFailedRunsAgain(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*batchv1.JobCondition){
		"at its deadline": func(c *batchv1.JobCondition) { c.Reason = batchv1.JobReasonDeadlineExceeded },
		"a while ago":     func(c *batchv1.JobCondition) { c.LastTransitionTime.Time = time.Now().Add(-2 * preflightRetry) },
	} {
		t.Run(name, func(t *testing.T) {
			o := newFaultyOperator(t, "", 0)
			o.newReplicaSet().start("{}")
			o.upgradeTo(nextImage)
			first := o.awaitPreflight()
			o.finish(first, 128, "no such file: /dedup")
			o.settle("")
			o.await("Ready", "Serving", "no such file: /dedup")

			fail(jobEnd(first))
			o.must(admin.Status().Update(t.Context(), first))
			o.settle("")
			equal(o.fixture, "it is the same Job", o.awaitPreflight().UID == first.UID, false)
		})
	}
}

// forbidJobs adds a quota that is used up.
func (o *faultyOperator) forbidJobs() {
	o.t.Helper()
	quota := &corev1.ResourceQuota{ObjectMeta: o.named("no-jobs")}
	o.must(admin.Create(o.t.Context(), quota))
	o.must(admin.Status().Patch(o.t.Context(), quota, client.RawPatch("application/merge-patch+json",
		[]byte(`{"status":{"hard":{"count/jobs.batch":"0"},"used":{"count/jobs.batch":"0"}}}`))))
	o.eventually(func() (bool, string) {
		probe := &batchv1.Job{ObjectMeta: o.named("probe")}
		probe.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: "Never", Containers: []corev1.Container{{Name: "c", Image: "c"}}}
		return admin.Create(o.t.Context(), probe, client.DryRunAll) != nil, "the quota has no effect"
	})
}

func TestAMistypedImagesPreflightMakesRoomForTheCorrection(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.newReplicaSet().start("{}")
	o.upgradeTo("dedup:typo")
	pod := o.startPod(o.awaitPreflight())
	o.forbidJobs()
	o.reconciler.image.Name, o.reconciler.client = nextImage, o.operatorClient(http.RoundTripper.RoundTrip)
	jobsAfter := func(age time.Duration) int {
		o.setPodStatus(pod, "{startTime: '"+time.Now().Add(-age).UTC().Format(time.RFC3339)+"', "+
			"containerStatuses: [{name: dedup-manifest, state: {waiting: {reason: ImagePullBackOff}}}]}")
		_, err := o.reconcile(o.reconciler)
		o.must(err)
		return len(o.preflights())
	}
	equal(o.fixture, "preflights while the pull has only just failed", jobsAfter(0), 1)
	equal(o.fixture, "preflights later", jobsAfter(2*idlePollInterval), 0)
}

func TestAPreflightThatIsForbiddenLeavesTheMeterReady(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.newReplicaSet().start("{}")
	o.forbidJobs()
	o.reconciler.image.Name, o.reconciler.client = nextImage, o.operatorClient(http.RoundTripper.RoundTrip)
	result, err := o.reconcile(o.reconciler)
	o.must(err)
	equal(o.fixture, "the wait until each meter sends the Job again", result.RequeueAfter, idlePollInterval)
	o.await("Ready", "Serving", "exceeded quota")
	o.checkEngine(testImage.Name, v1alpha1.UpgradePreflightFailed)
}

// A webhook may add a container that never ends, and then neither does the Job.
func TestAPreflightIsJudgedByItsOwnContainers(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]v1alpha1.UpgradePhase{
		"running: {}":               v1alpha1.UpgradePreflight,
		"terminated: {exitCode: 0}": v1alpha1.UpgradeRestarting,
		"terminated: {exitCode: 2, message: 'dedup: unknown flag: --listen'}": v1alpha1.UpgradePreflightFailed,
	} {
		t.Run(string(want), func(t *testing.T) {
			o := newFaultyOperator(t, "", 0)
			o.newReplicaSet().start("{}")
			o.upgradeTo(nextImage)
			o.setPodStatus(o.startPod(o.awaitPreflight()), "containerStatuses: [{name: dedup-manifest, state: {terminated: {exitCode: 0}}}, "+
				"{name: dedup-flags, state: {"+flags+"}}, {name: agent, state: {running: {}}}]")
			o.settle("")
			equal(o.fixture, "the phase", get[v1alpha1.Deduplicator](o.fixture, meterName).Status.Engine.Upgrade, want)
		})
	}
}

func TestAnAnnotationForOneContainerDoesNotBlockThePreflight(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.newReplicaSet().start("{pod: {annotations: {container.apparmor.security.beta.kubernetes.io/dedup: runtime/default}}}")
	o.upgradeTo(nextImage)
	o.checkEngine(testImage.Name, v1alpha1.UpgradePreflight)
}

func TestTheRefusalOfAValueHoldsOnlyForThatManifest(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.createFilesClaim()
	pinned := func(input string) string {
		return "{mode: Batch, pod: {image: dedup:old}, batch: {claimName: files, input: ['" + input + "'], output: out.parquet, partitionColumns: true}}"
	}
	o.settle(pinned("s3://usage/in"))
	o.finish(o.awaitPreflight(), 2, "dedup: spec.batch.input[0]: is not a relative path")
	o.settle("")
	o.await("Stalled", "PreflightFailed", "is not a relative path")
	equal(o.fixture, "preflights", len(o.preflights()), 1)

	o.settle(pinned("in"))
	o.await("Reconciling", "AwaitingEngine", "checks the image")
	o.passPreflight()
	o.settle("")
	o.await("Reconciling", "RunInProgress", "")
}

func TestTheRefusalOfAFieldIsShared(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.settle("{pod: {image: dedup:old}, " + newField + "}")
	o.refusePreflight()
	o.must(admin.Create(t.Context(), o.document("other", "{pod: {image: dedup:old}, "+newField+"}")))
	o.settleOther("other")
	equal(o.fixture, "preflights", len(o.preflights()), 1)
}

func TestARenamedImageIsNoUpgrade(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.newReplicaSet().start("{}")
	set := get[appsv1.StatefulSet](o.fixture, meterName)
	set.Spec.Template.Spec.Containers[0].Image = "mirror/" + testImage.Name
	o.must(admin.Update(t.Context(), set))
	o.settle("")
	equal(o.fixture, "the image", resources.ImageOf(new(o.template())), testImage)
	equal(o.fixture, "preflights", len(o.preflights()), 0)
}

func TestAScheduleKeepsItsImageUntilThePreflightPasses(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.createFilesClaim()
	o.settle(nightly(""))
	before := get[batchv1.CronJob](o.fixture, meterName)

	o.upgradeTo(nextImage)
	o.failToPull()
	o.settle("")
	o.await("Ready", "Scheduled", "it cannot be pulled")
	equal(o.fixture, "the CronJob", get[batchv1.CronJob](o.fixture, meterName).ResourceVersion, before.ResourceVersion)

	o.passPreflight()
	o.settle("")
	o.checkEngine(nextImage, "")
	upgraded := o.cronTemplate()
	equal(o.fixture, "the image", resources.ImageOf(&upgraded).Name, nextImage)

	o.settle(strings.Replace(nightly(""), "{", "{suspend: true, pod: {image: dedup:old}, ", 1))
	o.await("Ready", "Suspended", "")
	equal(o.fixture, "suspend", get[batchv1.CronJob](o.fixture, meterName).Spec.Suspend, new(true))
	equal(o.fixture, "the template", o.cronTemplate(), upgraded)
}

func TestANewRunTakesTheOldImageOnlyIfTheNewOneFails(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.createFilesClaim()
	o.settle(batchSpec("1"))
	o.finish(o.awaitJob("1"), 0, summary)
	o.settle("")
	// The released operator recorded no image.
	d := get[v1alpha1.Deduplicator](o.fixture, meterName)
	d.Status.Engine = nil
	o.must(admin.Status().Update(t.Context(), d))

	o.upgradeTo(nextImage)
	equal(o.fixture, "preflights with no run to start", len(o.preflights()), 0)
	o.settle(batchSpec("2"))
	o.await("Reconciling", "AwaitingEngine", "checks the image dedup:next")
	o.failToPull()
	o.settle("")
	second := o.awaitJob("2")
	equal(o.fixture, "the image", resources.ImageOf(&second.Spec.Template), testImage)
	o.finishAndCleanUp(second)

	o.passPreflight()
	o.settle(batchSpec("3"))
	equal(o.fixture, "the image", resources.ImageOf(&o.awaitJob("3").Spec.Template).Name, nextImage)
	equal(o.fixture, "the preflight has an owner", metav1.GetControllerOf(&o.preflights()[0]), nil)
}
