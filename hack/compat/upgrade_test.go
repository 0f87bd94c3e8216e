//go:build soak

package compat

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"metering.dev/dedup/api/v1alpha1"
)

const (
	oldImage, newImage = "dedup:old", "dedup:new"
	kafkaSettings      = "brokers: [kafka:9092], inputTopic: in, outputTopic: out, errorTopic: errors"
)

// releasedMeters have each kind of pod template that the release builds.
var releasedMeters = map[string]string{
	"http": "",
	"delivering": `match: {type: SpecificFields, fields: [id]}, rolling: {duration: 7d}, streaming: {storage: {restore: {claimName: files, path: state.gz}},
  http: {errorRetention: 3d, output: {url: "http://billing", format: Array, headersSecretName: credentials}}}`,
	"sidecar": "streaming: {meter: {containers: [{name: meter, image: meter, ports: [{containerPort: 9000}]}]}}",
	"kafka":   "streaming: {replicas: 2, kafka: {" + kafkaSettings + ", tls: {}, sasl: {mechanism: PLAIN, secretName: credentials}}}",
	"nightly": `mode: Batch, batch: {claimName: files, input: [in], output: "{date}", schedule: "0 0 29 2 *"}`,
}

// A fleet is an API server with no controller but the operator, so the test plays the others.
type fleet struct {
	*testing.T
	client     client.Client
	kubeconfig string
}

func released(t *testing.T, program string) string {
	t.Helper()
	lines := strings.Fields(run(t, filepath.Join(root, "hack/last-release"), program))
	return lines[len(lines)-1]
}

func TestReplacingTheReleasedOperator(t *testing.T) {
	oldOperator, oldEngine := released(t, "dedup-operator"), released(t, "dedup")
	newOperator, newEngine := build(t, root, "./controllers/cmd/dedup-operator"), build(t, root, "./engine/cmd/dedup")
	f := fleet{T: t}
	f.client, f.kubeconfig = startCluster(t, filepath.Join(oldOperator, "../.."))
	f.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: default, name: files},
  spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`)
	f.apply("{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: credentials}, stringData: {username: a, password: b}}")
	for name, spec := range releasedMeters {
		f.apply(manifestOf(name, spec))
		f.apply(manifestOf("pinned-"+name, "pod: {image: "+oldImage+"}, "+spec))
	}
	stop := f.startOperator(oldOperator, oldImage)
	f.awaitTemplates(oldImage, 2*len(releasedMeters))
	f.finishRollouts()
	before := f.templates()
	stop()

	f.apply(string(readFile(t, root, crdFile)))
	f.startOperator(newOperator, newImage)
	for name := range releasedMeters {
		f.awaitStatus("pinned-"+name, "image: "+oldImage)
		f.awaitStatus(name, "upgrade: Preflight")
	}
	if diff := cmp.Diff(before, f.templates()); diff != "" {
		t.Fatalf("the pod templates before the preflight has passed (-released +today):\n%s", diff)
	}

	// One Job serves all five. Then the schedule and one streaming meter go first, and the other three together.
	f.runPreflight(newEngine)
	f.awaitTemplates(newImage, 2)
	f.finishRollouts()
	f.awaitTemplates(newImage, len(releasedMeters))
	after := f.templates()
	for name := range releasedMeters {
		if diff := cmp.Diff(before["pinned-"+name], after["pinned-"+name]); diff != "" {
			t.Errorf("the pod template of pinned-%s (-released +today):\n%s", name, diff)
		}
	}

	for spec, refusal := range map[string]string{
		"ledger: {}":               "spec.ledger",
		"streaming: {service: {}}": "unknown flag: --api-listen",
	} {
		f.apply(manifestOf("pinned-http", "pod: {image: "+oldImage+"}, "+spec))
		f.runPreflight(oldEngine)
		f.awaitStatus("pinned-http", "reason: PreflightFailed", refusal)
	}
	if diff := cmp.Diff(before["pinned-http"], f.templates()["pinned-http"]); diff != "" {
		t.Errorf("the pod template after the released engine has refused its edits:\n%s", diff)
	}
}

func (f fleet) apply(manifest string) {
	f.Helper()
	var object unstructured.Unstructured
	must(f.T, yaml.Unmarshal([]byte(manifest), &object))
	must(f.T, f.client.Apply(f.Context(), client.ApplyConfigurationFromUnstructured(&object), client.FieldOwner("user"), client.ForceOwnership))
}

func (f fleet) startOperator(program, image string) (stop func()) {
	return start(f.T, program, "--kubeconfig", f.kubeconfig, "--engine-image", image, "--health-address", "0")
}

func (f fleet) templates() map[string]corev1.PodTemplateSpec {
	f.Helper()
	var sets appsv1.StatefulSetList
	var schedules batchv1.CronJobList
	must(f.T, errors.Join(f.client.List(f.Context(), &sets), f.client.List(f.Context(), &schedules)))
	templates := map[string]corev1.PodTemplateSpec{}
	for i := range sets.Items {
		templates[sets.Items[i].Name] = sets.Items[i].Spec.Template
	}
	for i := range schedules.Items {
		templates[schedules.Items[i].Name] = schedules.Items[i].Spec.JobTemplate.Spec.Template
	}
	return templates
}

func (f fleet) awaitTemplates(image string, want int) {
	f.Helper()
	eventually(f.T, func() error {
		templates := f.templates()
		maps.DeleteFunc(templates, func(_ string, template corev1.PodTemplateSpec) bool {
			return !slices.ContainsFunc(slices.Concat(template.Spec.InitContainers, template.Spec.Containers), func(c corev1.Container) bool { return c.Image == image })
		})
		if len(templates) != want {
			return fmt.Errorf("want %d meters on %s, have %v", want, image, slices.Sorted(maps.Keys(templates)))
		}
		return nil
	})
}

func (f fleet) awaitStatus(name string, parts ...string) {
	f.Helper()
	eventually(f.T, func() error {
		var d unstructured.Unstructured
		d.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
		must(f.T, f.client.Get(f.Context(), client.ObjectKey{Namespace: "default", Name: name}, &d))
		text, err := yaml.Marshal(d.Object["status"])
		must(f.T, err)
		status := strings.Join(strings.Fields(string(text)), " ")
		if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(status, part) }) {
			return fmt.Errorf("want %q in the status of %s:\n%s", parts, name, text)
		}
		return nil
	})
}

// finishRollouts reports every StatefulSet's pods as up to date and ready.
func (f fleet) finishRollouts() {
	f.Helper()
	var sets appsv1.StatefulSetList
	must(f.T, f.client.List(f.Context(), &sets))
	for i := range sets.Items {
		set := &sets.Items[i]
		patch, all := client.MergeFrom(set.DeepCopy()), *set.Spec.Replicas
		set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: all, UpdatedReplicas: all, ReadyReplicas: all}
		must(f.T, f.client.Status().Patch(f.Context(), set, patch))
	}
}

// runPreflight runs the containers of the only unfinished Job with a real engine, and reports as Kubernetes would.
func (f fleet) runPreflight(engine string) {
	f.Helper()
	var jobs batchv1.JobList
	eventually(f.T, func() error {
		must(f.T, f.client.List(f.Context(), &jobs))
		jobs.Items = slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool { return len(job.Status.Conditions) > 0 })
		if len(jobs.Items) != 1 {
			return fmt.Errorf("%d Jobs are active", len(jobs.Items))
		}
		return nil
	})
	job, now := &jobs.Items[0], metav1.Now()
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.Name = job.Namespace, job.Name
	must(f.T, f.client.Create(f.Context(), pod))

	manifest := tempFile(f.T, pod.Annotations["dedup.metering.dev/manifest"])
	ends := []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
	pod.Status.Phase, job.Status.StartTime, job.Status.CompletionTime = corev1.PodSucceeded, &now, &now
	for _, c := range pod.Spec.Containers {
		args := slices.Clone(c.Args)
		args[slices.Index(args, "-f")+1] = manifest
		cmd := exec.CommandContext(f.Context(), engine, args...)
		output, err := cmd.CombinedOutput()
		exit := &corev1.ContainerStateTerminated{ExitCode: int32(cmd.ProcessState.ExitCode())}
		if err != nil {
			exit.Message, pod.Status.Phase, job.Status.CompletionTime = string(output), corev1.PodFailed, nil
			ends = []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
			f.Logf("%s: %s", c.Name, output)
		}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, State: corev1.ContainerState{Terminated: exit}})
	}
	for _, end := range ends {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: end, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	must(f.T, errors.Join(f.client.Status().Update(f.Context(), pod), f.client.Status().Update(f.Context(), job)))
}
