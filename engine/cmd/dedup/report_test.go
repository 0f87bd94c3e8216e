package main

import (
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"metering.dev/dedup/engine/internal/warning"
)

func TestControlCharactersAreEscaped(t *testing.T) {
	if got, want := warning.Escape("é \"a\"\\\x1b\r\n\u202e\u009b\xff\ufffd"), `é "a"\\x1b\r\n\u202e\u009b\xff`+"\ufffd"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	enter(t)
	write(t, "\x1b[2J.ndjson", "{}\nbad\n")
	write(t, "\x1b[2J.json", "[{},")
	expect(t, "run *.ndjson", 0, `\x1b[2J.ndjson:2: MALFORMED_RECORD`)
	expect(t, "run *.json", 1, `dedup: \x1b[2J.json: line 1`)
}

func TestHistoryOnTheCommandLine(t *testing.T) {
	enter(t)
	write(t, "billed/a,b.csv", "id,n\na,1\n")
	write(t, "billed/2026-05-17.csv", "id,n\na,2\n")
	write(t, "meter.yaml", meterFile(`{mode: Batch, batch: {input: [in.csv], history: ["billed/{date-1}.csv"], output: "{date}.csv", schedule: "@daily"}}`))
	expect(t, "run --history billed/a,b.csv --history none* in.csv", 0, "history: files 1, records 1, invalid 0\nrecords 3, accepted 1")
	expect(t, "run -f meter.yaml --scheduled-time 2026-05-18 --history billed/a*", 0, "history: files 2, records 2, invalid 0\nrecords 3, accepted 0")
	expect(t, "run -f meter.yaml in.csv", 0, "accepted 2")
	expect(t, "run --history - in.csv", 2, "cannot be standard input")
	expect(t, "run -o s3://bucket in.csv", 2, "is not the URL of an object")
}

func TestHelpAndCompletion(t *testing.T) {
	expect(t, "completion bash", 0, "__start_dedup")
	expect(t, "__complete run --format p", 0, "parquet\n")
	expect(t, "--version", 0, "dedup version ")
	for _, command := range []string{"", "run", "serve", "send", "validate", "inspect", "restore"} {
		expect(t, command+" --help", 0, "Examples:\n  dedup "+command)
	}
}

func TestTitleRowsAreReported(t *testing.T) {
	enter(t)
	write(t, "in.csv", "Usage report\n\nid,n,unit\na,1,GB\n")
	expect(t, "run -f id.yaml in.csv in.csv", 0, "records 2, accepted 1, duplicates 1, invalid 0\ntitle rows skipped above a header: 2\n")
}

func TestHistoryThatMatchesNothingIsNamed(t *testing.T) {
	enter(t)
	for _, pattern := range []string{"biled.csv", "out/*"} {
		expect(t, "run -o out/a.csv in.csv --history "+pattern, 0, "warning: "+pattern+": no file matches this history")
		expect(t, "run -o out/a.csv --summary - in.csv --history "+pattern, 0, `"warnings":["`+pattern+": no file matches this history")
	}
}

func TestAMisnamedOutputGivesAWarning(t *testing.T) {
	enter(t)
	write(t, "lines", "{}\n")
	write(t, "array", "[{}]")
	must(t, parquet.WriteFile("in.parquet", []struct{ ID int64 }{{1}}))
	for args, want := range map[string]string{
		"-o out.ndjson in.csv":         "warning: out.ndjson holds CSV",
		"-o out.json.gz in.csv":        "warning: out.json.gz holds CSV",
		"-o out.csv lines":             "warning: out.csv holds JSON lines",
		"-o out.ndjson array":          "warning: out.ndjson holds a JSON array",
		"-o out.parquet.gz in.parquet": "warning: out.parquet.gz holds Parquet that",
		"--errors errors.csv in.csv":   "warning: errors.csv holds JSON lines",
		"-o out.txt in.csv":            "records ",
		"-o out.json lines":            "records ",
		"-o out.json array":            "records ",
		"-o out.parquet in.parquet":    "records ",
	} {
		if status, _, stderr := dedup(t, "run "+args, ""); status != 0 || !strings.HasPrefix(stderr, want) {
			t.Errorf("%s: got %d, %q, want %q", args, status, stderr, want)
		}
	}
}
