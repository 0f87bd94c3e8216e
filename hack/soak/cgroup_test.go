//go:build soak

package soak

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
)

// confine returns a program that runs another in a new memory cgroup, as a container
// runtime would. The processes must have ended before the test's earlier cleanups.
func confine(t *testing.T, program string, limit int) string {
	t.Helper()
	// Version 2 lets no cgroup with processes hand its controllers down.
	parent, limitFile := "/sys/fs/cgroup", "memory.max"
	if v1 := regexp.MustCompile(`(?m)^\d+:memory:(.*)$`).FindStringSubmatch(readFile(t, "/proc/self/cgroup")); v1 != nil {
		parent, limitFile = filepath.Join("/sys/fs/cgroup/memory", v1[1]), "memory.limit_in_bytes"
	}
	dir := filepath.Join(parent, "dedup-soak-"+rand.Text())
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatalf("this test makes a memory cgroup: run it as root, on Linux: %v", err)
	}
	t.Cleanup(func() { must(t, os.Remove(dir)) })
	must(t, os.WriteFile(filepath.Join(dir, limitFile), []byte(strconv.Itoa(limit)), 0o600))
	script := tempFile(t, fmt.Sprintf("#!/bin/sh\necho $$ > '%s/cgroup.procs' && exec '%s' \"$@\"\n", dir, program))
	must(t, os.Chmod(script, 0o700)) //nolint:gosec // It is a program.
	return script
}
