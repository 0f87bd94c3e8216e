//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/client"
)

const teamsMeter = "teams"

// testNamedTokens follows docs/how-to/set-up-tokens-and-tls.md, under senders that never retry.
func testNamedTokens(u user) {
	const meter = teamsMeter
	u.applySecret("teams-named", map[string]string{"send.old": "old-value", "read.support": "support-value", "admin.alice": "alice-value"})
	u.apply(deduplicator(meter, "{match: {type: SpecificFields, fields: [id]}, streaming: {http: {namedTokensSecretName: teams-named}}}"))
	u.await(meter, v1alpha1.ReasonServing)
	u.awaitService(meter)
	pod, anyone := u.pod(meter).UID, u.callerOf(meter)

	var token atomic.Pointer[string]
	var requests, refused atomic.Int64
	token.Store(new("old-value"))
	tr := &traffic{user: u}
	tr.start(func(int, string) error {
		id := requests.Add(1)
		got, err := anyone.bearing(*token.Load()).send(http.MethodPost, "/v1/records", "", fmt.Sprintf("id\n%d\n", id))
		if err == nil && got.Status != http.StatusOK {
			refused.Add(1)
		}
		return err
	})
	tr.awaitAnswers()

	u.kubectl("patch", "secret", "teams-named", "-p", `{"stringData":{"send.new":"new-value","sned.typo":"typo-value"}}`)
	u.awaitToken("send.new", func(s v1alpha1.TokenStatus) bool { return s.State == v1alpha1.TokenActive })
	token.Store(new("new-value"))
	tr.awaitAnswers()
	u.awaitToken("send.new", func(s v1alpha1.TokenStatus) bool { return s.LastUsedTime != nil })
	u.kubectl("wait", "dedup/"+meter, `--for=jsonpath={.status.tokens[?(@.name=="send.new")].state}=Active`)
	u.awaitWarning(meter, "TokensIgnored")

	u.kubectl("patch", "secret", "teams-named", "-p", `{"data":{"send.old":null}}`)
	u.awaitToken("send.old", func(s v1alpha1.TokenStatus) bool { return s.Name == "" })
	tr.awaitAnswers()
	tr.stop()
	u.Logf("%d of %d requests were refused during the rotation", refused.Load(), requests.Load())
	equal(u, "refused requests", refused.Load(), 0)
	equal(u, "accepted records", anyone.stats().Accepted, requests.Load())
	equal(u, "the pod", u.pod(meter).UID, pod)
	for _, value := range []string{"old-value", "typo-value"} {
		equal(u, "the status for "+value, anyone.bearing(value).get("/v1/stats").Status, http.StatusUnauthorized)
	}

	checkRolesAndAudit(anyone)

	retired := anyone.bearing(u.secret(meter+"-token", "adminToken"))
	u.kubectl("patch", "secret", meter+"-token", "-p", `{"stringData":{"token":"nobody-has-this"},"data":{"adminToken":null}}`)
	u.awaitToken("adminToken", func(s v1alpha1.TokenStatus) bool { return s.Name == "" })
	for _, c := range []caller{anyone, retired} {
		equal(u, "the status for a retired token", c.get("/v1/stats").Status, http.StatusUnauthorized)
	}

	u.kubectl("delete", "secret", "teams-named")
	u.awaitToken("admin.alice", func(s v1alpha1.TokenStatus) bool { return s.Name == "" })
	equal(u, "the status once the Secret is deleted", anyone.bearing("alice-value").get("/v1/stats").Status, http.StatusUnauthorized)
}

func checkRolesAndAudit(c caller) {
	u, support := c.user, c.bearing("support-value")
	const event = "id\nprivate-id\n"
	c.bearing("new-value").submit("", event+"private-id\n")
	entries := decode[struct{ Errors []client.Entry }](u, support.get("/v1/errors")).Errors
	if len(entries) != 1 || entries[0].Token != "send.new" {
		u.Errorf("want one entry that names send.new, have %+v", entries)
	}
	contains(u, "the plugin's entry", u.run("", "kubectl", "dedup", "errors", c.meter, "-n", meterNamespace, "--token-name", "read.support", "-o", "json"), `"token":"send.new"`)
	equal(u, "support's forget", support.call(http.MethodPost, "/v1/forget", "", event).Status, http.StatusForbidden)
	equal(u, "support's snapshot", support.get("/v1/snapshot").Status, http.StatusForbidden)
	equal(u, "alice's forget", c.bearing("alice-value").call(http.MethodPost, "/v1/forget", "", event).Status, http.StatusOK)

	var log string
	u.eventually(func() error {
		log = u.kubectl("logs", c.meter+"-0")
		return lacks(log, `"token":"read.support"`, `"status":403,"outcome":"denied"`, `"token":"admin.alice"`, `"counts":{"records":1,"forgotten":1}`)
	})
	u.Log(log)
	if strings.Contains(log, "-value") || strings.Contains(log, "private-id") {
		u.Error("the log has a token or a part of a record")
	}
}

// awaitToken passes the zero status for a token that is not listed. It annotates the pod, so that neither the
// kubelet nor the operator waits for its next poll.
func (u user) awaitToken(name string, isReached func(v1alpha1.TokenStatus) bool) {
	u.Helper()
	u.eventually(func() error {
		u.kubectl("annotate", "--overwrite", "pod", teamsMeter+"-0", "refreshed="+time.Now().Format(time.RFC3339Nano))
		var found v1alpha1.TokenStatus
		all := u.meter(teamsMeter).Status.Tokens
		for _, s := range all {
			if s.Name == name {
				found = s
			}
		}
		if !isReached(found) {
			return fmt.Errorf("waiting for %s, the tokens are %+v", name, all)
		}
		return nil
	})
}
