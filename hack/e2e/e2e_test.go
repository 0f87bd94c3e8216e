//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"metering.dev/dedup/api/v1alpha1"
)

// The tests run from the root of the repository.
const chart = "charts/dedup-operator"

type summary struct{ Records, Accepted, Duplicates, Invalid int64 }

var (
	firstTime = summary{Records: usageRows, Accepted: firstRows, Duplicates: usageRows - firstRows}
	resent    = summary{Records: usageRows, Duplicates: usageRows}
)

func TestCluster(t *testing.T) {
	u := user{t}
	repository, tag, _ := strings.Cut(u.env("E2E_IMAGE"), ":")
	u.createRestrictedNamespace(operatorNamespace)
	u.createRestrictedNamespace(meterNamespace)
	defer u.explainFailure()

	u.run("", "helm", "install", "dedup", chart, "-n", operatorNamespace, "--wait",
		"--set", "image.repository="+repository+",image.tag="+tag+",image.pullPolicy=Never")
	usage := u.usage()
	u.startShell(map[string]string{"usage.csv": usage, "undated.csv": "SubAccountId,ServiceName,ChargePeriodStart\na,b,yesterday\n"})

	t.Run("Helm", func(t *testing.T) {
		for name, scenario := range map[string]func(user){
			"Streaming":      testStreaming,
			"UsersToken":     testUsersToken,
			"Delivery":       func(u user) { testDelivery(u, usage) },
			"MisspeltClass":  testMisspeltClass,
			"BadRuleIsFixed": testBadRuleIsFixed,
			"Batch":          func(u user) { testBatch(u, usage) },
			"InvalidRecords": testInvalidRecords,
			"MissingInput":   testMissingInput,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				scenario(user{t})
			})
		}
	})

	u.run("", "helm", "uninstall", "dedup", "-n", operatorNamespace, "--wait")
	u.kubectl("get", "crd", "deduplicators.dedup.metering.dev")
	t.Run("Kustomize", func(t *testing.T) { testKustomize(user{t}, repository, tag) })
}

func testStreaming(u user) {
	u.apply(deduplicator("stream", rule))
	u.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "dedup/stream")
	token := u.token("stream")
	equal(u, "the first post", u.post("stream", token), firstTime)
	u.Log(u.kubectl("get", "dedup", "stream"))

	if _, err := u.tryPost("stream", "wrong"); err == nil || !strings.Contains(err.Error(), "401") {
		u.Errorf("a post with a wrong token: want 401, have %v", err)
	}

	u.kubectl("delete", "pod", "stream-0")
	equal(u, "a post to the next pod", u.post("stream", token), resent)

	// The claim and the token are retained, and then go under Delete.
	u.kubectl("delete", "dedup", "stream", "--cascade=foreground")
	u.apply(deduplicator("stream", rule+"  streaming: {storage: {whenDeleted: Delete}}"))
	u.await("stream", v1alpha1.ReasonServing)
	equal(u, "a post to the next Deduplicator", u.post("stream", token), resent)

	u.kubectl("delete", "dedup", "stream")
	u.kubectl("wait", "--for=delete", "--timeout=2m", "pvc/state-stream-0", "secret/stream-token", "service/stream", "pod/stream-0")
}

func testUsersToken(u user) {
	u.kubectl("create", "secret", "generic", "mine", "--from-literal=token=a-token-of-my-own-choosing")
	u.apply(deduplicator("own-token", rule+"  streaming: {http: {tokenSecretName: mine}}"))
	u.await("own-token", v1alpha1.ReasonServing)
	equal(u, "the post", u.post("own-token", "a-token-of-my-own-choosing"), firstTime)
}

// testMisspeltClass follows the mend that the status gives, while the StatefulSet's
// controller is there to bring the old claim back.
func testMisspeltClass(u user) {
	u.apply(deduplicator("misspelt", "{streaming: {storage: {storageClassName: fsat}}}"))
	message := u.await("misspelt", v1alpha1.ReasonClaimNotBound).Conditions[0].Message
	u.kubectl("wait", "--for=create", "--timeout=2m", "pod/misspelt-0")
	_, mend, found := strings.Cut(message, "run kubectl ")
	if !found {
		u.Fatalf("the message has no mend: %q", message)
	}

	class := u.kubectl("get", "pvc", "usage-files", "-o", "jsonpath={.spec.storageClassName}")
	u.apply(deduplicator("misspelt", "{streaming: {storage: {storageClassName: "+class+"}}}"))
	u.await("misspelt", v1alpha1.ReasonStorageChangeRefused)
	u.run("", "kubectl", strings.Fields(mend)...)
	u.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "dedup/misspelt")
}

// testBadRuleIsFixed gets a rule past the API server's guard by deleting the
// Deduplicator. The engine refuses it, and the rollout must not stick on that.
func testBadRuleIsFixed(u user) {
	u.apply(deduplicator("guarded", rule))
	u.await("guarded", v1alpha1.ReasonServing)
	token := u.token("guarded")
	equal(u, "the first post", u.post("guarded", token), firstTime)
	u.kubectl("delete", "dedup", "guarded", "--cascade=foreground")

	u.apply(deduplicator("guarded", "{}"))
	u.kubectl("wait", "--for=create", "--timeout=2m", "pod/guarded-0")
	u.kubectl("wait", "--for=jsonpath={.status.containerStatuses[0].lastState.terminated.exitCode}=2", "--timeout=2m", "pod/guarded-0")
	u.await("guarded", v1alpha1.ReasonPodNotReady)

	u.apply(deduplicator("guarded", "{stateEpoch: 1}"))
	u.await("guarded", v1alpha1.ReasonServing)
	equal(u, "a post that compares all fields", u.post("guarded", token), summary{Records: usageRows, Accepted: usageRows})
}

func testBatch(u user, usage string) {
	// A pod's arguments would have this name expanded.
	const output = "out/$(HOSTNAME).csv"
	want := firstArrivals(u.parseCSV(usage))
	equal(u, "rows to keep", len(want)-1, firstRows)

	for i, runID := range []string{"1", "2"} {
		u.apply(batch("files", fmt.Sprintf("input: [usage.csv], output: %q, errors: out/errors.ndjson, runID: %q", output, runID)))
		runs := u.await("files", v1alpha1.ReasonRunSucceeded).Runs
		equal(u, "runs", len(runs), i+1)
		equal(u, "the counts of run "+runID, u.counts(runs[0]), firstTime)
		equal(u, "the output of run "+runID, u.parseCSV(u.shell("cat", output)), want)
		equal(u, "the errors of run "+runID, strings.Count(u.shell("cat", "out/errors.ndjson"), "\n"), usageRows-firstRows)
		u.shell("rm", "-r", "out")
	}
}

func testInvalidRecords(u user) {
	u.apply(batch("undated", "input: [undated.csv], output: undated-out.csv"))
	run := u.await("undated", v1alpha1.ReasonRunFailed).Runs[0]
	equal(u, "counts", u.counts(run), summary{Records: 1, Invalid: 1})
	equal(u, "attempts", u.kubectl("get", "job", run.Name, "-o", "jsonpath={.status.failed}"), "1")
}

func testMissingInput(u user) {
	u.apply(batch("missing", "input: [missing.csv], output: missing-out.csv"))
	run := u.await("missing", v1alpha1.ReasonRunFailed).Runs[0]
	if !strings.Contains(run.Message, "missing.csv") {
		u.Errorf("the message does not name the file: %q", run.Message)
	}
	equal(u, "attempts", u.kubectl("get", "job", run.Name, "-o", "jsonpath={.status.failed}"), "3")
}

func testKustomize(u user, repository, tag string) {
	overlay := u.TempDir()
	u.must(os.CopyFS(filepath.Join(overlay, "config"), os.DirFS("config")))
	kustomization := fmt.Appendf(nil, "resources: [config/default]\nimages: [{name: dedup, newName: %s, newTag: %s}]\n", repository, tag)
	u.must(os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), kustomization, 0o600))
	u.run("", "kubectl", "apply", "-k", overlay)
	defer u.run("", "kubectl", "delete", "-k", overlay)
	defer u.explainFailure()

	u.apply(batch("kustomized", "input: [usage.csv], output: kustomized.csv"))
	equal(u, "counts", u.counts(u.await("kustomized", v1alpha1.ReasonRunSucceeded).Runs[0]), firstTime)
}

func deduplicator(name, spec string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", v1alpha1.GroupVersion, v1alpha1.Kind, name, spec)
}

func batch(name, settings string) string {
	return deduplicator(name, rule+"  mode: Batch\n  batch: {claimName: usage-files, "+settings+"}")
}

func (u user) counts(run v1alpha1.Run) summary {
	u.Helper()
	if run.Records == nil {
		u.Fatalf("the run has no counts: %+v", run)
	}
	return summary{*run.Records, *run.Accepted, *run.Duplicates, *run.Invalid}
}

func (u user) token(meter string) string {
	u.Helper()
	return u.secret(meter+"-token", "token")
}

func (u user) tryPost(meter, token string) (string, error) {
	return u.try("", "kubectl", inShell("wget", "-qO-", "--post-file", "usage.csv",
		"--header", "Content-Type: text/csv", "--header", "Authorization: Bearer "+token, url(meter, "/v1/records"))...)
}

// post sends the usage to a meter's Service, once, as soon as that has a pod.
func (u user) post(meter, token string) summary {
	u.Helper()
	u.eventually(func() error {
		_, err := u.try("", "kubectl", inShell("wget", "-qO-", url(meter, "/readyz"))...)
		return err
	})
	answer, err := u.tryPost(meter, token)
	u.must(err)
	var got summary
	u.must(json.Unmarshal([]byte(answer), &got))
	u.Logf("%s answered %+v", meter, got)
	return got
}

func url(meter, path string) string {
	return "http://" + meter + "." + meterNamespace + ".svc:8080" + path
}
