// Package hack tests the choices that its scripts make, with stand-ins for the
// programs that would install things.
package hack

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// runScript runs a copy of a script with little on its PATH but these programs, each
// a line of shell, and returns the words that it prints.
func runScript(t *testing.T, programs map[string]string, script string, args ...string) []string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root := t.TempDir()
	write := func(path, text string) {
		t.Helper()
		must(os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
		must(os.WriteFile(filepath.Join(root, path), []byte(text), 0o700)) //nolint:gosec // It is a program.
	}
	text, err := os.ReadFile(script)
	must(err)
	write("hack/"+script, string(text))
	for name, line := range programs {
		write("path/"+name, "#!/bin/sh\n"+line+"\n")
	}
	for _, name := range []string{"bash", "cp", "dirname", "grep", "mkdir"} {
		path, err := exec.LookPath(name)
		must(err)
		must(os.Symlink(path, filepath.Join(root, "path", name)))
	}

	cmd := exec.CommandContext(t.Context(), filepath.Join(root, "hack", script), args...)
	cmd.Env = []string{"PATH=" + filepath.Join(root, "path"), "HOME=" + root}
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	must(err)
	return strings.Fields(strings.ReplaceAll(string(out), root, ""))
}

func TestNodeInstallsWhatIsMissing(t *testing.T) {
	equipped := map[string]string{"apt-get": `echo "$@"`, "micromamba": "", "ldd": "exit 1"}
	packages := map[string]string{"ip": "iproute2", "conntrack": "conntrack", "pgrep": "procps", "runc": "runc"}
	for program := range packages {
		equipped[program] = ""
	}
	for absent := range packages {
		programs := maps.Clone(equipped)
		delete(programs, absent)
		installed := runScript(t, programs, "node", "install")
		for program, name := range packages {
			if slices.Contains(installed, name) != (program == absent) {
				t.Errorf("without %s, apt-get was given %v", absent, installed)
			}
		}
	}

	equipped["ldd"] = "echo libc.so.6"
	if installed := runScript(t, equipped, "node", "install"); !slices.Contains(installed, "busybox-static") {
		t.Errorf("with a busybox that needs libraries, apt-get was given %v", installed)
	}
}

func TestToolFallsBackOnGo(t *testing.T) {
	programs := map[string]string{
		"micromamba":    "exit 1",
		"setup-envtest": "echo downloaded",
		"go": `case "$*" in
			*"list tool") echo example.com/setup-envtest ;;
			*setup-envtest) mkdir -p "$GOBIN" && cp "$PATH/setup-envtest" "$GOBIN" ;;
			*) echo compiled ;;
			esac`,
	}
	for tool, want := range map[string]string{"envtest": "downloaded", "helm": "compiled", "kustomize": "compiled", "prometheus": "compiled"} {
		if got := runScript(t, programs, "tool", tool); !slices.Contains(got, want) {
			t.Errorf("%s was not %s: %v", tool, want, got)
		}
	}
}
