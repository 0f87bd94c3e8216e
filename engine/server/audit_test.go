package server

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/time/rate"
)

// auditedServer returns a function that makes a request, and returns what that has logged.
func auditedServer(t *testing.T, options Options) (*Server, func(name, route, body string) string) {
	t.Helper()
	var logged bytes.Buffer
	options.Log = slog.New(slog.NewJSONHandler(&logged, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}}))
	s := New(openMeter(t), options)
	return s, func(name, route, body string) string {
		logged.Reset()
		method, target, _ := strings.Cut(route, " ")
		r := httptest.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body))
		r.Header.Set("Authorization", "Bearer "+name+"!")
		s.ServeHTTP(httptest.NewRecorder(), r)
		return strings.TrimSpace(strings.Replace(logged.String(), `"client":"192.0.2.1:1234",`, "", 1))
	}
}

func TestTheAuditLineSaysWhoDidWhat(t *testing.T) {
	_, request := auditedServer(t, Options{TokensDir: tokensIn(t, "send.a", "read.b", "admin.c")})
	const records = `{"id":"private"} {"id":"private"}`
	for _, step := range []struct{ name, route, body, want string }{
		{"send.a", "POST /v1/records", records, ""},
		{"read.b", "GET /v1/stats", "", ""},
		{"nobody", "POST /v1/records", records, ""},
		{
			"read.b", "GET /v1/errors?contains=private&code=DUPLICATE", "",
			`"token":"read.b","method":"GET","path":"/v1/errors","query":{"code":"DUPLICATE","contains":"[redacted]"},"status":200,"outcome":"succeeded","counts":{"entries":1}`,
		},
		{"read.b", "GET /console/event?key.id=private", "", `"token":"read.b","method":"GET","path":"/console/event","status":200,"outcome":"succeeded"`},
		{"read.b", "POST /v1/forget", records, `"token":"read.b","method":"POST","path":"/v1/forget","status":403,"outcome":"denied"`},
		{"nobody", "GET /v1/snapshot", "", `"method":"GET","path":"/v1/snapshot","status":401,"outcome":"denied"`},
		{
			"admin.c", "POST /v1/errors/dismiss?id=%0A" + strings.Repeat("9", 200), "",
			`"token":"admin.c","method":"POST","path":"/v1/errors/dismiss","query":{"id":"\n` + strings.Repeat("9", 79) + `"},"status":400,"outcome":"failed"`,
		},
		{
			"admin.c", "POST /v1/errors/dismiss?id=1&dryRun=true", "",
			`"token":"admin.c","method":"POST","path":"/v1/errors/dismiss","query":{"id":"1","dryRun":"true"},"status":200,"outcome":"succeeded",` +
				`"counts":{"matched":1,"replayed":0,"duplicates":0,"dismissed":1,"moved":0,"skipped":0}`,
		},
		{
			"admin.c", "POST /v1/forget", records,
			`"token":"admin.c","method":"POST","path":"/v1/forget","status":200,"outcome":"succeeded","counts":{"records":2,"forgotten":1}`,
		},
		{
			"admin.c", "POST /v1/remember", records,
			`"token":"admin.c","method":"POST","path":"/v1/remember","status":200,"outcome":"succeeded","counts":{"records":2,"remembered":1}`,
		},
	} {
		if step.want != "" {
			step.want = `{"msg":"audit",` + step.want + "}"
		}
		if got := request(step.name, step.route, step.body); got != step.want {
			t.Errorf("%s as %s:\ngot  %s\nwant %s", step.route, step.name, got, step.want)
		}
	}
}

func TestAMeterWithoutNamedTokensIsAuditedToo(t *testing.T) {
	for want, options := range map[string]Options{`"audit","method"`: {}, `"audit","token":"adminToken"`: {AdminTokenFile: writeFile(t, "a!")}} {
		_, request := auditedServer(t, options)
		if got := request("a", "POST /v1/forget", `{"id":1}`); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCallersWithoutATokenCannotFloodTheAuditLog(t *testing.T) {
	s, request := auditedServer(t, Options{TokensDir: tokensIn(t, "admin.c")})
	s.audit.unidentified = rate.NewLimiter(0, 3)
	lines := 0
	for range 10 {
		lines += strings.Count(request("nobody", http.MethodGet+" /v1/errors", ""), "audit")
	}
	if got := request("admin.c", "GET /v1/errors", ""); lines != 3 || !strings.Contains(got, `"omitted":7`) {
		t.Errorf("got %d lines, and then %s", lines, got)
	}
}

func TestAHandlerThatPanicsIsAuditedAsFailed(t *testing.T) {
	s, request := auditedServer(t, Options{})
	s.mux.Handle("GET /abort", s.handle("/abort", s.authorized(admin, func(http.ResponseWriter, *http.Request) error { panic(http.ErrAbortHandler) })))
	s.mux.HandleFunc("GET /recover", func(w http.ResponseWriter, r *http.Request) {
		defer func() { _ = recover() }()
		r.URL.Path = "/abort"
		s.mux.ServeHTTP(w, r)
	})
	if line := request("nobody", "GET /recover", ""); !strings.Contains(line, `"outcome":"failed"`) {
		t.Errorf("the audit line is %s", line)
	}
}
