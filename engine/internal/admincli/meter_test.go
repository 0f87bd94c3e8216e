package admincli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"metering.dev/dedup/api/exitcode"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/internal/tokenset"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/server"
	"metering.dev/dedup/engine/window"
)

// fixture is a real meter and its API, on a fake clock. It is also the network and the receiver.
type fixture struct {
	t        *testing.T
	api      http.Handler
	requests int
	// loseResponse makes the next request succeed and its response vanish.
	loseResponse bool

	mu sync.Mutex
	// failures holds the receiver's error for any delivery that contains a text.
	failures map[string]error
	billed   []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var byID = engine.Rule{Match: key.Match{Fields: []key.Path{pathOf("id")}}, Window: window.Window{Duration: 24 * time.Hour}}

func pathOf(name string) key.Path {
	path, err := key.ParsePath(name)
	if err != nil {
		panic(err)
	}
	return path
}

func withMeter(t *testing.T, test func(*fixture)) {
	t.Helper()
	withState(t, t.TempDir(), byID, engine.Options{Outbox: true}, test)
}

func withState(t *testing.T, dir string, rule engine.Rule, options engine.Options, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		meter, err := engine.Open(dir, rule, options)
		must(t, err)
		f := &fixture{t: t, api: server.New(meter, server.Options{})}
		var delivering sync.WaitGroup
		if options.Outbox {
			delivering.Go(func() { meter.Deliver(t.Context(), f) })
		}
		t.Cleanup(func() {
			delivering.Wait()
			must(t, meter.Close())
		})
		test(f)
	})
}

// restore returns a state directory that holds the snapshot.
func restore(t *testing.T, snapshot string) string {
	t.Helper()
	dir := t.TempDir()
	_, _, err := engine.Restore(dir, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(snapshot)), nil }, engine.RestoreOptions{})
	must(t, err)
	return dir
}

func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	f.requests++
	w := httptest.NewRecorder()
	f.api.ServeHTTP(w, r)
	if f.loseResponse {
		f.loseResponse = false
		return nil, io.ErrUnexpectedEOF
	}
	return w.Result(), nil
}

func (*fixture) MaxRecords() int { return 2 }
func (*fixture) Shape() string   { return "" }

func (f *fixture) Receive(_ context.Context, d engine.Delivery) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for text, err := range f.failures {
		if bytes.Contains(bytes.Join(d.Records, nil), []byte(text)) {
			return err
		}
	}
	for _, record := range d.Records {
		f.billed = append(f.billed, string(record))
	}
	return nil
}

var errRefused = &engine.RefusalError{Status: "422", Answer: "no plan"}

func (f *fixture) fail(failures map[string]error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failures = failures
}

// wantBilled first gives delivery a minute.
func (f *fixture) wantBilled(want ...string) {
	f.t.Helper()
	time.Sleep(time.Minute)
	f.mu.Lock()
	defer f.mu.Unlock()
	if diff := cmp.Diff(want, f.billed); diff != "" {
		f.t.Errorf("billed (-want +got):\n%s", diff)
	}
}

func (f *fixture) client() client.Client {
	return client.Client{URL: "http://meter.test", HTTP: &http.Client{Transport: f}, Timeout: time.Minute}
}

// send returns once delivery has done what it can without waiting.
func (f *fixture) send(records ...string) {
	f.t.Helper()
	_, err := f.client().Send(f.t.Context(), client.Batch{Body: []byte(strings.Join(records, "\n")), ContentType: "application/x-ndjson"})
	must(f.t, err)
	synctest.Wait()
}

// runTo returns a command's exit code, and its standard error followed by its error.
func (f *fixture) runTo(stdout io.Writer, args ...string) (code int, stderr string) {
	var notes strings.Builder
	root := &cobra.Command{Use: "plugin", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(Commands(func(*cobra.Command, tokenset.Role) (Meter, error) {
		return Meter{Client: f.client(), Args: []string{"-n", "it's mine"}}, nil
	}, nil)...)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(&notes)
	err := root.ExecuteContext(f.t.Context())
	if err == nil {
		return 0, notes.String()
	}
	if exit, ok := errors.AsType[cli.ExitError](err); ok {
		return exit.Code, notes.String() + err.Error()
	}
	return exitcode.Failed, notes.String() + err.Error()
}

// output returns what a command prints, which must succeed.
func (f *fixture) output(args string) string {
	f.t.Helper()
	var stdout strings.Builder
	code, stderr := f.runTo(&stdout, strings.Fields(args)...)
	if code != 0 {
		f.t.Fatalf("%s: exit %d: %s", args, code, stderr)
	}
	return stdout.String()
}

// want checks a command's exit code, all of its standard output, and a part of its standard error.
func (f *fixture) want(args string, code int, stdout, stderr string) {
	f.t.Helper()
	var got strings.Builder
	gotCode, gotStderr := f.runTo(&got, strings.Fields(args)...)
	if diff := cmp.Diff(stdout, got.String()); diff != "" {
		f.t.Errorf("%s (-want +got):\n%s", args, diff)
	}
	if gotCode != code || !strings.Contains(gotStderr, stderr) || stderr == "" && gotStderr != "" {
		f.t.Errorf("%s: got exit %d and %q, want %d and %q", args, gotCode, gotStderr, code, stderr)
	}
}

// get returns the body that the meter itself sends.
func (f *fixture) get(target string) string {
	w := httptest.NewRecorder()
	f.api.ServeHTTP(w, httptest.NewRequestWithContext(f.t.Context(), http.MethodGet, target, nil))
	return w.Body.String()
}
