package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// asProgram makes the test binary act as dedup, so that tests can start real processes.
const asProgram = "DEDUP_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func meterFile(spec string) string {
	return "apiVersion: dedup.metering.dev/v1alpha1\nkind: Deduplicator\nmetadata: {name: meter}\nspec: " + spec + "\n"
}

// enter changes to a new working directory that holds some manifests and usage files.
func enter(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"id.yaml":    meterFile("{match: {type: SpecificFields, fields: [id]}}"),
		"bad.yaml":   meterFile("{rolling: {duration: 0s}, calendar: {unit: Day}}"),
		"two.yaml":   meterFile("{}") + "---\n" + meterFile("{}"),
		"local.yaml": meterFile("{mode: Batch}"),
		"files.yaml": meterFile("{mode: Batch, batch: {claimName: c, input: [in.csv], output: out.csv, errors: errors.ndjson, maxInvalidPercent: 0}}"),
		"in.csv":     "id,n\na,1\na,1\na,2\n",
		"token":      "secret\n",
		"empty":      "",
	} {
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func dedup(t *testing.T, args, stdin string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	status = execute(t.Context(), strings.Fields(args), strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

// expect runs a command line, which must exit with status and print the text in said.
func expect(t *testing.T, args string, status int, said string) {
	t.Helper()
	if got, stdout, stderr := dedup(t, args, ""); got != status || !strings.Contains(stdout+stderr, said) {
		t.Errorf("%s:\n got %d, %q and %q\nwant %d and %q", args, got, stdout, stderr, status, said)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func TestCommandLines(t *testing.T) {
	for _, test := range []struct {
		args, stdin    string
		status         int
		stdout, stderr string
	}{
		{"run", "{}\n{ }\n", 0, "{}\n", "records 2, accepted 1, duplicates 1, invalid 0"},
		{"run", "", 0, "", "records 0"},
		{"run", "{}\n7\n", 0, "{}\n", "stdin:2: MALFORMED_RECORD: the record is not a JSON object\nThe invalid records were left out"},
		{"run -f id.yaml in.csv -", "n,id\n3,b\n", 0, "id,n\na,1\nb,3\n", "accepted 2"},
		{"run -f local.yaml --format csv", "id\na\na\n", 0, "id\na\n", "duplicates 1"},
		{"run -f - in.csv", meterFile("{match: {ignoreFields: ['n']}}"), 0, "id,n\na,1\n", "duplicates 2"},
		{"run -f files.yaml in.csv", "", 0, "id,n\na,1\na,2\n", "accepted 2"},
		{"run -o out --summary -", "{}", 0, `{"records":1,"accepted":1,"duplicates":0,"invalid":0}` + "\n", ""},
		{"run --key id in.csv", "", 0, "id,n\na,1\n", "duplicates 2"},
		{"run --key id,n in.csv", "", 0, "id,n\na,1\na,2\n", "duplicates 1"},
		{"run --key id --key data.n", `{"id":1,"data":{"n":1}}` + "\n" + `{"id":1,"data":{"n":1},"x":0}`, 0, `{"id":1,"data":{"n":1}}` + "\n", "duplicates 1"},
		{`run --key "a,b" --format csv`, "\"a,b\",n\nx,1\nx,2\n", 0, "\"a,b\",n\nx,1\n", "duplicates 1"},
		{"run --key source in.csv", "", 1, "", `there is no column "source"`},
		{"run --key id -f id.yaml in.csv", "", 2, "", "--key cannot be combined with a manifest"},
		{"run --key= in.csv", "", 2, "", "--key is empty"},
		{"run --key id, in.csv", "", 2, "", "--key: spec.match.fields[1]"},
		{"run --key id,id in.csv", "", 2, "", `"id" is listed twice`},
		{"run gone.csv", "", 1, "", "gone.csv"},
		{"run -f id.yaml", "a,b\n", 1, "", `stdin: there is no column "id"; the columns are ["a" "b"]`},
		{"run --format xml", "", 2, "", "write ndjson, json, csv, parquet or avro"},
		{"run --nope", "", 2, "", "See 'dedup run --help'"},
		{"run -f gone.yaml", "", 2, "", "gone.yaml"},
		{"run -f bad.yaml", "", 2, "", "bad.yaml:\n  spec.calendar: has no effect"},
		{"run -f two.yaml", "", 2, "", "2 Deduplicators"},
		{"run -f -", meterFile("{}"), 2, "", "cannot hold both"},
		{"run -o in.csv in.csv", "", 2, "", "both an input and an output"},
		{"run", "7\n", 3, "", "too many records are invalid: all 1"},
		{"run -f files.yaml -o out -", "{}\n7\n", 3, "", "more than maxInvalidPercent"},

		{"validate -f id.yaml files.yaml", "", 0, "id.yaml: \"meter\" is valid\nfiles.yaml: \"meter\" is valid\n", ""},
		{"validate -f bad.yaml -f id.yaml", "", 2, "id.yaml: \"meter\" is valid\n", "spec.rolling.duration"},
		{"validate -f local.yaml", "", 2, "", "spec.batch: is required in a cluster"},
		{"validate -f empty", "", 2, "", "no Deduplicator"},
		{"validate", "", 2, "", "name a manifest"},

		{"serve", "", 2, "", "--state"},
		{"serve --state s -f local.yaml", "", 2, "", "use dedup run"},
		{"serve --state s --listen :0", "", 2, "", "add --token-file"},
		{"serve --state s --listen nonsense", "", 2, "", "--listen"},
		{"serve --state s --token-file empty", "", 2, "", "one line"},
		{"serve --state s --token-file token --allow-unauthenticated", "", 2, "", "token-file"},
		{"serve --state s --tokens-dir absent", "", 2, "", "reading the named tokens"},
		{"serve --state s --tokens-dir token", "", 2, "", "not a directory"},
		{"serve --state s --tokens-dir . --allow-unauthenticated", "", 2, "", "tokens-dir"},
		{"serve --state in.csv", "", 1, "", "not a directory"},
		{"frobnicate", "", 2, "", "unknown command"},
	} {
		t.Run(test.args, func(t *testing.T) {
			enter(t)
			status, stdout, stderr := dedup(t, test.args, test.stdin)
			if status != test.status || stdout != test.stdout || !strings.Contains(stderr, test.stderr) {
				t.Errorf("got %d, %q and %q\nwant %d, %q and %q", status, stdout, stderr, test.status, test.stdout, test.stderr)
			}
		})
	}
}

func TestARunOfTheManifestsOwnFiles(t *testing.T) {
	enter(t)
	status, stdout, stderr := dedup(t, "run -f files.yaml", "")
	output, err := os.ReadFile("out.csv")
	must(t, err)
	entries, err := os.ReadFile("errors.ndjson")
	must(t, err)
	if status != 0 || stdout != "" || string(output) != "id,n\na,1\na,2\n" || !bytes.Contains(entries, []byte(`"source":"in.csv","line":3`)) {
		t.Errorf("got %d, %q, %q, output %q, errors %q", status, stdout, stderr, output, entries)
	}
}
