package server

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/peer"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

// fetch follows redirects, and does not hold the response against the OpenAPI document.
func fetch(t *testing.T, url string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

func TestTheAPIPortServesTheSameMeterAndNoMetrics(t *testing.T) {
	mainPort, apiPort := listen(t), listen(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	server, ended := New(openMeter(t), Options{APIListener: apiPort}), make(chan error, 1)
	go func() { ended <- server.Serve(ctx, mainPort) }()
	inside, outside := testServer{t, "http://" + mainPort.Addr().String()}, testServer{t, "http://" + apiPort.Addr().String()}

	if first, second := outside.post(`{"id":1}`).summary(), inside.post(`{"id":1}`).summary(); first.Accepted != 1 || second.Duplicates != 1 {
		t.Errorf("the API port gave %+v, and then the main port %+v", first, second)
	}
	for _, path := range []string{"/v1/stats", "/console", "/healthz", "/readyz?for=requests"} {
		if status, body := fetch(t, outside.url+path); status != http.StatusOK {
			t.Errorf("%s: got %d %s", path, status, body)
		}
	}
	for _, path := range []string{"/metrics", "//metrics", "/%6detrics", "/v1/../metrics", "/v1/%2e%2e/metrics", "/v1/..%2fmetrics", "/console/../metrics"} {
		if status, body := fetch(t, outside.url+path); status != http.StatusNotFound {
			t.Errorf("%s: got %d %.80s", path, status, body)
		}
	}
	if _, body := fetch(t, inside.url+"/metrics"); !strings.Contains(body, "dedup_verdicts_total") {
		t.Errorf("the main port's metrics are %.80s", body)
	}

	stop()
	must(t, <-ended)
	if err := apiPort.Close(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the API port was left open: %v", err)
	}
}

func TestAServerStopsWhenEitherPortFails(t *testing.T) {
	for broken := range 2 {
		ports := []net.Listener{listen(t), listen(t)}
		must(t, ports[broken].Close())
		if err := New(openMeter(t), Options{APIListener: ports[1]}).Serve(t.Context(), ports[0]); !errors.Is(err, net.ErrClosed) {
			t.Errorf("with port %d closed: %v", broken, err)
		}
	}
}

func TestTheAPIPortHasNoPeerRouteAndGivesNoReasonForNotBeingReady(t *testing.T) {
	s := newServer(Options{}, newMetrics(stateCollector{stats: func() (engine.Stats, error) { return engine.Stats{}, nil }}))
	s.mount("", []route{
		{http.MethodGet, "/readyz", anyone, probe(unlogged(func() error { return errors.New("cannot reach broker-1") }))},
		{http.MethodGet, peer.Path + "stats", anyone, alwaysHealthy},
	})
	inside, outside := httptest.NewServer(s), httptest.NewServer(s.apiOnly())
	defer inside.Close()
	defer outside.Close()

	for _, c := range []struct {
		url        string
		status     int
		namesCause bool
	}{
		{inside.URL + "/readyz", http.StatusServiceUnavailable, true},
		{outside.URL + "/readyz", http.StatusServiceUnavailable, false},
		{inside.URL + peer.Path + "stats", http.StatusOK, false},
		{outside.URL + peer.Path + "stats", http.StatusNotFound, false},
	} {
		if status, body := fetch(t, c.url); status != c.status || strings.Contains(body, "broker-1") != c.namesCause {
			t.Errorf("%s: got %d %s", c.url, status, body)
		}
	}
}
