package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/parquet-go/parquet-go"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/server"
)

func succeed(t *testing.T, args string) (said string) {
	t.Helper()
	status, stdout, stderr := dedup(t, args, "")
	if status != 0 {
		t.Fatalf("dedup %s: exit %d: %s", args, status, stderr)
	}
	return stdout + stderr
}

// meterByID returns the handler of a new meter on id.yaml.
func meterByID(t *testing.T) http.Handler {
	t.Helper()
	return meterOn(t, "id.yaml")
}

func meterOn(t *testing.T, manifest string) http.Handler {
	t.Helper()
	_, rule, err := cli.LoadMeter(manifest, nil)
	must(t, err)
	meter, err := engine.Open(t.TempDir(), rule, engine.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, meter.Close()) })
	return server.New(meter, server.Options{TokenFile: "token", AdminTokenFile: "token"})
}

// serveTLS returns the flags with which to reach a handler.
func serveTLS(t *testing.T, handler http.Handler) string {
	t.Helper()
	site := httptest.NewTLSServer(handler)
	t.Cleanup(site.Close)
	write(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})))
	return "--url " + site.URL + " --ca-file ca.pem --token-file token "
}

var times = regexp.MustCompile(`,"firstSeen":"[^}]*|"message":"the record is not JSON[^"]*"`)

func TestSendingGivesWhatARunGives(t *testing.T) {
	enter(t)
	write(t, "a.csv", "sep=;\r\nn,m,o;id\r\n1;\"a\nb\"\r\n2;\"a\nb\"\r\n3;c;extra\r\n4;\r\n")
	write(t, "b.csv", "sep=|\nid|n,m,o\n\"a\nb\"|5\nd|6\n")
	write(t, "a.json", "[[{\"id\":9}],\n{\n \"id\": 1\n},{\"id\":1\n2},{\"id\":1.0},{\"id\":\""+strings.Repeat("x", 8<<20)+"\"},{\"id\":12}]")
	write(t, "deep.json", strings.Repeat(`{"a":`, 300))
	for _, inputs := range []string{"a.csv b.csv", "deep.json a.json"} {
		succeed(t, "run -f id.yaml -o run.out --errors run.errors "+inputs)
		succeed(t, "send "+serveTLS(t, meterByID(t))+"-o send.out --errors send.errors "+inputs)
		for _, kind := range []string{".out", ".errors"} {
			if got, want := times.ReplaceAllString(read(t, "send"+kind), ""), times.ReplaceAllString(read(t, "run"+kind), ""); got != want || got == "" {
				t.Errorf("%s: send%s is\n%s\nwant\n%s", inputs, kind, got, want)
			}
		}
	}
}

func TestSendingEveryDepth(t *testing.T) {
	enter(t)
	for path, text := range map[string]string{"a.csv": "id\na\n", "eu/b.csv": "id\nb\n", "eu/late/c.csv": "id\nc\nb\n", "eu/_temporary/b.csv": "id\njunk\n"} {
		write(t, "drop/"+path, text)
	}
	send := "send " + serveTLS(t, meterByID(t)) + "-o drop/sent.csv drop/**/*.csv"
	expect(t, send, 0, "records 4, accepted 3, duplicates 1")
	expect(t, send, 2, "drop/sent.csv is both an input and an output")
}

func TestAnInterruptedSendCanBeResumed(t *testing.T) {
	enter(t)
	var lines []byte
	for id := range 10_000 {
		lines = fmt.Appendf(lines, "{\"id\":%d}\n", id)
	}
	write(t, "big.ndjson", string(lines))
	write(t, "cut.json", "[{\"id\":0},")
	meter := meterByID(t)
	var requests atomic.Int32
	send := "send " + serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 2 {
			meter.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		meter.ServeHTTP(w, r)
	})) + "-o out big.ndjson "

	if status, _, stderr := dedup(t, send+"cut.json", ""); status != 1 || requests.Load() != 0 {
		t.Errorf("a broken file: exit %d after %d requests: %s", status, requests.Load(), stderr)
	}
	status, _, stderr := dedup(t, send, "")
	resume := regexp.MustCompile(`--resume \w+`).FindString(stderr)
	if _, err := os.Stat("out"); status != 1 || resume == "" || err == nil {
		t.Fatalf("exit %d: %s", status, stderr)
	}
	for _, id := range []string{resume + "0", "--resume 7", "--resume " + oldSendID} {
		if status, _, stderr := dedup(t, send+id, ""); status != 2 {
			t.Errorf("%s: exit %d: %s", id, status, stderr)
		}
	}
	succeed(t, send+resume)
	if read(t, "out") != string(lines) {
		t.Error("the resumed output lacks records")
	}
	if said := succeed(t, send); !strings.Contains(said, "duplicates 10000") {
		t.Errorf("a new send of the same file: %s", said)
	}
}

// One meter's life: history is loaded, usage waits for a receiver that is down, and
// the state is backed up and restored elsewhere.
func TestBackfillDeliveryAndRestore(t *testing.T) {
	enter(t)
	var up atomic.Bool
	delivered := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); up.Load() {
			delivered <- r.Header.Get("Authorization") + " " + string(body)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer receiver.Close()
	write(t, "out.yaml", meterFile(`{match: {type: SpecificFields, fields: [id]}, streaming: {http: {errorRetention: 1d,
  output: {url: "`+receiver.URL+`", headersSecretName: h, format: Array, wrapIn: events, maxRecords: 2}}}}`))
	must(t, os.Mkdir("headers", 0o700))
	write(t, "headers/Authorization", "key")
	write(t, "admin", "root")
	write(t, "usage.csv", "id\na\nb\nc\nd\n")
	const args = "-f out.yaml --output-headers-dir headers --token-file token --admin-token-file admin --state "

	p := startServe(t, args+"state")
	t.Setenv("DEDUP_URL", p.url)
	t.Setenv("DEDUP_TOKEN", "secret")
	if status, _, stderr := dedup(t, "send --remember in.csv", ""); status != 1 || !strings.Contains(stderr, "admin token") {
		t.Errorf("remembering as a sender: exit %d: %s", status, stderr)
	}
	succeed(t, "send --remember --token-file admin in.csv")
	succeed(t, "send usage.csv")
	write(t, "backup.db", p.get(t, "/v1/snapshot", "root"))
	must(t, p.Process.Signal(syscall.SIGTERM))
	must(t, p.Wait())

	for args, want := range map[string]string{
		"inspect backup.db":               `"accepted": 3`,
		"inspect state":                   `"identity": "fields=[id] time=processing window=rolling"`,
		"inspect in.csv":                  "damaged",
		"serve -f id.yaml --state state":  "3 accepted records would never be billed",
		"serve -f out.yaml --state state": "add --output-headers-dir",
		"restore --state state backup.db": "add --replace",
		"restore --state new backup.db":   "3 undelivered records are held",
		"restore --state other":           "name a snapshot",
		"send -":                          "regular file",
	} {
		if _, stdout, stderr := dedup(t, args, ""); !strings.Contains(stdout+stderr, want) {
			t.Errorf("dedup %s said %q, want %q", args, stdout+stderr, want)
		}
	}

	if said := succeed(t, "restore --state state --replace backup.db"); !strings.Contains(said, "3 accepted records that were NOT DELIVERED") {
		t.Errorf("replacing state with undelivered records: %s", said)
	}
	up.Store(true)
	if said := succeed(t, "restore --state new --undelivered send"); said != "3 held records will be sent.\n" {
		t.Errorf("got %q", said)
	}
	p = startServe(t, args+"new")
	if got := <-delivered + <-delivered; got != `key {"events":[{"id":"b"},{"id":"c"}]}key {"events":[{"id":"d"}]}` {
		t.Errorf("delivered %s", got)
	}
	p.wantAccepted(t, `[{"id":"a"},{"id":"d"}]`, 0)
}

func (p process) get(t *testing.T, path, token string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.url+path, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return string(body)
}

func TestSendingParquetAndCSVWithNoHeader(t *testing.T) {
	enter(t)
	must(t, parquet.WriteFile("in.parquet", []struct {
		ID string `parquet:"id"`
	}{{"a"}, {"b"}, {"a"}}))
	write(t, "bare.csv", "b;1\nc;2\n")
	write(t, "bare.yaml", meterFile("{csv: {columns: [id, quantity]}}"))
	meter := serveTLS(t, meterByID(t))
	expect(t, "send "+meter+"-o out.parquet in.parquet", 0, "records 3, accepted 2")
	expect(t, "run -o again.parquet out.parquet", 0, "records 2, accepted 2")
	expect(t, "send "+meter+"-f bare.yaml -o out.csv bare.csv", 0, "records 2, accepted 1")
	if got := read(t, "out.csv"); got != "c;2\n" {
		t.Errorf("the output is %q", got)
	}
}

func TestNoOutputReplacesAFileThatAFlagNames(t *testing.T) {
	enter(t)
	send := "send " + serveTLS(t, meterByID(t))
	succeed(t, "run --once done -o out.csv in.csv")
	for command, files := range map[string]string{"run": "id.yaml", send: "id.yaml token ca.pem"} {
		for file := range strings.FieldsSeq(files) {
			before := read(t, file)
			for _, flag := range []string{"-o", "--errors", "--summary"} {
				expect(t, command+" -f id.yaml in.csv "+flag+" ./"+file, 2, file+" is both an input and an output")
			}
			if read(t, file) != before {
				t.Errorf("%s replaced %s", command, file)
			}
		}
	}
	expect(t, "run -f id.yaml --once done -o out.csv --summary id.yaml in.csv", 2, "id.yaml is both an input and an output")
}

func TestSendingEnvelopesAndJoinedObjects(t *testing.T) {
	enter(t)
	write(t, "id.yaml", meterFile("{match: {type: SpecificFields, fields: [id]}, input: {recordsIn: événements}}"))
	write(t, "in.json", `{"événements":[{"id":1},{"id":2,"événements":[{"id":1}]},{"id":3}{"id":4}]}{"id":1}`+"\n\uFEFF"+`{"id":5}`)
	meter := serveTLS(t, meterByID(t))
	expect(t, "send "+meter+"in.json", 1, "give dedup send the meter's manifest with -f")
	for _, command := range []string{"run ", "send " + meter} {
		expect(t, command+"-f id.yaml -o out.ndjson in.json", 0, "records 5, accepted 3, duplicates 1, invalid 1")
		if got, want := read(t, "out.ndjson"), `{"id":1}`+"\n"+`{"id":2,"événements":[{"id":1}]}`+"\n"+`{"id":5}`+"\n"; got != want {
			t.Errorf("%s wrote %s, want %s", command, got, want)
		}
	}
}

func TestSendPrintsEachWarningOnce(t *testing.T) {
	enter(t)
	write(t, "id.yaml", meterFile("{match: {type: SpecificFields, fields: [id]}}"))
	write(t, "in.tsv", "id\titem\na\t\"big\nb\t19\"\nNULL\tcpu\n")
	// Without the manifest, only the meter knows that the null is in a match field.
	for _, manifest := range []string{"-f id.yaml ", ""} {
		status, _, stderr := dedup(t, "send "+serveTLS(t, meterByID(t))+manifest+"in.tsv", "")
		if status != 0 || strings.Count(stderr, "csv.quoting") != 1 || strings.Count(stderr, "csv.nullValues") != 1 {
			t.Errorf("with %q: got status %d and %s", manifest, status, stderr)
		}
	}
}

func TestSendSaysWhatToDoNext(t *testing.T) {
	enter(t)
	write(t, "drop/a.ndjson", "{}")
	send := "send " + serveTLS(t, meterByID(t))
	expect(t, send+"drop", 2, "write 'drop/**'")
	if _, _, stderr := dedup(t, send+"drop/**", ""); !strings.Contains(stderr, `see "dedup errors"`) || !strings.HasSuffix(stderr, "invalid: all 1\n") {
		t.Errorf("got %q", stderr)
	}
}

// oldSendID is that of a send in 2023.
const oldSendID = "s00000_AAAAAAAAAAAAAAAA_986fe031"
