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
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"

	"metering.dev/dedup/api/v1alpha1"
)

const (
	operatorNamespace = "dedup-system"
	meterNamespace    = "dedup-e2e"
	patience          = 3 * time.Minute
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.Context()), patience)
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

func (u user) apply(manifest string) {
	u.Helper()
	u.run(manifest, "kubectl", inNamespace("apply", "-f", "-")...)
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
	for deadline := time.Now().Add(patience); ; time.Sleep(500 * time.Millisecond) {
		err := attempt()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			u.Fatal("timed out:", err)
		}
	}
}

// await returns a meter's status once its current spec has led to that reason.
func (u user) await(name, reason string) v1alpha1.DeduplicatorStatus {
	u.Helper()
	var d v1alpha1.Deduplicator
	u.eventually(func() error {
		d = v1alpha1.Deduplicator{}
		u.must(json.Unmarshal([]byte(u.kubectl("get", "dedup", name, "-o", "json")), &d))
		ready := meta.FindStatusCondition(d.Status.Conditions, v1alpha1.ConditionReady)
		err := fmt.Errorf("want %s to be %s, have %+v", name, reason, ready)
		switch {
		case ready == nil || ready.ObservedGeneration != d.Generation:
		case ready.Reason == reason:
			return nil
		case meta.IsStatusConditionTrue(d.Status.Conditions, v1alpha1.ConditionStalled):
			u.Fatal(err)
		}
		return err
	})
	return d.Status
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

func equal[T any](u user, what string, got, want T) {
	u.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		u.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
