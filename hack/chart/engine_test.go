//go:build integration

package chart

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"metering.dev/dedup/hack/internal/s3test"
)

// endpoint is a real program's HTTP server.
type endpoint struct {
	scheme, address string
	client          *http.Client
}

// keyPair is in PEM.
type keyPair struct{ cert, key []byte }

// startEngine runs "dedup serve", with TLS if there are keys, in front of a receiver
// that responds with 400 to the deliveries that it refuses.
func startEngine(t *testing.T, refuses func(body string) bool, keys *keyPair) endpoint {
	t.Helper()
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || refuses(string(body)) {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(receiver.Close)
	return serve(t, fmt.Sprintf("{match: {type: SpecificFields, fields: [id]}, streaming: {http: {output: {url: %q}}}}", receiver.URL), keys)
}

// startPausedEngine returns an engine whose receiver refuses everything, once it has paused.
func startPausedEngine(t *testing.T) endpoint {
	t.Helper()
	e := startEngine(t, func(string) bool { return true }, nil)
	var records strings.Builder
	for id := range 30 {
		fmt.Fprintf(&records, "{\"id\": %d}\n", id)
	}
	_, err := e.do(t, http.MethodPost, "/v1/records", "", records.String())
	must(t, err)
	eventually(t, func() error {
		text, err := e.do(t, http.MethodGet, "/metrics", "", "")
		if err == nil && !strings.Contains(string(text), "\ndedup_delivery_paused 1\n") {
			return errors.New("delivery has not paused")
		}
		return err
	})
	return e
}

// startEngineWithBacklog returns an engine that has found a conflict and a record that is too old, before its first scrape.
func startEngineWithBacklog(t *testing.T) endpoint {
	t.Helper()
	e := serve(t, "{match: {type: SpecificFields, fields: [id], conflictFields: [qty]}, ageLimit: {field: t, format: epoch_s, maxAge: 1d, maxAhead: 1h}}", nil)
	now := time.Now().Unix()
	_, err := e.do(t, http.MethodPost, "/v1/records", "", fmt.Sprintf(`[{"id":1,"t":%d},{"id":1,"t":%[1]d,"qty":9},{"id":2,"t":%d}]`, now, now-2*86400))
	must(t, err)
	return e
}

// startEngineWithoutBackup returns an engine whose bucket is empty, and refuses uploads.
func startEngineWithoutBackup(t *testing.T) endpoint {
	t.Helper()
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprint(w, "<ListBucketResult><Name>backups</Name></ListBucketResult>")
	}))
	t.Cleanup(store.Close)
	env := (&s3test.Server{Endpoint: store.URL}).Env()
	return serveWithEnv(t, env, `{streaming: {storage: {backup: {url: "s3://backups/unsaved"}}}}`, nil)
}

// startKafkaEngine runs "dedup serve" on a fake broker, and returns its spec too.
func startKafkaEngine(t *testing.T) (endpoint, string) {
	t.Helper()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "usage", "billable", "rejected"))
	must(t, err)
	t.Cleanup(broker.Close)
	spec := fmt.Sprintf("{streaming: {kafka: {brokers: [%q], inputTopic: usage, outputTopic: billable, errorTopic: rejected, internalTopics: {partitions: 2}}}}",
		broker.ListenAddrs()[0])
	return serve(t, spec, nil), spec
}

// startEngineWithToken runs "dedup serve" with a token file, whose path it returns. Until
// the test ends, it is sent rounds of requests with the right token and with a wrong one.
func startEngineWithToken(t *testing.T, right, wrong int) (endpoint, string) {
	t.Helper()
	file := writeFile(t, "token", "right")
	e := serve(t, "{}", nil, "--token-file", file)
	post := func(token string, want int) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+e.address+"/v1/records", nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := e.client.Do(request)
		if err != nil {
			if t.Context().Err() == nil {
				t.Error(err)
			}
			return
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		if response.StatusCode != want {
			t.Errorf("the %s token got %s", token, response.Status)
		}
	}
	var sending sync.WaitGroup
	t.Cleanup(sending.Wait)
	sending.Go(func() {
		for ; t.Context().Err() == nil && !t.Failed(); time.Sleep(500 * time.Millisecond) {
			for range right {
				post("right", http.StatusOK)
			}
			for range wrong {
				post("wrong", http.StatusUnauthorized)
			}
		}
	})
	return e, file
}

func serve(t *testing.T, spec string, keys *keyPair, flags ...string) endpoint {
	t.Helper()
	return serveWithEnv(t, nil, spec, keys, flags...)
}

func serveWithEnv(t *testing.T, env map[string]string, spec string, keys *keyPair, flags ...string) endpoint {
	t.Helper()
	variables := []string{}
	for name, value := range env {
		variables = append(variables, name+"="+value)
	}
	manifest, err := meter(t, "billing", "engine", spec)[0].MarshalJSON()
	must(t, err)

	path := enginePath(t)
	e := endpoint{"http", freeAddress(t), http.DefaultClient}
	args := []string{"serve", "-f", writeFile(t, "meter.yaml", string(manifest)), "--state", t.TempDir(), "--listen", e.address}
	if keys != nil {
		args = append(args, "--tls-cert-file", writeFile(t, "tls.crt", string(keys.cert)), "--tls-key-file", writeFile(t, "tls.key", string(keys.key)))
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(keys.cert)
		e.scheme = "https"
		e.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: certificateName}}}
	}
	start(t, variables, path, append(args, flags...)...)
	eventually(t, func() error {
		_, err := e.do(t, http.MethodGet, "/readyz", "", "")
		return err
	})
	return e
}

func (e endpoint) do(t *testing.T, method, path, key, body string) ([]byte, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, e.scheme+"://"+e.address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := e.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// sendUsage posts records in this mix until the test ends, and retries each request once.
func (e endpoint) sendUsage(t *testing.T, accepted, duplicates, invalid int) {
	t.Helper()
	var sending sync.WaitGroup
	t.Cleanup(sending.Wait)
	sending.Go(func() {
		for n := 0; t.Context().Err() == nil; n++ {
			var body strings.Builder
			for i := range accepted + duplicates {
				fmt.Fprintf(&body, "{\"id\": \"%d-%d\"}\n", n, i%accepted)
			}
			body.WriteString(strings.Repeat("{}\n", invalid))
			for range 2 {
				if _, err := e.do(t, http.MethodPost, "/v1/records", fmt.Sprint(n), body.String()); err != nil && t.Context().Err() == nil {
					t.Error(err)
					return
				}
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
}

// edit changes a program's metrics, to show a state that would take too long to bring
// about. It adds no series, and fails the test if it finds none to change.
type edit struct {
	pattern     *regexp.Regexp
	replacement string
}

// set gives a value to the series that a pattern matches whole.
func set(series string, value int) edit {
	return edit{regexp.MustCompile(`(?m)^(` + series + `) .*$`), fmt.Sprint("${1} ", value)}
}

// edited returns an address that serves e's metrics, with the edits applied while on is true.
func (e endpoint) edited(t *testing.T, on *atomic.Bool, edits ...edit) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		editing := on.Load()
		text, err := e.do(t, http.MethodGet, "/metrics", "", "")
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		for _, edit := range edits {
			if !editing {
				break
			} else if !edit.pattern.Match(text) {
				t.Errorf("no series matches %s", edit.pattern)
			}
			text = edit.pattern.ReplaceAll(text, []byte(edit.replacement))
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = w.Write(text)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
