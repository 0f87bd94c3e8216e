package resources

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var image = Image{Name: "dedup:test", PullPolicy: corev1.PullIfNotPresent}

func TestStreamingObjects(t *testing.T) {
	for _, name := range []string{"streaming", "delivering", "sidecar", "oauth2", "named-tokens", "backup"} {
		d := load(t, name)
		service, serviceErr := Service(d, MainPort)
		set, setErr := StatefulSet(d, image, Replicas(d), 0)
		servedEpoch, servedEpochErr := ServedEpoch(d, nil)
		if err := errors.Join(serviceErr, setErr, servedEpochErr); err != nil {
			t.Fatal(err)
		}
		compareGolden(t, name, TokenSecret(d, "for senders", "for admins"), Claim(d, 0), service, set, servedEpoch)
	}
}

func TestSidecarGetsTheOAuth2Credentials(t *testing.T) {
	d := load(t, "sidecar")
	d.Spec.Streaming.HTTP.Output = load(t, "oauth2").Spec.Streaming.HTTP.Output
	pod := httpPod(d, image)

	var got []string
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, mount := range c.VolumeMounts {
			if mount.Name == "dedup-oauth2" {
				got = append(got, c.Name)
				if args := strings.Join(c.Args, " "); !strings.Contains(args, "--oauth2-dir "+mount.MountPath) {
					t.Errorf("%s mounts the credentials at %s, and has the arguments %s", c.Name, mount.MountPath, args)
				}
			}
		}
	}
	if diff := cmp.Diff([]string{Container}, got); diff != "" {
		t.Errorf("the containers that can read the credentials (-want +got):\n%s", diff)
	}
}

func TestKafkaObjects(t *testing.T) {
	for _, name := range []string{"kafka", "kafka-secured", "kafka-managed"} {
		d := load(t, name)
		set, err := StatefulSet(d, image, Replicas(d), 0)
		if err != nil {
			t.Fatal(err)
		}
		compareGolden(t, name, Claim(d, int(Replicas(d))-1), set)
	}
}

func TestObjectsOfKafkaWithHTTP(t *testing.T) {
	for _, name := range []string{"kafka-http", "kafka-sidecar"} {
		d := load(t, name)
		service, serviceErr := Service(d, MainPort)
		set, setErr := StatefulSet(d, image, Replicas(d), 2)
		if err := errors.Join(serviceErr, setErr); err != nil {
			t.Fatal(err)
		}
		compareGolden(t, name, service, set, DisruptionBudget(d))
	}
}

// EKS injects a role's credentials into the pods of its service account.
func TestAnIAMMeterHasItsServiceAccountAndNoSecret(t *testing.T) {
	d := load(t, "kafka")
	Kafka(d).TLS, Kafka(d).SASL = &v1alpha1.KafkaTLS{}, &v1alpha1.KafkaSASL{Mechanism: v1alpha1.SASLAWSMSKIAM}
	d.Spec.Pod = &v1alpha1.Pod{ServiceAccountName: "meter"}
	template, err := streamingTemplate(d, image)
	if err != nil {
		t.Fatal(err)
	}
	if pod := template.Spec; *pod.ServiceAccountName != "meter" || pod.AutomountServiceAccountToken != nil || len(pod.Volumes) != 1 {
		t.Errorf("the pod has the account %q, automountServiceAccountToken %v and %d volumes", *pod.ServiceAccountName, pod.AutomountServiceAccountToken, len(pod.Volumes))
	}
}

func TestBatchObjects(t *testing.T) {
	d := load(t, "batch")
	job, err := Job(d, image, SingleRun(d, "the rule"))
	if err != nil {
		t.Fatal(err)
	}
	compareGolden(t, "batch", job)
}

func TestScheduledObjects(t *testing.T) {
	d := load(t, "scheduled")
	cronJob, cronErr := CronJob(d, image, "the rule", "Europe/Berlin", false)
	schedule, err := manifest.ScheduleOf(d.Spec)
	if err != nil {
		t.Fatal(err)
	}
	rerun, rerunErr := Job(d, image, Rerun(d, "the rule", schedule, schedule.Rerun[0]))
	if err := errors.Join(cronErr, rerunErr); err != nil {
		t.Fatal(err)
	}
	compareGolden(t, "scheduled", cronJob, rerun)
}

func TestEverySettingOfARunChangesItsName(t *testing.T) {
	edits := map[string]func(*v1alpha1.Batch){
		"nothing":           func(*v1alpha1.Batch) {},
		"claimName":         func(b *v1alpha1.Batch) { b.ClaimName = "other" },
		"input order":       func(b *v1alpha1.Batch) { b.Input[0], b.Input[1] = b.Input[1], b.Input[0] },
		"inputs joined":     func(b *v1alpha1.Batch) { b.Input = []v1alpha1.Path{b.Input[0] + " " + b.Input[1]} },
		"history":           func(b *v1alpha1.Batch) { b.History = []v1alpha1.Path{"other"} },
		"output":            func(b *v1alpha1.Batch) { b.Output = "other" },
		"errors":            func(b *v1alpha1.Batch) { b.Errors = "other" },
		"runID":             func(b *v1alpha1.Batch) { b.RunID = "other" },
		"arrivalTimeField":  func(b *v1alpha1.Batch) { b.ArrivalTimeField = "other" },
		"maxInvalidPercent": func(b *v1alpha1.Batch) { b.MaxInvalidPercent = new(int32(0)) },
	}
	seen := map[string]string{SingleRun(load(t, "batch"), "another rule").Name: "the rule"}
	for setting, edit := range edits {
		d := load(t, "batch")
		edit(d.Spec.Batch)
		name := SingleRun(d, "the rule").Name
		if other, ok := seen[name]; ok {
			t.Errorf("changing %s and changing %s both give %s", setting, other, name)
		}
		seen[name] = setting
	}
}

func TestALedgerChangesARunsNameOnlyIfItIsWritten(t *testing.T) {
	name := func(path v1alpha1.Path, ledger *v1alpha1.Ledger) string {
		d := load(t, "batch")
		d.Spec.Batch.Ledger, d.Spec.Ledger = path, ledger
		return SingleRun(d, "the rule").Name
	}
	fields, none, plain := []v1alpha1.FieldName{"a"}, name("", nil), name("l.csv", &v1alpha1.Ledger{})
	if name("", &v1alpha1.Ledger{Sum: fields}) != none || name("l.csv", &v1alpha1.Ledger{TimeZone: "UTC", Retention: "9d"}) != plain {
		t.Error("a setting that changes no file changes the name")
	}
	names := []string{
		none, plain, name("other.csv", &v1alpha1.Ledger{}), name("l.csv", &v1alpha1.Ledger{GroupBy: fields}),
		name("l.csv", &v1alpha1.Ledger{Sum: fields}), name("l.csv", &v1alpha1.Ledger{TimeZone: "Asia/Tokyo"}),
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(names))); len(distinct) != len(names) {
		t.Errorf("some of these names are equal: %q", names)
	}
}

func TestTheBillingSettingsReachTheEngine(t *testing.T) {
	d := load(t, "batch")
	d.Spec.Ledger, d.Spec.AgeLimit, d.Spec.Batch.Ledger = &v1alpha1.Ledger{}, &v1alpha1.AgeLimit{MaxAge: "1d"}, "l.csv"
	job, err := Job(d, image, SingleRun(d, "the rule"))
	if err != nil {
		t.Fatal(err)
	}
	got, err := manifest.Parse([]byte(job.Spec.Template.Annotations[AnnotationManifest]))
	if err != nil {
		t.Fatal(err)
	}
	if spec := got[0].Spec; spec.Ledger == nil || !cmp.Equal(spec.AgeLimit, d.Spec.AgeLimit) || spec.Batch.Ledger != "l.csv" {
		t.Errorf("the engine gets %+v", spec)
	}
}

func load(t *testing.T, name string) *v1alpha1.Deduplicator {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var d v1alpha1.Deduplicator
	if err := yaml.UnmarshalStrict(text, &d); err != nil {
		t.Fatal(err)
	}
	return &d
}

func compareGolden(t *testing.T, name string, objects ...runtime.ApplyConfiguration) {
	t.Helper()
	documents := make([]string, len(objects))
	for i, object := range objects {
		text, err := yaml.Marshal(object)
		if err != nil {
			t.Fatal(err)
		}
		documents[i] = string(text)
	}
	got := strings.Join(documents, "---\n")

	path := filepath.Join("testdata", name+".golden.yaml")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; -update rewrites it (-want +got):\n%s", path, diff)
	}
}
