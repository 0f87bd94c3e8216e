//go:build integration

package buckets

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"metering.dev/dedup/hack/internal/child"
)

// These tell a child process which store to test, and where the dedup program is.
const (
	storeVariable   = "DEDUP_TEST_STORE"
	programVariable = "DEDUP_TEST_PROGRAM"
)

// TestStores tests the stores side by side, since much of the time goes to waits between
// retries. Each gets a process of its own, because the tests change the environment.
func TestStores(t *testing.T) {
	stores := map[string]func(*testing.T){"S3": testS3, "GCS": testGCS, "Azure": testAzure}
	if name := os.Getenv(storeVariable); name != "" {
		t.Run(name, stores[name])
		return
	}
	program := filepath.Join(t.TempDir(), "dedup")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "../../engine/cmd/dedup")
	build.Stderr = t.Output()
	must(t, build.Run())
	t.Setenv(programVariable, program)

	// t.Parallel would run only as many at once as there are cores.
	var group sync.WaitGroup
	for name := range stores {
		group.Go(func() { t.Run(name, func(t *testing.T) { runInChild(t, name) }) })
	}
	group.Wait()
}

func runInChild(t *testing.T, store string) {
	t.Helper()
	program, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), program)
	for _, name := range []string{"test.run", "test.skip", "test.timeout", "test.failfast"} {
		cmd.Args = append(cmd.Args, "-"+name+"="+flag.Lookup(name).Value.String())
	}
	if testing.Verbose() {
		cmd.Args = append(cmd.Args, "-test.v")
	}
	cmd.Env = append(os.Environ(), storeVariable+"="+store)
	child.EndWithParent(cmd)
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	must(t, err)
}
