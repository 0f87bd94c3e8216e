package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/store"
)

type process struct {
	*exec.Cmd
	url string
}

// startServe returns when a real process is listening.
func startServe(t *testing.T, args string) process {
	t.Helper()
	cmd := program(t, "serve --listen 127.0.0.1:0 "+args)
	logs, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	var said []string
	for lines := bufio.NewScanner(logs); lines.Scan(); said = append(said, lines.Text()) {
		var entry struct {
			Address string `json:"address"`
		}
		if json.Unmarshal(lines.Bytes(), &entry) == nil && entry.Address != "" {
			go func() { _, _ = io.Copy(io.Discard, logs) }()
			return process{cmd, "http://" + entry.Address}
		}
	}
	t.Fatalf("dedup serve %s ended: %q", args, said)
	return process{}
}

func (p process) wantAccepted(t *testing.T, body string, want int64) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.url+"/v1/records", strings.NewReader(body))
	must(t, err)
	request.Header.Set("Authorization", "Bearer secret")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	var got engine.Summary
	must(t, json.NewDecoder(response.Body).Decode(&got))
	if got.Accepted != want || got.Records == 0 {
		t.Errorf("%s: got %s %+v, want %d accepted", body, response.Status, got, want)
	}
}

func TestAcknowledgedKeysSurviveARestart(t *testing.T) {
	enter(t)
	const args = "-f id.yaml --state state --token-file token"
	p := startServe(t, args)
	p.wantAccepted(t, `[{"id":1},{"id":2}]`, 2)
	if status, _, stderr := dedup(t, "serve "+args, ""); status != 1 || !strings.Contains(stderr, "locked by another process") {
		t.Errorf("a second process got %d: %s", status, stderr)
	}
	must(t, p.Process.Kill())
	if p.Wait() == nil {
		t.Error("the process was not killed")
	}

	p = startServe(t, args)
	p.wantAccepted(t, `[{"id":1},{"id":2},{"id":3}]`, 1)
	must(t, p.Process.Signal(syscall.SIGTERM))
	must(t, p.Wait())

	if status, _, stderr := dedup(t, "serve --state state", ""); status != 2 || !strings.Contains(stderr, "stateEpoch") {
		t.Errorf("another rule got %d: %s", status, stderr)
	}
	startServe(t, args).wantAccepted(t, `[{"id":1},{"id":2},{"id":3}]`, 0)
}

func TestAMeterKeepsServingWhenItsCredentialFilesAreEmptied(t *testing.T) {
	enter(t)
	delivered := make(chan string, 1)
	output := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { delivered <- r.Header.Get("Authorization") }))
	defer output.Close()
	write(t, "output.yaml", meterFile("{streaming: {http: {output: {url: '"+output.URL+"'}}}}"))
	write(t, "headers/Authorization", "Bearer billing")
	p := startServe(t, "-f output.yaml --state state --token-file token --output-headers-dir headers")
	p.wantAccepted(t, `{"id":1}`, 1)
	<-delivered

	write(t, "token", "")
	write(t, "headers/Authorization", "")
	p.wantAccepted(t, `{"id":2}`, 1)
	if t.Failed() {
		return
	}
	if got := <-delivered; got != "Bearer billing" {
		t.Errorf("the delivery had the header %q", got)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.url+"/metrics", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	must(t, err)
	for _, name := range []string{"token", "output_headers"} {
		if line := `dedup_credential_usable{credential="` + name + `"} 0`; !strings.Contains(string(metrics), line) {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

func TestAMeterThatLostItsStateServesNothing(t *testing.T) {
	enter(t)
	const args = "-f id.yaml --state state --previous previous.yaml"
	stop := func(p process) {
		must(t, p.Process.Signal(syscall.SIGTERM))
		must(t, p.Wait())
	}
	stop(startServe(t, args))
	write(t, "previous.yaml", meterFile("{}"))
	stop(startServe(t, args))

	must(t, os.Remove("state/state.db"))
	cmd := program(t, "serve "+args)
	said, _ := cmd.CombinedOutput()
	const want = "dedup: the meter's state is lost: it has served before, and state holds no state, so duplicates of all earlier records would pass; " +
		"restore a backup, or accept that and write stateEpoch: 1\n"
	if cmd.ProcessState.ExitCode() != 4 || string(said) != want {
		t.Errorf("got %v: %s", cmd.ProcessState, said)
	}
	wantTree(t, "state", map[string]string{})

	write(t, "state/state.db", "")
	expect(t, "serve "+args, 1, "damaged")
	expect(t, "serve --state state", 1, "damaged")
	wantTree(t, "state", map[string]string{"state.db": ""})
	must(t, os.Remove("state/state.db"))

	unlabelled, err := store.Open("state/state.db", store.Options{})
	must(t, err)
	must(t, unlabelled.Close())
	expect(t, "serve "+args, 4, "state is lost")
	must(t, os.Remove("state/state.db"))

	write(t, "previous.yaml", meterFile("{stateEpoch: 1}"))
	startServe(t, args).wantAccepted(t, "{\"id\":1}", 1)
}

func TestAChangeOfKeyAndItsRevertDoNotAcceptALossOfState(t *testing.T) {
	enter(t)
	write(t, "old.yaml", meterFile("{}"))
	write(t, "new.yaml", meterFile("{stateEpoch: 1, previousRule: {}}"))
	expect(t, "serve -f new.yaml --state state --previous old.yaml", 4, "remove previousRule and write stateEpoch: 2")
	expect(t, "serve -f old.yaml --state state --previous new.yaml", 4, "state is lost")
}

func TestTheLastLineOfAFailedServeHasTheWholeError(t *testing.T) {
	enter(t)
	for args, want := range map[string]string{
		"-f bad.yaml":      "spec.rolling.duration",
		"--nope":           "unknown flag",
		"--previous empty": "--previous: empty: there is no Deduplicator",
		"--previous .":     "is a directory",
	} {
		status, _, stderr := dedup(t, "serve --state state "+args, "")
		if status != 2 || !strings.HasPrefix(stderr, "dedup: ") || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) {
			t.Errorf("%s: got %d, %q", args, status, stderr)
		}
	}
}
