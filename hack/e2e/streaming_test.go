//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"

	"metering.dev/dedup/api/v1alpha1"
)

func testStreaming(u user, usage string) {
	u.apply(deduplicator("stream", billingRule))
	u.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "dedup/stream")
	token := u.token("stream")
	equal(u, "the first post", u.post("stream", token), firstTime)
	u.Log(u.kubectl("get", "dedup", "stream"))

	if _, err := u.tryPost("stream", "wrong"); err == nil || !strings.Contains(err.Error(), "401") {
		u.Errorf("a post with a wrong token: want 401, have %v", err)
	}

	u.kubectl("delete", "pod", "stream-0")
	equal(u, "a post to the next pod", u.post("stream", token), resent)

	// The claim and the token are retained, and are deleted once whenDeleted is Delete.
	u.kubectl("delete", "dedup", "stream", "--cascade=foreground")
	u.apply(deduplicator("stream", billingRule+"  streaming: {storage: {whenDeleted: Delete}}"))
	u.await("stream", v1alpha1.ReasonServing)
	checkBill(u, "stream", usage)
	equal(u, "a post to the next Deduplicator", u.post("stream", token), resent)

	u.kubectl("delete", "dedup", "stream")
	u.kubectl("wait", "--for=delete", "--timeout=2m", "pvc/state-stream-0", "secret/stream-token", "service/stream", "pod/stream-0")
}

// checkBill is for a new Deduplicator whose state has had the usage twice. Its first counts are written at once.
func checkBill(u user, meter, usage string) {
	u.Helper()
	_, conflicts := applyRule(u.parseCSV(usage))
	want := fmt.Sprintf("%d %d 0 %d 0 0 Lifetime", firstRows, 2*usageRows-firstRows, 2*conflicts)
	u.eventually(func() error {
		if counts := u.meter(meter).Status.Counts; counts == nil || counts.Records != 2*usageRows {
			return fmt.Errorf("the counts of %s are %+v", meter, counts)
		}
		return nil
	})
	u.must(lacks(strings.Join(strings.Fields(u.kubectl("get", "dedup", meter, "-o", "wide")), " "), want))

	u.awaitService(meter)
	ledger := u.shell("wget", "-qO-", "--header", "Authorization: Bearer "+u.secret(meter+"-token", "adminToken"),
		url(meter, "/v1/ledger?from=2024-01-01&to=2024-12-31"))
	u.checkLedger(ledger, 2, conflicts)
}

func testUsersToken(u user) {
	u.kubectl("create", "secret", "generic", "mine", "--from-literal=token=a-token-of-my-own-choosing")
	u.apply(deduplicator("own-token", rule+"  streaming: {http: {tokenSecretName: mine}}"))
	u.await("own-token", v1alpha1.ReasonServing)
	equal(u, "the post", u.post("own-token", "a-token-of-my-own-choosing"), firstTime)
}

// testMisspeltClass runs the command that the status suggests, against a real StatefulSet
// controller that could recreate the old claim.
func testMisspeltClass(u user) {
	u.apply(deduplicator("misspelt", "{streaming: {storage: {storageClassName: fsat}}}"))
	message := u.await("misspelt", v1alpha1.ReasonClaimNotBound).Conditions[0].Message
	u.kubectl("wait", "--for=create", "--timeout=2m", "pod/misspelt-0")
	_, command, found := strings.Cut(message, "run kubectl ")
	if !found {
		u.Fatalf("the message suggests no command: %q", message)
	}
	command, _, _ = strings.Cut(command, "; ") // A warning may follow.

	class := u.kubectl("get", "pvc", "usage-files", "-o", "jsonpath={.spec.storageClassName}")
	u.apply(deduplicator("misspelt", "{streaming: {storage: {storageClassName: "+class+"}}}"))
	u.await("misspelt", v1alpha1.ReasonStorageChangeRefused)
	u.run("", "kubectl", strings.Fields(command)...)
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
	u.await("guarded", v1alpha1.ReasonStartRefused, "the rule has changed what a key is", "write stateEpoch: 1")
	u.checkStalled("guarded")

	u.apply(deduplicator("guarded", "{stateEpoch: 1}"))
	u.await("guarded", v1alpha1.ReasonServing)
	equal(u, "a post that compares all fields", u.post("guarded", token), summary{Records: usageRows, Accepted: usageRows})
}

func (u user) token(meter string) string {
	u.Helper()
	return u.secret(meter+"-token", "token")
}

func (u user) tryPost(meter, token string) (string, error) {
	return u.try("", "kubectl", inShell("wget", "-qO-", "--post-file", "usage.csv",
		"--header", "Content-Type: text/csv", "--header", "Authorization: Bearer "+token, url(meter, "/v1/records"))...)
}

// awaitService waits until a meter's Service has a pod.
func (u user) awaitService(meter string) {
	u.Helper()
	u.eventually(func() error {
		_, err := u.try("", "kubectl", inShell("wget", "-qO-", url(meter, "/readyz"))...)
		return err
	})
}

// post sends the usage to a meter's Service, once, as soon as that has a pod.
func (u user) post(meter, token string) summary {
	u.Helper()
	u.awaitService(meter)
	answer, err := u.tryPost(meter, token)
	u.must(err)
	var got summary
	u.must(json.Unmarshal([]byte(answer), &got))
	u.Logf("%s answered %+v", meter, got)
	return got
}
