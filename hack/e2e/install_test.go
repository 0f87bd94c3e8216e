//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"metering.dev/dedup/api/v1alpha1"
)

// The tests run from the root of the repository.
const (
	chart      = "charts/dedup-operator"
	meterChart = "hack/e2e/testdata/meter-chart"
)

// installChart installs or upgrades the operator, with these values and no earlier ones.
func (u user) installChart(values ...string) {
	u.Helper()
	repository, tag, _ := strings.Cut(u.env("E2E_IMAGE"), ":")
	values = append([]string{"image.repository=" + repository, "image.tag=" + tag, "image.pullPolicy=Never"}, values...)
	u.run("", "helm", "upgrade", "--install", "dedup", chart, "-n", operatorNamespace, "--wait", "--set", strings.Join(values, ","))
}

func (u user) uninstallChart() {
	u.Helper()
	u.run("", "helm", "uninstall", "dedup", "-n", operatorNamespace, "--wait")
}

// testHelmWaits blocks a meter on a missing Secret, so that helm has something to wait for.
func testHelmWaits(u user) {
	installed := make(chan error, 1)
	go func() {
		_, err := u.try("", "helm", inNamespace("install", "awaited", meterChart, "--wait", "--set", "spec.streaming.http.tokenSecretName=awaited")...)
		installed <- err
	}()
	u.await("awaited", v1alpha1.ReasonSecretMissing)
	u.applySecret("awaited", map[string]string{"token": "a-token-that-came-late"})
	u.must(<-installed)
	equal(u, "the reason when helm returns", readyOf(u.meter("awaited")).Reason, v1alpha1.ReasonServing)
	u.run("", "helm", inNamespace("uninstall", "awaited")...)
	u.kubectl("annotate", "pvc/state-awaited-0", "dedup.metering.dev/ignore=true")
}

func testHelmGivesUp(u user) {
	_, err := u.try("", "helm", inNamespace("install", "hopeless", meterChart, "--wait", "--timeout=20s",
		"--set", "spec.pod.imagePullPolicy=Never,spec.pod.image="+absentImage)...)
	contains(u, "helm's error", fmt.Sprint(err), "Deduplicator/"+meterNamespace+"/hopeless", "not ready")
	u.run("", "helm", inNamespace("uninstall", "hopeless")...)
}

func testScoped(u user) {
	u.installChart("watchNamespaces={" + meterNamespace + "}")
	defer u.uninstallChart()
	defer u.explainFailure()
	equal(u, "the release's ClusterRoleBindings", u.kubectl("get", "clusterrolebindings", "-l", "app.kubernetes.io/instance=dedup", "-o", "name"), "")

	u.apply(deduplicator("scoped", rule))
	u.apply(batch("scoped-run", "input: [usage.csv], output: scoped.csv"))
	u.await("scoped", v1alpha1.ReasonServing)
	equal(u, "the post", u.post("scoped", u.token("scoped")), firstTime)
	equal(u, "the run", u.counts(u.await("scoped-run", v1alpha1.ReasonRunSucceeded).Runs[0]), firstTime)
	if log := u.operatorLog(); strings.Contains(log, "forbidden") {
		u.Errorf("the operator lacks a permission:\n%s", log)
	}
}

func (u user) operatorLog() string {
	u.Helper()
	return u.run("", "kubectl", "logs", "-n", operatorNamespace, "-l", "app.kubernetes.io/name=dedup-operator", "--tail=-1")
}

func testKustomize(u user) {
	repository, tag, _ := strings.Cut(u.env("E2E_IMAGE"), ":")
	overlay := u.TempDir()
	u.must(os.CopyFS(filepath.Join(overlay, "config"), os.DirFS("config")))
	kustomization := fmt.Appendf(nil, "resources: [config/default]\nimages: [{name: dedup, newName: %s, newTag: %s}]\n", repository, tag)
	u.must(os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), kustomization, 0o600))
	u.run("", "kubectl", "apply", "-k", overlay)
	u.Cleanup(func() { u.run("", "kubectl", "delete", "-k", overlay) })
	defer u.explainFailure()

	u.apply(batch("kustomized", "input: [usage.csv], output: kustomized.csv"))
	equal(u, "counts", u.counts(u.await("kustomized", v1alpha1.ReasonRunSucceeded).Runs[0]), firstTime)
}
