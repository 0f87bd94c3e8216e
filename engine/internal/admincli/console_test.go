package admincli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"metering.dev/dedup/api/exitcode"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/server"
)

func TestConsoleProxyOpensOnlyTheConsoleToOnlyItsUser(t *testing.T) {
	const token, password, here = "the-admin-token", "the-password", "http://127.0.0.1:4000"
	tokenFile := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(tokenFile, []byte(token), 0o600))
	meter, err := engine.Open(t.TempDir(), byID, engine.Options{})
	must(t, err)
	defer meter.Close()
	f := &fixture{t: t, api: server.New(meter, server.Options{AdminTokenFile: tokenFile})}

	for _, test := range []struct {
		method, url, password, site, token string
		status, requests                   int
	}{
		{"GET", here + "/console", password, "none", token, 200, 1},
		{"GET", "http://localhost:4000/console/errors", password, "", token, 200, 1},
		{"POST", here + "/console/event", password, "same-origin", token, 200, 1},
		{"GET", here + "/", password, "", token, 303, 0},
		{"GET", here + "/console", "", "", token, 401, 0},
		{"GET", here + "/console", token, "", token, 401, 0},
		{"GET", "http://site.test:4000/console", password, "", token, 421, 0},
		{"POST", here + "/console/event", password, "same-site", token, 403, 0},
		{"GET", here + "/v1/snapshot", password, "", token, 404, 0},
		{"GET", here + "/metrics", password, "", token, 404, 0},
		{"POST", here + "/console/../v1/forget", password, "", token, 404, 0},
		{"POST", here + "/console/%2e%2e%2fv1/forget", password, "", token, 404, 0},
		{"GET", here + "/console", password, "", "revoked", 502, 1},
	} {
		proxy, err := consoleProxy(client.Client{URL: "http://meter.test", Token: test.token, HTTP: &http.Client{Transport: f}})
		must(t, err)
		r := httptest.NewRequestWithContext(t.Context(), test.method, test.url, strings.NewReader(`record={"id":1}`))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.Header.Set("Sec-Fetch-Site", test.site)
		r.SetBasicAuth("anyone", test.password)
		w := httptest.NewRecorder()
		f.requests = 0
		guardConsole(password, proxy).ServeHTTP(w, r)
		if w.Code != test.status || f.requests != test.requests || strings.Contains(w.Body.String(), token) {
			t.Errorf("%+v: got %d after %d requests: %.200s", test, w.Code, f.requests, w.Body)
		}
	}

	if code, stderr := f.runTo(io.Discard, "console"); code != exitcode.Failed || !strings.Contains(stderr, "401") {
		t.Errorf("without a token: got exit %d and %q", code, stderr)
	}
}
