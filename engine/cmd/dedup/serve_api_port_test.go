package main

import (
	"strings"
	"testing"
)

func TestAnUnusableAPIAddressIsRefused(t *testing.T) {
	enter(t)
	write(t, "topics.yaml", meterFile(`{streaming: {kafka: {brokers: ["127.0.0.1:1"], inputTopic: in, outputTopic: out, errorTopic: errors}}}`))
	for args, want := range map[string]string{
		"--api-listen 18080":                      "--api-listen: ",
		"--api-listen :0":                         "anyone who can reach :0",
		"--api-listen 127.0.0.1:0 -f topics.yaml": "--api-listen has no effect",
	} {
		if status, _, stderr := dedup(t, "serve --state state --listen 127.0.0.1:0 "+args, ""); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: got %d: %s", args, status, stderr)
		}
	}
}
