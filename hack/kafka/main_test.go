//go:build kafka

// Package kafka holds real dedup processes, on a real broker, to the promise that each
// key is billed once. "make e2e-kafka" runs it.
package kafka

import (
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"metering.dev/dedup/hack/internal/broker"
)

var (
	program = flag.String("dedup", "../../bin/dedup", "the program to test")
	seed    = flag.Uint64("seed", 20260518, "the seed of the records, and of the moments and victims of faults")
)

// forever is how long a test waits for what must happen.
const forever = 2 * time.Minute

var (
	jars string
	// shared serves the tests that do their broker no harm.
	shared      *broker.Broker
	startShared = sync.OnceValue(func() (err error) {
		shared, err = broker.Start(context.Background(), broker.Options{Jars: jars, Secure: true})
		return err
	})
)

func TestMain(m *testing.M) {
	install := exec.CommandContext(context.Background(), "../tool", "kafka")
	install.Stderr = os.Stderr
	path, err := install.Output()
	if err != nil {
		log.Fatal("hack/tool kafka: ", err)
	}
	jars = strings.TrimSpace(string(path))
	if m.Run(); shared != nil {
		if err := shared.Close(); err != nil {
			log.Fatal(err)
		}
	}
}

// length chooses by the flag -short.
func length[T any](short, full T) T {
	if testing.Short() {
		return short
	}
	return full
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
