package port

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"testing"
)

func TestReservedPortsAreFreeAndGivenToNoOneElse(t *testing.T) {
	automatic, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	must(t, err)
	var low, high int
	_, err = fmt.Sscan(string(automatic), &low, &high)
	must(t, err)

	seen := map[int]bool{}
	for range 20 {
		address, err := Reserve("127.0.0.1")
		must(t, err)
		if seen[address.Port] {
			t.Errorf("%v was given twice", address)
		}
		if low <= address.Port && address.Port <= high {
			t.Errorf("the kernel may give %v to any connection", address)
		}
		seen[address.Port] = true
		listener, err := net.ListenTCP("tcp", address)
		must(t, err)
		must(t, listener.Close())
		runtime.GC() // It would close a reservation that nothing refers to.
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
