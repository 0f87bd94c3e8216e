//go:build integration

package chart

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestTemplateIsDeterministic(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{nil, everything, slices.Concat(everything, scoped)} {
		first, err := template(t, args...)
		must(t, err)
		for range 3 {
			again, err := template(t, args...)
			must(t, err)
			if diff := cmp.Diff(string(first), string(again)); diff != "" {
				t.Fatalf("with %v:\n%s", args, diff)
			}
		}
	}

	// These would give the same text above, and another in a cluster or on another day.
	nondeterministic := regexp.MustCompile(`\{\{[^}]*(\b(lookup|now)\b|\.Capabilities|\.Release\.(Revision|Is))`)
	paths, err := filepath.Glob(chartDir + "/templates/*")
	must(t, err)
	for _, path := range paths {
		if found := nondeterministic.Find(readFile(t, path)); found != nil {
			t.Errorf("%s has %s", path, found)
		}
	}
}

func TestRefusedValues(t *testing.T) {
	t.Parallel()
	var cases []struct{ Values, Want string }
	must(t, yaml.UnmarshalStrict(readFile(t, "testdata/refused.yaml"), &cases))
	for _, c := range cases {
		_, err := template(t, "--values", writeFile(t, "values.yaml", c.Values))
		if err == nil {
			t.Errorf("%s was accepted", c.Values)
		} else if _, said, _ := strings.Cut(err.Error(), "\n"); !strings.Contains(said, c.Want) {
			t.Errorf("the refusal of %s does not hold %q: %s", c.Values, c.Want, said)
		}
	}
}

func TestAsSubchart(t *testing.T) {
	t.Parallel()
	parent := filepath.Dir(writeFile(t, "Chart.yaml", `{apiVersion: v2, name: parent, version: 1.0.0,
		dependencies: [{name: dedup-operator, version: "*", condition: dedup-operator.enabled}]}`))
	must(t, os.CopyFS(filepath.Join(parent, "charts", "dedup-operator"), os.DirFS(chartDir)))
	text, err := helm(t, "template", "billing", parent, "--set", "global.region=eu,dedup-operator.enabled=true,dedup-operator.replicas=3")
	must(t, err)
	if got := *find[appsv1.Deployment](t, parse(t, text), "Deployment", "billing-dedup-operator").Spec.Replicas; got != 3 {
		t.Errorf("there are %d replicas, not 3", got)
	}
}

func TestImages(t *testing.T) {
	t.Parallel()
	a, b := "sha256:"+strings.Repeat("a", 64), "sha256:"+strings.Repeat("b", 64)
	for _, c := range []struct{ values, operator, engine string }{
		{"image.repository=r/d", "r/d:1", "r/d:1"},
		{"engine.image.tag=old", "dedup:1", "dedup:old"},
		{"image.digest=" + a, "dedup:1@" + a, "dedup:1@" + a},
		{"image.digest=" + a + ",engine.image.tag=old", "dedup:1@" + a, "dedup:old"},
		{"image.digest=" + a + ",engine.image.repository=own", "dedup:1@" + a, "own:1"},
		{"image.digest=" + a + ",engine.image.digest=" + b, "dedup:1@" + a, "dedup@" + b},
		{"engine.image.tag=old,engine.image.digest=" + b, "dedup:1", "dedup:old@" + b},
	} {
		container := operatorPod(t, render(t, "--set-string", "image.tag=1,"+c.values)).Spec.Containers[0]
		if container.Image != c.operator || !slices.Contains(container.Args, "--engine-image="+c.engine) {
			t.Errorf("%s gives %s %v, not %s and %s", c.values, container.Image, container.Args, c.operator, c.engine)
		}
		if slices.Contains(container.Args, "--operator-image="+c.operator) != (c.operator != c.engine) {
			t.Errorf("%s gives %v, but the operator must know if its engine may be older", c.values, container.Args)
		}
	}
}

func TestPodValues(t *testing.T) {
	t.Parallel()
	// These values have the names that they have in a pod.
	var want struct {
		corev1.PodSpec
		PodLabels, PodAnnotations map[string]string
	}
	must(t, yaml.Unmarshal(readFile(t, everything[1]), &want))
	want.PodLabels["app.kubernetes.io/name"], want.PodLabels["app.kubernetes.io/instance"] = "dedup-operator", release

	pod := operatorPod(t, render(t, everything...))
	pod.Spec.Containers, pod.Spec.SecurityContext, pod.Spec.ServiceAccountName = nil, nil, ""
	if diff := cmp.Diff(want.PodSpec, pod.Spec) + cmp.Diff(want.PodLabels, pod.Labels) + cmp.Diff(want.PodAnnotations, pod.Annotations); diff != "" {
		t.Error(diff)
	}
}

func TestEveryValueIsDocumented(t *testing.T) {
	t.Parallel()
	type schema struct{ Properties map[string]schema }
	var top schema
	must(t, yaml.Unmarshal(readFile(t, chartDir+"/values.schema.json"), &top))
	readme := readFile(t, chartDir+"/README.md")
	var check func(path string, s schema)
	check = func(path string, s schema) {
		if bytes.Contains(readme, []byte("`"+path+"`")) {
			return
		}
		if len(s.Properties) == 0 {
			t.Errorf("the chart's README lacks %s", path)
		}
		for name, inner := range s.Properties {
			check(path+"."+name, inner)
		}
	}
	for name, s := range top.Properties {
		check(name, s)
	}
}

func operatorPod(t *testing.T, all objects) corev1.PodTemplateSpec {
	t.Helper()
	return find[appsv1.Deployment](t, all, "Deployment", release).Spec.Template
}
