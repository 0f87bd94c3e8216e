package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
)

// procField returns a value from a file of "name: value" lines.
func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

func procBytes(path, name string) (float64, error) {
	value, err := procField(path, name)
	if err != nil {
		return 0, err
	}
	kibibytes, err := strconv.ParseFloat(strings.TrimSuffix(value, " kB"), 64)
	return kibibytes * 1024, err
}

// watchScratchFiles samples the size of the key stores that a process has deleted but keeps open, until peak is called.
func watchScratchFiles(pid int) (peak func() float64) {
	stop, result := make(chan struct{}), make(chan float64)
	go func() {
		var largest int64
		for tick := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-stop:
				result <- float64(largest)
				return
			case <-tick:
				largest = max(largest, scratchBytes(pid))
			}
		}
	}()
	return func() float64 {
		close(stop)
		return <-result
	}
}

func scratchBytes(pid int) (size int64) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // The pattern is valid.
	for _, path := range descriptors {
		// The process may close a file at any moment.
		name, _ := os.Readlink(path)
		if info, err := os.Stat(path); err == nil && strings.HasPrefix(filepath.Base(name), "dedup-scratch-") {
			size += info.Size()
		}
	}
	return size
}

// forgetPeakRSS lowers this process's peak, from which Linux starts counting a child's.
func forgetPeakRSS() error {
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}
