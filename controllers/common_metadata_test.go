package controllers

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// commonMetadataEdits add, change and remove keys. Each gives the values of the labels team and
// tier, and of the annotation owner.
var commonMetadataEdits = []struct{ spec, want string }{
	{"commonMetadata: {labels: {team: a, tier: gold}, annotations: {owner: 'x, y'}}", "a/gold/x, y"},
	{"commonMetadata: {labels: {team: b}, annotations: {owner: z}}", "b//z"},
	{"commonMetadata: {labels: {team: b}}", "b//"},
	{"suspend: false", "//"},
	{"commonMetadata: {annotations: {owner: z}}", "//z"},
}

func (f *fixture) checkCommonMetadata(want string, objects ...metav1.Object) {
	f.t.Helper()
	for _, o := range objects {
		equal(f, fmt.Sprintf("%T %s", o, o.GetName()), o.GetLabels()["team"]+"/"+o.GetLabels()["tier"]+"/"+o.GetAnnotations()["owner"], want)
	}
}

func TestEveryObjectOfAnHTTPMeterFollowsCommonMetadata(t *testing.T) {
	f := newFixture(t)
	for i, edit := range commonMetadataEdits {
		f.serve("{" + edit.spec + "}")
		set, claim := get[appsv1.StatefulSet](f, meterName), get[corev1.PersistentVolumeClaim](f, stateClaim)
		f.checkCommonMetadata(edit.want, set, &set.Spec.Template, claim,
			get[corev1.Service](f, meterName), get[corev1.Secret](f, tokenSecret), get[corev1.ConfigMap](f, servedEpoch))
		// These cannot change, so they could never lose a key.
		f.checkCommonMetadata("//", &set.Spec.VolumeClaimTemplates[0], &metav1.ObjectMeta{Labels: set.Spec.Selector.MatchLabels})
		f.checkAtRest()
		if i == 0 {
			f.patch(claim, `{"metadata":{"labels":{"backup":"daily"}}}`)
		}
	}
	equal(f, "someone else's label", get[corev1.PersistentVolumeClaim](f, stateClaim).Labels["backup"], "daily")
}

func TestTheBudgetAndEachClaimFollowCommonMetadata(t *testing.T) {
	f := newFixture(t)
	for _, edit := range commonMetadataEdits {
		f.setSpec(kafkaSpec(edit.spec, "replicas: 2", ""))
		f.rollOutReplicas(2)
		f.checkCommonMetadata(edit.want, get[policyv1.PodDisruptionBudget](f, ownBudget), get[corev1.PersistentVolumeClaim](f, claimOf(1)))
	}
}

func TestAScheduleFollowsCommonMetadata(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.createFilesClaim()
	for _, edit := range commonMetadataEdits {
		o.settle("{" + edit.spec + ", " + nightly("")[1:])
		cronJob := get[batchv1.CronJob](o.fixture, meterName)
		o.checkCommonMetadata(edit.want, cronJob, &cronJob.Spec.JobTemplate, &cronJob.Spec.JobTemplate.Spec.Template)
	}
}

func TestCommonMetadataStartsNoNewRun(t *testing.T) {
	o := newFaultyOperator(t, "", 0)
	o.createFilesClaim()
	first := commonMetadataEdits[0]
	o.settle("{" + first.spec + ", " + batchSpec("1")[1:])
	job := o.awaitJob("1")
	o.checkCommonMetadata(first.want, job, &job.Spec.Template)
	o.finishAndCleanUp(job)
	o.settle(batchSpec("1"))
	equal(o.fixture, "creations", o.created, []string{"jobs"})
}

func TestTheMoreSpecificMetadataWins(t *testing.T) {
	f := newFixture(t)
	f.serve("{" + commonMetadataEdits[0].spec + ", pod: {labels: {team: pod}}, streaming: {service: {annotations: {owner: service}}}}")
	f.checkCommonMetadata("pod/gold/x, y", &get[appsv1.StatefulSet](f, meterName).Spec.Template)
	f.checkCommonMetadata("a/gold/service", get[corev1.Service](f, meterName))
}
