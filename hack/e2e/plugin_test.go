//go:build e2e

package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
)

const laptop = "laptop"

// plugin runs a command of kubectl dedup, as kubectl finds it on the path.
func (u user) plugin(verb, meter string, args ...string) (string, error) {
	return u.try("", "kubectl", pluginArgs(verb, meter, args...)...)
}

func pluginArgs(verb, meter string, args ...string) []string {
	return append([]string{"dedup", verb, meter, "-n", meterNamespace, "--timeout=1m"}, args...)
}

// wantPlugin checks what a command prints, or what it fails with.
func (u user) wantPlugin(command string, succeeds bool, parts ...string) {
	u.Helper()
	words := strings.Fields(command)
	out, err := u.plugin(words[0], laptop, words[1:]...)
	if err != nil {
		out = err.Error()
	}
	u.Logf("kubectl dedup %s:\n%.1500s", command, out)
	equal(u, "the success of "+command, err == nil, succeeds)
	contains(u, command, out, parts...)
}

// testPlugin uses every command on a meter with TLS and named tokens, through the real kubelet.
func testPlugin(u user) {
	u.issueCertificate(laptop)
	named := map[string]string{"read.support": "the-token-of-support", "admin.ana": "the-token-of-ana"}
	u.applySecret("laptop-named", named)
	u.apply(deduplicator(laptop, `
  match: {type: SpecificFields, fields: [id]}
  ledger: {sum: [units]}
  streaming: {http: {tlsSecretName: laptop-tls, namedTokensSecretName: laptop-named}}`))
	u.await(laptop, v1alpha1.ReasonServing)

	// The snapshot must be many times the size of the tunnel's buffers.
	const keys = 100_000
	var records strings.Builder
	records.WriteString("id,units\n,1\ne-0,2\n")
	for i := range keys {
		fmt.Fprintf(&records, "e-%d,2\n", i)
	}
	usage, backup := filepath.Join(u.TempDir(), "usage.csv"), filepath.Join(u.TempDir(), "backup.db")
	u.must(os.WriteFile(usage, []byte(records.String()), 0o600))

	u.wantPlugin("send --summary - "+usage, true, `"accepted":100000,"duplicates":1,"invalid":1`)
	u.wantPlugin("status -o table", true, "Ready: True (Serving)", "accepted           100000")
	u.wantPlugin("errors --code DUPLICATE", true, `e-0,2`)
	u.wantPlugin("explain id=e-7", true, `"seen":true`)
	u.wantPlugin("ledger -o csv", true, "ACCEPTED,100000,200000")
	u.wantPlugin("replay --code DELIVERY_REFUSED", false, "output")
	u.wantPlugin("backup "+backup, true, `"keys":100000`)
	report, err := engine.Inspect(backup)
	u.must(err)
	equal(u, "the keys in the backup", report.Keys, keys)
	u.wantPlugin("dismiss --code DUPLICATE --token-name admin.ana", true, `"dismissed":1`)
	contains(u, "the audit line", u.kubectl("logs", laptop+"-0"), "admin.ana")

	support := grantSupport(u, named["read.support"])
	u.wantPlugin("errors "+support, true, `"code":"`)
	u.wantPlugin("backup "+backup+" "+support, false, "403", "read.support in the Secret support-token")
	u.wantPlugin("errors --as sam", false, `cannot get resource "secrets"`, "--token-secret")
	checkConsoleOutlastsRestart(u, support)

	u.edit(laptop, "{suspend: true}")
	u.wantPlugin("errors", false, "laptop is suspended")
}

// grantSupport applies the Role in the docs, and returns the flags of a user who has only that.
func grantSupport(u user, token string) string {
	page, err := os.ReadFile("docs/how-to/reach-a-meter-from-a-laptop.md")
	u.must(err)
	_, role, _ := strings.Cut(string(page), "```yaml\n")
	role, _, _ = strings.Cut(role, "```")
	u.apply(strings.ReplaceAll(role, "api-calls", laptop))
	certificate := u.kubectl("get", "secret", "laptop-tls", "-o", `go-template={{index .data "tls.crt" | base64decode}}`)
	u.applySecret("support-token", map[string]string{"read.support": token, "ca.crt": certificate})
	u.kubectl("create", "rolebinding", "laptop-support", "--role", "laptop-support", "--user", "sam")
	u.eventually(func() error {
		_, err := u.try("", "kubectl", inNamespace("get", "secret", "support-token", "--as", "sam")...)
		return err
	})
	return "--as sam --token-secret support-token"
}

func checkConsoleOutlastsRestart(u user, flags string) {
	cmd := exec.CommandContext(u.Context(), "kubectl", pluginArgs("console", laptop, strings.Fields(flags)...)...)
	cmd.Stderr = u.Output()
	out, err := cmd.StdoutPipe()
	u.must(err)
	u.must(cmd.Start())
	var address, password string
	_, err = fmt.Fscanf(bufio.NewReader(out), "Console: %s\nPassword: %s\n", &address, &password)
	u.must(err)
	overview := func() error {
		request, err := http.NewRequestWithContext(u.Context(), http.MethodGet, address, nil)
		u.must(err)
		request.SetBasicAuth("sam", password)
		response, err := http.DefaultClient.Do(request)
		u.must(err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		u.must(err)
		return lacks(string(page), "100,000")
	}
	u.must(overview())
	u.restartPod(laptop)
	u.eventually(overview)
	u.must(cmd.Process.Signal(os.Interrupt))
	u.must(cmd.Wait())
}

// checkPluginOnKafka shows that one replica answers for all.
func checkPluginOnKafka(u user, meter string, accepted int) {
	u.eventually(func() error {
		status, err := u.plugin("status", meter)
		return cmp.Or(err, lacks(status, fmt.Sprintf(`"stats":{"records":%d,"accepted":%d,`, 2*accepted, accepted)))
	})
	_, err := u.plugin("backup", meter, filepath.Join(u.TempDir(), "backup.db"))
	contains(u, "the error of backup", fmt.Sprint(err), "a Kafka meter has no snapshot")
}
