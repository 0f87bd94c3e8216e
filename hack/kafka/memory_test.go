//go:build kafka

package kafka

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"metering.dev/dedup/hack/internal/cgroup"
	"metering.dev/dedup/hack/internal/traffic"
)

var peakRSS = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// TestManyPartitionsShareOneBudget has one replica work off a backlog that is larger than its memory.
func TestManyPartitionsShareOneBudget(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes, and needs root")
	}
	for mode, byKey := range modes {
		for _, mebibytes := range []int{128, 256} {
			t.Run(fmt.Sprintf("%s/%dMi", mode, mebibytes), func(t *testing.T) {
				group, err := cgroup.New(mebibytes << 20)
				must(t, err)
				t.Cleanup(func() { must(t, group.Remove()) })
				m := newMeter(t, traffic.Flow{Partitions: 64, ByKey: byKey, Padding: 900})
				m.command = []string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, group.Procs(), *program}
				m.send(300_000)
				r := m.start(t.TempDir())
				counts := m.audit()
				status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.cmd.Process.Pid))
				must(t, err)
				t.Logf("a peak RSS of %d MiB for %+v", numbers(peakRSS, string(status))[0]>>10, counts)
			})
		}
	}
}
