package plugin

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
)

func TestPlugin(t *testing.T) {
	c := startCluster(t)
	c.deduplicator("api-calls", "spec: {}")
	c.secret("api-calls-token", `token: sender, adminToken: "admin\n"`)
	c.pod("api-calls-0", "api-calls", ready)
	c.serve("api-calls-0", nil)
	for name, test := range map[string]func(testCluster){
		"Commands": testCommands, "CommandLine": testCommandLine, "Tokens": testTokens, "RBAC": testRBAC,
		"TLS": testTLS, "Pods": testPods, "NoAPI": testNoAPI,
	} {
		t.Run(name, func(t *testing.T) {
			c := c
			c.T = t
			test(c)
		})
	}
}

func testCommands(c testCluster) {
	usage := c.file(strings.Repeat(`{"note":"`+strings.Repeat("x", 200)+`"}`+"\n", 2))
	c.want("send api-calls "+usage, 0, "accepted 1, duplicates 1")
	c.want("send api-calls --remember "+c.file(`{"id":7}`), 0, "accepted 1")
	c.want("send api-calls s3://usage/a.csv?endpoint=http://127.0.0.1:9", 1, "only local files")
	c.want("stats dedup/api-calls", 0, `"duplicates":1`)
	c.want("status api-calls", 0, `{"status":{"observedGeneration":-1},"stats":{`)
	c.want("status api-calls -o table", 0, "Deduplicator default/api-calls (Streaming)", "has not yet seen", "\n\nReceived")
	c.want("explain api-calls id=7", 0, `"seen":true`)
	c.want("errors api-calls -o table -n default --token hidden", 0, "kubectl dedup errors api-calls --id 1 --kubeconfig="+c.kubeconfig+" --namespace=default\n")
	c.want("dismiss api-calls --id 1", 0, `"dismissed":1`)
	c.want("backup api-calls "+filepath.Join(c.TempDir(), "backup.db"), 0, `"keys":2`)
}

func testCommandLine(c testCluster) {
	c.want("errors", 2, "the first argument is the meter's name", "kubectl dedup errors api-calls --since")
	c.want("backup backup.db", 2, "the first argument is the meter's name")
	c.want("replay api-calls", 2, "For example:\n  kubectl dedup replay api-calls --code")
	c.want("stats api-calls --token-file a --token-name b", 2, "none of the others")
	c.want("stats api-calls --context typo", 2, `"typo"`)
	c.want("status typo", 1, `"typo" in the namespace "default": not found`)
	c.want("stats api-calls -n other", 1, `namespace "other"`)
	c.want("send --help", 0, "kubectl dedup send NAME [--remember] FILE...")
}

func testTokens(c testCluster) {
	c.deduplicator("own", "spec: {streaming: {http: {tokenSecretName: mine, namedTokensSecretName: named}}}")
	c.pod("own-0", "own", ready)
	c.serve("own-0", nil)
	c.secret("mine", "token: sender, admin.ignored: admin")
	c.want("stats own", 0)
	c.want("errors own", 1, "needs one of: read.NAME, admin.NAME, adminToken\nYou can read: token\n", `"named" in the namespace "default": not found`)
	c.secret("named", "admin.ana: admin, admin.bo: revoked, adminToken: ignored")
	c.want("dismiss own --id 1", 2, "select yours with --token-name: admin.ana, admin.bo")
	c.want("dismiss own --id 1 --token-name admin.ana", 0)
	c.want("dismiss own --id 1 --token-name admin.bo", 1, "does not accept the token admin.bo in the Secret named")
	c.want("dismiss own --id 1 --token-name token", 1, "403", "used the token token in the Secret mine")
	c.want("dismiss own --id 1 --token-name admin.cy", 1, `found no token "admin.cy"`)
	c.secret("copy", "admin.ana: admin")
	c.want("errors own --token-secret copy", 0, "Using the token admin.ana in the Secret copy.")
	c.secret("reader", "read.support: admin")
	c.want("errors own --token-secret reader", 0, "Using the token read.support in the Secret reader.")
	token := c.file("admin\n")
	c.want("errors own --token-file "+token, 0)
	c.want("backup own "+token+" --token-file "+token, 2, "is the token file")
}

// testRBAC grants the rules of the Role in the docs one by one. Each is needed, and together they suffice.
func testRBAC(c testCluster) {
	page, err := os.ReadFile("../../docs/how-to/reach-a-meter-from-a-laptop.md")
	c.must(err)
	_, rules, _ := strings.Cut(string(page), "\nrules:\n")
	rules, _, _ = strings.Cut(rules, "```")
	c.secret("support-token", "token: sender")
	const command = "stats api-calls --as sam --token-secret support-token"
	for i, resource := range []string{"deduplicators", "pods", "pods/portforward", "secrets"} {
		refusal := fmt.Sprintf("resource %q", resource)
		c.want(command, 1, refusal, "ask an admin of the cluster")
		if i > 0 {
			c.want("status api-calls --as sam", 0, `"statsError":`)
		}
		const kind = "apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {name: rule-%d}\nkind: "
		c.create(kind+"Role\nrules:\n  - %s", i, strings.Split(rules, "  - ")[i+1])
		c.create(kind+"RoleBinding\nroleRef: {kind: Role, name: rule-%[1]d}\nsubjects: [{kind: User, name: sam}]", i)
		c.must(wait.PollUntilContextTimeout(c.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			_, said := c.try(command)
			return !strings.Contains(said, refusal), nil
		}))
	}
	c.want(command, 0, `"accepted":`)
}

func testTLS(c testCluster) {
	for name, host := range map[string]string{"private": "private.default.svc", "misnamed": "localhost"} {
		certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
		c.must(err)
		pair, err := tls.X509KeyPair(certificate, key)
		c.must(err)
		c.deduplicator(name, "spec: {streaming: {http: {tokenSecretName: api-calls-token, tlsSecretName: "+name+"}}}")
		c.pod(name+"-0", name, ready)
		c.serve(name+"-0", &pair)
		c.want("stats "+name, 1, "failed to verify certificate", "--ca-file")
		c.secret(name+"-copy", fmt.Sprintf("token: sender, ca.crt: %q", certificate))
		code := map[string]int{"private": 0, "misnamed": 1}[name]
		c.want("stats "+name+" --token-secret "+name+"-copy", code)
		c.want("stats "+name+" --ca-file "+c.file(string(certificate)), code)
		c.secret(name, fmt.Sprintf("tls.crt: %q", certificate))
		c.want("stats "+name, code)
	}
}

func testPods(c testCluster) {
	c.deduplicator("group", `spec: {streaming: {replicas: 4, http: {tokenSecretName: api-calls-token}, kafka: {brokers: ["127.0.0.1:9"], outputTopic: out, errorTopic: errors}}},
		status: {counts: {scope: Lifetime, records: 7, accepted: 7, duplicates: 0, invalid: 0, lastUpdateTime: "2026-05-18T09:00:00Z"},
		conditions: [{type: Ready, status: "False", reason: PodNotReady, message: "no node has room", lastTransitionTime: "2026-05-18T09:00:00Z"}]}`)
	c.pod("group-0", "another-meter", ready)
	c.serve("group-0", nil)
	c.want("stats group", 1, "group has no running pod, and is PodNotReady: no node has room")
	c.want("status group -o table", 0, "Ready: False (PodNotReady) for ", "\n  no node has room\n", "\n  records: 7\n", "The stats cannot be read: group has no running pod")
	c.pod("group-2", "group", engineRunning)
	c.want("stats group --timeout 3s", 1, "connection refused in the pod", "raise --timeout")
	c.pod("group-3", "group", ready)
	c.serve("group-3", nil)
	c.want("stats group", 0)
	c.deletePod("group-3")
	c.serve("group-2", nil)
	c.want("stats group", 0)
}

func testNoAPI(c testCluster) {
	c.deduplicator("nightly", `spec: {mode: Batch, batch: {claimName: files, input: [in.csv], output: out.csv}},
		status: {observedGeneration: 1, window: whole run, runs: [{name: nightly-1, phase: Failed, records: 12, message: "in.csv: \e[2J"}]}`)
	c.want("errors nightly", 2, "nightly is a batch meter")
	const want = `Deduplicator default/nightly (Batch)

window: whole run

RUN        SCHEDULED  PHASE   RECORDS  ACCEPTED  DUPLICATES  INVALID
nightly-1  -          Failed       12         -           -        -

nightly-1: in.csv: \x1b[2J
`
	if code, got := c.try("status nightly -o table"); code != 0 || got != want {
		c.Errorf("got exit %d and:\n%s", code, got)
	}
	c.deduplicator("topics", `spec: {streaming: {kafka: {brokers: ["127.0.0.1:9"], inputTopic: a, outputTopic: b, errorTopic: c}}}`)
	c.want("errors topics", 2, "without spec.streaming.http")
	c.deduplicator("paused", "spec: {suspend: true}")
	c.want("errors paused", 2, "paused is suspended")
	c.want("status paused", 0, `"statsError":"paused is suspended`)
	c.deduplicator("zero", "spec: {streaming: {replicas: 0}}")
	c.want("errors zero", 2, "scaled to 0")
}
