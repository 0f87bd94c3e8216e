package controllers

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

const (
	stateClaim  = "state-meter-0"
	tokenSecret = "meter-token"
	witness     = "meter-state-epoch"
)

// serve gives the meter a spec that needs a new pod, and lets that pod get ready.
func (f *fixture) serve(spec string) *v1alpha1.Deduplicator {
	f.Helper()
	f.setSpec(spec)
	return f.rollOut()
}

func (f *fixture) rollOut() *v1alpha1.Deduplicator {
	f.Helper()
	f.bindClaim()
	f.await("Reconciling", "PodNotReady", "meter-0")
	f.setReadyReplicas(1)
	return f.await("Ready", "Serving", "://meter."+f.namespace+".svc:8080")
}

func (f *fixture) setReadyReplicas(n int32) {
	f.Helper()
	set := get[appsv1.StatefulSet](f, meterName)
	set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: n}
	f.must(admin.Status().Update(f.Context(), set))
}

func TestEmptySpecServes(t *testing.T) {
	f := newFixture(t)
	d := f.serve("")
	equal(f, "window", d.Status.Window, "30d")
	f.awaitEvent("Normal", "Serving", "http://meter.")
	equal(f, "wait until the next look", f.checkAtRest(), 0)

	set := get[appsv1.StatefulSet](f, meterName)
	equal(f, "StatefulSet is owned", metav1.IsControlledBy(set, d), true)
	equal(f, "Service is owned", metav1.IsControlledBy(get[corev1.Service](f, meterName), d), true)
	equal(f, "size", f.claimSize(), "10Gi")

	// Admission holds the pod to the restricted level.
	pod := &corev1.Pod{ObjectMeta: f.named("meter-0"), Spec: set.Spec.Template.Spec}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "state"})
	f.must(admin.Create(t.Context(), pod))

	f.setReadyReplicas(0)
	f.await("Reconciling", "PodNotReady", "")
}

func TestRuleChangesRollThePodAndWarn(t *testing.T) {
	const daily = "referenceTime: EventTime, strategy: FixedCalendarWindow, calendar: {unit: Day}, stateEpoch: 1"
	f := newFixture(t)
	f.serve("{}")

	d := f.serve("{rolling: {duration: 12h}}")
	equal(f, "window", d.Status.Window, "12h")
	manifest := get[appsv1.StatefulSet](f, meterName).Spec.Template.Annotations[resources.AnnotationManifest]
	equal(f, "the pod has the new duration", strings.Contains(manifest, "duration: 12h"), true)

	f.serve("{eventTime: {field: time, format: ISO8601}, " + daily + "}")
	f.awaitEvent("Warning", "StateEpochChanged", "from 0 to 1")

	f.serve("{eventTime: {field: time, format: epoch_ms}, " + daily + "}")
	f.awaitEvent("Warning", "EventTimeChanged", "another window")
	f.checkAtRest()
}

func TestDriftIsUndoneAndOthersFieldsAreLeft(t *testing.T) {
	const restartedAt = "kubectl.kubernetes.io/restartedAt"
	f := newFixture(t)
	f.serve("{}")

	f.patch(get[appsv1.StatefulSet](f, meterName), `{"spec":{"replicas":3,"template":{"metadata":{"annotations":{"`+restartedAt+`":"now"}}}}}`)
	f.remove(get[corev1.Service](f, meterName))
	f.eventually(func() (bool, string) {
		return *get[appsv1.StatefulSet](f, meterName).Spec.Replicas == 1 && exists[corev1.Service](f, meterName), "the drift remains"
	})
	equal(f, "restart annotation", get[appsv1.StatefulSet](f, meterName).Spec.Template.Annotations[restartedAt], "now")
	f.rollOut()
	f.checkAtRest()
}

func TestForeignObjectsAreNotTakenOver(t *testing.T) {
	t.Parallel()
	labels := map[string]string{"app": "other"}
	foreign := map[string]client.Object{
		"Service meter": &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}},
		"StatefulSet meter": &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "other", Image: "other"}}},
			},
		}},
		"Secret " + tokenSecret:               &corev1.Secret{},
		"PersistentVolumeClaim " + stateClaim: newClaim(),
	}
	for what, o := range foreign {
		t.Run(what, func(t *testing.T) {
			f := newFixture(t)
			o.SetNamespace(f.namespace)
			o.SetName(strings.Fields(what)[1])
			f.must(admin.Create(t.Context(), o))
			version := o.GetResourceVersion()

			f.setSpec("{streaming: {storage: {whenDeleted: Delete}}}")
			f.await("Stalled", "NameTaken", what)
			f.awaitEvent("Warning", "NameTaken", what)
			f.checkAtRest()
			f.must(admin.Get(t.Context(), client.ObjectKeyFromObject(o), o))
			equal(f, "resourceVersion", o.GetResourceVersion(), version)
		})
	}
}

func TestNameIsUsedOnceFree(t *testing.T) {
	f := newFixture(t)
	other := &corev1.Secret{ObjectMeta: f.named(tokenSecret)}
	f.must(admin.Create(t.Context(), other))
	f.setSpec("{}")
	f.await("Stalled", "NameTaken", "")
	equal(f, "a claim was left behind", exists[corev1.PersistentVolumeClaim](f, stateClaim), false)

	f.remove(other)
	f.rollOut()
}
