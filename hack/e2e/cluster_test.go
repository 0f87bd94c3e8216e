//go:build e2e

// Package e2e tests the image, the chart and the kustomize base on a real cluster,
// through helm and kubectl as a user would. "make e2e" provides the cluster.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const (
	operatorNamespace = "dedup-system"
	meterNamespace    = "dedup-e2e"
	timeout           = 3 * time.Minute
)

// shellPod stands in for the senders, and holds the batch meters' files at /data.
const shellPod = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: usage-files}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: shell}
spec:
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: usage-files}}
    - {name: files, configMap: {name: files}}
  containers:
    - name: shell
      image: %s
      command: [busybox, sleep, "3600"]
      workingDir: /data
      volumeMounts: [{name: data, mountPath: /data}, {name: files, mountPath: /files}]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`

// A user runs commands against the cluster, and fails its test when one fails.
type user struct{ *testing.T }

func (u user) try(stdin, program string, args ...string) (string, error) {
	// Cleanups run commands too, after the test's context has ended.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.Context()), timeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return string(out), nil
}

func (u user) run(stdin, program string, args ...string) string {
	u.Helper()
	out, err := u.try(stdin, program, args...)
	u.must(err)
	return out
}

func (u user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) env(name string) string {
	u.Helper()
	value := os.Getenv(name)
	if value == "" {
		u.Fatalf("%s is not set: run make e2e", name)
	}
	return value
}

func inNamespace(args ...string) []string { return append([]string{"-n", meterNamespace}, args...) }

func inShell(args ...string) []string {
	return append(inNamespace("exec", "shell", "--", "busybox"), args...)
}

func (u user) kubectl(args ...string) string {
	u.Helper()
	return u.run("", "kubectl", inNamespace(args...)...)
}

// apply deletes a Deduplicator again once its test has passed, since a small node
// cannot run all their pods.
func (u user) apply(manifest string) {
	u.Helper()
	applied := u.run(manifest, "kubectl", inNamespace("apply", "-f", "-")...)
	if name, isNew := strings.CutSuffix(applied, " created\n"); isNew && strings.HasPrefix(name, "deduplicator.") {
		u.Cleanup(func() {
			if !u.Failed() {
				// Otherwise the next meter with this rule would be taken for a rename.
				u.kubectl("annotate", "pvc", "--overwrite", "-l", "dedup.metering.dev/deduplicator="+path.Base(name), "dedup.metering.dev/ignore=true")
				u.kubectl("delete", name, "--ignore-not-found")
			}
		})
	}
}

// edit merges a piece of YAML into a Deduplicator's spec.
func (u user) edit(name, spec string) {
	u.Helper()
	u.kubectl("patch", "dedup", name, "--type=merge", "-p", "spec: "+spec)
}

func (u user) secret(name, key string) string {
	u.Helper()
	return u.kubectl("get", "secret", name, "-o", "go-template={{.data."+key+" | base64decode}}")
}

func (u user) applySecret(name string, data map[string]string) {
	u.Helper()
	text, err := json.Marshal(data)
	u.must(err)
	u.apply(fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: %s", name, text))
}

func (u user) shell(args ...string) string {
	u.Helper()
	return u.run("", "kubectl", inShell(args...)...)
}

// script runs a shell script in the folder of the batch meters' files.
func (u user) script(format string, args ...any) string {
	u.Helper()
	return u.shell("sh", "-ec", fmt.Sprintf(format, args...))
}

// startShell starts the shell pod with these files on its claim. They travel in
// a ConfigMap, because some runtimes cut the input of kubectl exec short.
func (u user) startShell(files map[string]string) {
	u.Helper()
	dir := u.TempDir()
	for name, content := range files {
		u.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	u.kubectl("create", "configmap", "files", "--from-file", dir)
	u.apply(fmt.Sprintf(shellPod, u.env("E2E_SHELL_IMAGE")))
	u.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "pod/shell")
	for name := range files {
		u.shell("cp", "/files/"+name, name)
	}
}

func (u user) createRestrictedNamespace(name string) {
	u.Helper()
	u.kubectl("create", "namespace", name)
	u.Cleanup(func() { u.kubectl("delete", "namespace", name, "--ignore-not-found") })
	u.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
}

func (u user) eventually(attempt func() error) {
	u.Helper()
	for deadline := time.Now().Add(timeout); ; time.Sleep(500 * time.Millisecond) {
		err := attempt()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			u.Fatal("timed out:", err)
		}
	}
}

// explainFailure logs the state of the cluster, which is gone after the run.
func (u user) explainFailure() {
	if !u.Failed() {
		return
	}
	for _, args := range [][]string{
		{"get", "dedup,pods,jobs,pvc,events", "--all-namespaces"},
		{"logs", "-n", operatorNamespace, "-l", "app.kubernetes.io/name=dedup-operator", "--tail=50"},
		{"logs", "-n", meterNamespace, "-l", "app.kubernetes.io/name=dedup", "--tail=50", "--prefix"},
	} {
		out, err := u.try("", "kubectl", args...)
		u.Log(out, err)
	}
}

func contains(u user, what, text string, parts ...string) {
	u.Helper()
	if err := lacks(text, parts...); err != nil {
		u.Errorf("%s: %v", what, err)
	}
}

func lacks(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %q in %q", part, text)
		}
	}
	return nil
}

func equal[T any](u user, what string, got, want T) {
	u.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		u.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
