package resources

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	batchv1ac "k8s.io/client-go/applyconfigurations/batch/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

func templateOf(t *testing.T, d *v1alpha1.Deduplicator) *corev1.PodTemplateSpec {
	t.Helper()
	template, err := EngineTemplate(d, image)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func meterWith(t *testing.T, name, spec string) *v1alpha1.Deduplicator {
	t.Helper()
	parsed, err := manifest.Parse([]byte("{apiVersion: dedup.metering.dev/v1alpha1, kind: Deduplicator, metadata: {name: " + name + "}, spec: " + spec + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return parsed[0]
}

func preflightOf(t *testing.T, d *v1alpha1.Deduplicator) *batchv1ac.JobApplyConfiguration {
	t.Helper()
	job, err := Preflight(d.Namespace, templateOf(t, d))
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestPreflightJob(t *testing.T) {
	compareGolden(t, "preflight", preflightOf(t, load(t, "sidecar")))
}

func TestNewFeatures(t *testing.T) {
	const kafka = "brokers: [kafka:9092], inputTopic: in, outputTopic: out, errorTopic: errors"
	for spec, want := range map[string]string{
		"{}": "",
		"{match: {type: SpecificFields, fields: [SubAccountId]}, csv: {separator: Tab}}":           "",
		"{mode: Batch, batch: {claimName: files, input: [In], output: Out, schedule: 0 0 * * *}}":  "",
		"{streaming: {storage: {restore: {claimName: a, path: b}}, http: {tlsSecretName: c}}}":     "",
		"{streaming: {meter: {containers: [{name: meter, image: meter, args: [serve, --mine]}]}}}": "",
		"{streaming: {kafka: {" + kafka + ", sasl: {mechanism: PLAIN, secretName: a}}}}":           "",
		"{streaming: {kafka: {" + kafka + ", tls: {}, sasl: {mechanism: AWS_MSK_IAM}}}}":           "spec.streaming.kafka.sasl.mechanism=AWS_MSK_IAM",
		"{streaming: {http: {}, kafka: {" + kafka + "}}}":                                          "serve --advertise-address, serve --shutdown-delay",
		"{match: {normalize: [Trim]}}": "spec.match.normalize, spec.match.normalize[]=Trim",
		"{ledger: {}}":                 "spec.ledger",
		"{mode: Batch, batch: {claimName: files, input: [in], output: out.parquet, partitionColumns: true}}": "spec.batch.partitionColumns",
	} {
		features, err := NewFeatures(templateOf(t, meterWith(t, "meter", spec)))
		if got := strings.Join(sets.List(features), ", "); got != want || err != nil {
			t.Errorf("%s has the new features %q and the error %v, want %q", spec, got, err, want)
		}
	}
}

// No preflight covers this ConfigMap, and it is rewritten only once an engine has started with it.
func TestEveryEngineCanReadTheServedEpoch(t *testing.T) {
	served, err := ServedEpoch(meterWith(t, "meter", `{stateEpoch: 1, previousRule: {stateEpoch: 0}, ledger: {},
  streaming: {storage: {backup: {url: "s3://a/b"}, restore: {url: "s3://a/b", holdSenders: true}}}}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	var template corev1.PodTemplateSpec
	template.Annotations = map[string]string{AnnotationManifest: served.Data[manifestFile]}
	if features, err := NewFeatures(&template); features.Len() > 0 || err != nil {
		t.Errorf("it has the new features %v and the error %v", sets.List(features), err)
	}
}

func TestSimilarMetersShareAPreflight(t *testing.T) {
	plain := *preflightOf(t, meterWith(t, "plain", "{}")).Name
	for spec, want := range map[string]bool{
		"{rolling: {duration: 7d}, streaming: {http: {output: {url: 'http://billing'}}}}":      true,
		"{pod: {labels: {team: a}, resources: {limits: {memory: 1Gi}}, env: [{name: A}]}}":     true,
		"{mode: Batch, batch: {claimName: files, input: [in], output: out}}":                   true,
		"{streaming: {kafka: {brokers: [k:1], inputTopic: a, outputTopic: b, errorTopic: c}}}": true,
		"{ledger: {}}":                           false,
		"{pod: {image: other}}":                  false,
		"{pod: {imagePullPolicy: Always}}":       false,
		"{pod: {imagePullSecrets: [{name: a}]}}": false,
		"{pod: {serviceAccountName: a}}":         false,
		"{pod: {nodeSelector: {arch: arm64}}}":   false,
		"{pod: {tolerations: [{key: a}]}}":       false,
		"{pod: {affinity: {nodeAffinity: {}}}}":  false,
		"{pod: {securityContext: {}}}":           false,
	} {
		if got := *preflightOf(t, meterWith(t, "other", spec)).Name == plain; got != want {
			t.Errorf("%s shares the preflight of a plain meter: %t, want %t", spec, got, want)
		}
	}
}

// Later releases keep all that the first one had, so their listings have these lines too.
func TestTheFirstReleasesFeaturesAreInTheRecordedInterface(t *testing.T) {
	listing, err := os.ReadFile("../../../hack/compat/testdata/interface.txt")
	if err != nil {
		t.Fatal(err)
	}
	recorded := sets.New("")
	for _, m := range regexp.MustCompile(`(?m)^(?:flag dedup (\w+ \S+)|manifest v1alpha1\.(\S+) (?:allows "(.*)")?)`).FindAllStringSubmatch(string(listing), -1) {
		recorded.Insert(strings.TrimSuffix(m[1]+m[2]+"="+m[3], "="))
	}
	if diff := cmp.Diff([]string{}, sets.List(firstRelease.Difference(recorded))); diff != "" {
		t.Errorf("features that the release lacks:\n%s", diff)
	}
}
