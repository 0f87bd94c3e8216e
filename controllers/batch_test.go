package controllers

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
)

const summary = `{"records":4,"accepted":3,"duplicates":1,"invalid":0}`

func counts(records, accepted, duplicates, invalid int64) v1alpha1.RunCounts {
	return v1alpha1.RunCounts{Records: &records, Accepted: &accepted, Duplicates: &duplicates, Invalid: &invalid}
}

func batchSpec(runID string) string {
	return fmt.Sprintf("{mode: Batch, batch: {claimName: files, input: [in.csv], output: out.csv, runID: %q}}", runID)
}

func newBatchFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	f.createFilesClaim()
	return f
}

func (f *fixture) createFilesClaim() {
	f.t.Helper()
	claim := newClaim()
	claim.ObjectMeta = f.named("files")
	f.must(admin.Create(f.t.Context(), claim))
}

func (f *fixture) start(runID string) *batchv1.Job {
	f.t.Helper()
	f.setSpec(batchSpec(runID))
	return f.awaitJob(runID)
}

func (f *fixture) awaitJob(runID string) *batchv1.Job {
	f.t.Helper()
	var runs []v1alpha1.Run
	f.eventually(func() (bool, string) {
		runs = get[v1alpha1.Deduplicator](f, meterName).Status.Runs
		return len(runs) > 0 && runs[0].RunID == runID && exists[batchv1.Job](f, runs[0].Name), fmt.Sprintf("no Job for %s: %+v", runID, runs)
	})
	return get[batchv1.Job](f, runs[0].Name)
}

func (f *fixture) jobCount() int {
	f.t.Helper()
	var jobs batchv1.JobList
	f.must(admin.List(f.t.Context(), &jobs, client.InNamespace(f.namespace)))
	return len(jobs.Items)
}

func (f *fixture) awaitJobCount(want int) {
	f.t.Helper()
	f.eventually(func() (bool, string) { return f.jobCount() == want, fmt.Sprint(f.jobCount(), " Jobs, want ", want) })
}

// startPod does what the Job controller would. Admission enforces the restricted
// Pod Security level.
func (f *fixture) startPod(job *batchv1.Job) *corev1.Pod {
	f.t.Helper()
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.GenerateName = f.namespace, job.Name+"-"
	f.must(admin.Create(f.t.Context(), pod))
	return pod
}

// finish creates a pod of job, makes it exit with that code, and ends the Job.
func (f *fixture) finish(job *batchv1.Job, exitCode int32, message string) {
	f.t.Helper()
	pod := f.startPod(job)
	pod.Status.Phase = corev1.PodSucceeded
	if exitCode != 0 {
		pod.Status.Phase = corev1.PodFailed
	}
	exit := &corev1.ContainerStateTerminated{ExitCode: exitCode, Message: message, Reason: "Error", FinishedAt: metav1.Now()}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "dedup", State: corev1.ContainerState{Terminated: exit}}}
	f.must(admin.Status().Update(f.t.Context(), pod))
	f.endJob(job, exitCode == 0)
}

func (f *fixture) endJob(job *batchv1.Job, succeeded bool) {
	f.t.Helper()
	now := metav1.Now()
	job.Status.StartTime = &now
	conditions := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	if succeeded {
		conditions = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
		job.Status.CompletionTime = &now
	}
	for _, condition := range conditions {
		job.Status.Conditions = append(job.Status.Conditions,
			batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now, Message: "the Job's message"})
	}
	f.must(admin.Status().Update(f.t.Context(), job))
}

func TestRunHappensOnce(t *testing.T) {
	f := newBatchFixture(t)
	job := f.start("1")
	f.await("Reconciling", "RunInProgress", job.Name)
	f.awaitEvent("Normal", "RunStarted", job.Name)
	f.checkAtRest()

	f.finish(job, 0, summary)
	d := f.await("Ready", "RunSucceeded", "accepted 3")
	equal(f, "counts", d.Status.Runs[0].RunCounts, counts(4, 3, 1, 0))
	equal(f, "Job is owned", metav1.IsControlledBy(job, d), true)
	f.awaitEvent("Normal", "RunSucceeded", "accepted 3")

	f.remove(job)
	f.checkAtRest()
	f.setSpec(strings.Replace(batchSpec("1"), "{", "{match: {type: AllFields}, rolling: {duration: 720h}, onDuplicate: Discard, ", 1))
	equal(f, "runs after spelling out the defaults", f.await("Ready", "RunSucceeded", job.Name).Status.Runs, d.Status.Runs)
	equal(f, "Jobs", f.jobCount(), 0)
}

// A release that names this run differently would make every batch meter run again.
func TestRunNamesAreStable(t *testing.T) {
	f := newBatchFixture(t)
	equal(f, "name", f.start("1").Name, "meter-ce6c3f6486")
}

func TestGoingBackToAnEarlierRunStartsNothing(t *testing.T) {
	f := newBatchFixture(t)
	first := f.start("1")
	f.finish(first, 0, summary)
	second := f.start("2")
	f.finish(second, 0, summary)
	before := f.await("Ready", "RunSucceeded", second.Name)
	f.remove(first)

	f.setSpec(batchSpec("1"))
	equal(f, "runs", f.await("Ready", "RunSucceeded", first.Name).Status.Runs, before.Status.Runs)
	equal(f, "Jobs", f.jobCount(), 1)
	f.checkAtRest()
}

func TestEditWaitsForTheRunInProgress(t *testing.T) {
	f := newBatchFixture(t)
	first := f.start("1")
	for _, runID := range []string{"2", "3"} {
		f.setSpec(batchSpec(runID))
		f.await("Reconciling", "RunInProgress", "when the earlier Job")
	}
	equal(f, "Jobs", f.jobCount(), 1)

	f.finish(first, 0, summary)
	f.finish(f.awaitJob("3"), 0, summary)
	runs := f.await("Ready", "RunSucceeded", "").Status.Runs
	equal(f, "runs", len(runs), 2)
	equal(f, "counts of the first", runs[1].RunCounts, counts(4, 3, 1, 0))
	f.awaitEvent("Normal", "RunSucceeded", first.Name)
}

func TestDeletedRunStartsAgainOnceItsPodHasStopped(t *testing.T) {
	f := newBatchFixture(t)
	job := f.start("1")
	pod := f.startPod(job)
	f.remove(job)
	f.await("Reconciling", "RunInProgress", pod.Name)
	equal(f, "Jobs", f.jobCount(), 0)

	f.remove(pod)
	equal(f, "name", f.awaitJob("1").Name, job.Name)
}

func TestLostStatusIsReadFromTheJob(t *testing.T) {
	f := newBatchFixture(t)
	job := f.start("1")
	f.finish(job, 0, summary)
	d := f.await("Ready", "RunSucceeded", "")

	f.must(admin.Status().Patch(t.Context(), d, client.RawPatch(types.MergePatchType, []byte(`{"status":null}`))))
	f.patch(job, `{"metadata":{"annotations":{"wake":"the operator"}}}`)
	equal(f, "counts", f.await("Ready", "RunSucceeded", "").Status.Runs[0].RunCounts, counts(4, 3, 1, 0))
	equal(f, "Job", get[batchv1.Job](f, job.Name).UID, job.UID)
}

func TestARunsWarningsReachItsStatus(t *testing.T) {
	f := newBatchFixture(t)
	warnings := strings.Fields("100%s b c d e f g h i")
	job := f.start("1")
	f.finish(job, 0, `{"records":1,"accepted":1,"duplicates":0,"invalid":0,"warnings":["`+strings.Join(warnings, `","`)+`"]}`)
	run := f.await("Ready", "RunSucceeded", "the first is: 100%s").Status.Runs[0]
	equal(f, "warnings", run.Warnings, new(warnings[:8]))
	f.awaitEvent("Warning", "RunWarnings", job.Name)
	f.checkAtRest()

	f.finish(f.start("2"), 0, summary)
	d := f.await("Ready", "RunSucceeded", "records 4")
	equal(f, "warnings of the next run", d.Status.Runs[0].Warnings, nil)
}

func TestARunsConflictsReachItsStatus(t *testing.T) {
	f := newBatchFixture(t)
	f.finish(f.start("1"), 0, `{"records":4,"accepted":1,"duplicates":3,"invalid":0,"conflicts":2}`)
	run := f.await("Ready", "RunSucceeded", "duplicates 3 (conflicts 2), invalid 0").Status.Runs[0]
	equal(f, "conflicts", run.Conflicts, new(int64(2)))
}

func TestTheWindowShownIsTheOneInEffect(t *testing.T) { //nolint:tparallel // Each subtest's fixture calls t.Parallel.
	t.Parallel()
	const files, daily = "claimName: files, input: [in.csv], output: out.csv", "strategy: FixedCalendarWindow, calendar: {unit: Day}"
	for spec, want := range map[string]string{
		"rolling: {duration: 1h}, batch: {" + files + "}":                       "whole run",
		daily + ", batch: {" + files + "}":                                      "Day UTC",
		"rolling: {duration: 1h}, batch: {arrivalTimeField: at, " + files + "}": "1h",
	} {
		t.Run(want, func(t *testing.T) {
			f := newBatchFixture(t)
			f.setSpec("{mode: Batch, " + spec + "}")
			equal(f, "window", f.await("Reconciling", "RunInProgress", "").Status.Window, want)
		})
	}
}

func TestFailedRunSaysWhy(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name     string
		exitCode int32
		message  string
		want     string
		counts   v1alpha1.RunCounts
	}{
		{name: "input", exitCode: 1, message: "dedup: in.csv matches no file\n", want: "in.csv matches no file"},
		{name: "long log", exitCode: 1, message: "dedup: " + strings.Repeat("é", 2000), want: strings.Repeat("é", 510) + "..."},
		{name: "panic", exitCode: 2, message: "goroutine 1", want: "it exited with code 2 (Error): goroutine 1"},
		{name: "killed", exitCode: 137, want: "it exited with code 137 (Error)"},
		{
			name: "invalid records", exitCode: 3, message: `{"records":2,"accepted":0,"duplicates":0,"invalid":2}`,
			want: "2 of 2 records were invalid, so no output was written", counts: counts(2, 0, 0, 2),
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := newFixture(t)
			f.createFilesClaim()
			job := f.start("1")
			f.finish(job, tc.exitCode, tc.message)
			run := f.await("Stalled", "RunFailed", tc.want).Status.Runs[0]
			equal(f, "message", run.Message, tc.want)
			equal(f, "counts", run.RunCounts, tc.counts)
			f.awaitEvent("Warning", "RunFailed", job.Name)

			f.remove(job)
			f.checkAtRest()
			f.start("2")
		})
	}
}

func TestRunWhosePodIsGone(t *testing.T) {
	f := newBatchFixture(t)
	f.endJob(f.start("1"), false)
	f.await("Stalled", "RunFailed", "the Job's message")

	f.endJob(f.start("2"), true)
	equal(f, "counts", f.await("Ready", "RunSucceeded", "pod was deleted").Status.Runs[0].RunCounts, v1alpha1.RunCounts{})
}

func TestRunWaitsForItsClaim(t *testing.T) {
	f := newFixture(t)
	f.setSpec(batchSpec("1"))
	f.await("Reconciling", "ClaimMissing", "claim files")
	equal(f, "Jobs", f.jobCount(), 0)

	f.createFilesClaim()
	f.awaitJob("1")
}

func TestRefusedJobIsReportedAndRetried(t *testing.T) {
	f := newBatchFixture(t)
	none := corev1.ResourceList{"count/jobs.batch": {}}
	quota := &corev1.ResourceQuota{ObjectMeta: f.named("no-jobs"), Spec: corev1.ResourceQuotaSpec{Hard: none}}
	f.must(admin.Create(t.Context(), quota))
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	f.must(admin.Status().Update(t.Context(), quota))
	f.eventually(func() (bool, string) {
		probe := &batchv1.Job{ObjectMeta: f.named("probe")}
		probe.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: "Never", Containers: []corev1.Container{{Name: "c", Image: "c"}}}
		err := admin.Create(t.Context(), probe, client.DryRunAll)
		return err != nil && strings.Contains(err.Error(), "exceeded quota"), fmt.Sprint("the quota is not in force: ", err)
	})

	f.setSpec(batchSpec("1"))
	f.await("Reconciling", "Retrying", "exceeded quota")
	f.remove(quota)
	f.finish(f.awaitJob("1"), 0, summary)
	equal(f, "runs", len(f.await("Ready", "RunSucceeded", "").Status.Runs), 1)
}

func TestHistoryIsBounded(t *testing.T) {
	f := newBatchFixture(t)
	for i := range maxRuns + 2 {
		f.finish(f.start(strconv.Itoa(i)), 0, summary)
	}
	runs := f.await("Ready", "RunSucceeded", "").Status.Runs
	runIDs := make([]string, len(runs))
	for i, run := range runs {
		runIDs[i] = run.RunID
	}
	equal(f, "runs", strings.Join(runIDs, " "), "11 10 9 8 7 6 5 4 3 2")
	f.awaitJobCount(maxRuns)
}

func TestRunThatFindsItsMarkerSaysSo(t *testing.T) {
	f := newBatchFixture(t)
	f.finish(f.start("1"), 0, strings.Replace(summary, "{", `{"finished":"2026-05-18T04:00:05Z",`, 1))
	run := f.await("Ready", "RunSucceeded", "nothing was written, because its run marker shows that it already finished at 2026-05-18T04:00:05Z").Status.Runs[0]
	equal(f, "counts", run.RunCounts, counts(4, 3, 1, 0))
}

func TestRunThatCannotStartIsReplacedAfterAFix(t *testing.T) {
	withImage := func(image, runID string) string {
		return strings.Replace(batchSpec(runID), "{", "{pod: {image: "+image+"}, ", 1)
	}
	f := newBatchFixture(t)
	f.setSpec(withImage("misspelt", "1"))
	stuck := f.awaitJob("1")
	pod := f.startPod(stuck)
	f.setPodStatus(pod, "containerStatuses: [{name: dedup, image: misspelt, state: {waiting: {reason: ErrImageNeverPull, message: not present}}}]")
	f.await("Reconciling", "PodNotReady", "cannot pull the image misspelt: not present")
	f.checkAtRest()

	// An edit that leaves the pod settings unchanged does not replace the Job.
	f.setSpec(withImage("misspelt", "2"))
	f.await("Reconciling", "PodNotReady", "cannot pull")
	equal(f, "Job", get[batchv1.Job](f, stuck.Name).UID, stuck.UID)

	f.setSpec(withImage("right", "1"))
	f.passPreflight()
	f.await("Reconciling", "RunInProgress", pod.Name)
	f.remove(pod)
	job := f.awaitJob("1")
	equal(f, "image", job.Spec.Template.Spec.Containers[0].Image, "right")

	// A run that has begun is left to finish.
	f.setPodStatus(f.startPod(job), "{phase: Running, containerStatuses: [{name: dedup, state: {running: {}}}]}")
	f.setSpec(withImage("newer", "1"))
	f.await("Reconciling", "RunInProgress", job.Name)
	equal(f, "Job", get[batchv1.Job](f, job.Name).UID, job.UID)
}

func TestSuspendLetsARunFinishAndStartsNoOther(t *testing.T) {
	f := newBatchFixture(t)
	job := f.start("1")
	f.setSpec(strings.Replace(batchSpec("2"), "{", "{suspend: true, ", 1))
	f.await("Reconciling", "RunInProgress", "after which the meter is suspended")
	f.finish(job, 0, summary)
	equal(f, "phase", f.await("Ready", "Suspended", "").Status.Runs[0].Phase, v1alpha1.RunSucceeded)
	equal(f, "Jobs", f.jobCount(), 1)
	f.checkAtRest()
	f.start("2")
}

func TestForeignJobIsNeitherFollowedNorDeleted(t *testing.T) {
	f := newBatchFixture(t)
	other := &batchv1.Job{ObjectMeta: f.named("meter-ce6c3f6486")}
	other.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: "Never", Containers: []corev1.Container{{Name: "c", Image: "c"}}}
	f.must(admin.Create(t.Context(), other))
	f.endJob(other, true)

	f.setSpec(batchSpec("1"))
	equal(f, "runs", len(f.await("Stalled", "NameTaken", "Job "+other.Name).Status.Runs), 0)
	f.finish(f.start("2"), 0, summary)
	f.await("Ready", "RunSucceeded", "")
	f.checkAtRest()
	equal(f, "resourceVersion", get[batchv1.Job](f, other.Name).ResourceVersion, other.ResourceVersion)
}

func TestRunInBucketsNeedsNoClaim(t *testing.T) {
	f := newFixture(t)
	f.setSpec(`{mode: Batch, batch: {input: ["s3://usage/in/*"], output: "s3://usage/out", runID: "1"}}`)
	pod := f.startPod(f.awaitJob("1"))
	equal(f, "a claim is mounted", slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }), false)
}
