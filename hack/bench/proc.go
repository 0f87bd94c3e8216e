package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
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

// forgetPeakRSS lowers this process's peak, from which Linux starts counting a child's.
func forgetPeakRSS() error {
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}
