package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"metering.dev/dedup/engine"
)

// tokensIn returns a directory in which each token's value is its name and a "!".
func tokensIn(t *testing.T, names ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range names {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name+"!\n"), 0o600))
	}
	return dir
}

func as(name string) string { return "Authorization: Bearer " + name + "!" }

// tokenServer is a server whose table of tokens expires only when the test says so.
type tokenServer struct {
	testServer
	server  *Server
	seconds atomic.Int64
}

func serveTokens(t *testing.T, meter *engine.Meter, options Options) *tokenServer {
	t.Helper()
	s := &tokenServer{server: New(meter, options)}
	start := time.Now()
	s.server.tokens.now = func() time.Time { return start.Add(time.Duration(s.seconds.Load()) * time.Second) }
	listening := httptest.NewServer(s.server)
	t.Cleanup(listening.Close)
	s.testServer = testServer{t, listening.URL}
	return s
}

// wantAccess lets a second pass, and checks [testServer.access] for each token's value.
func (s *tokenServer) wantAccess(want map[string]string) {
	s.t.Helper()
	s.seconds.Add(1)
	for value, want := range want {
		if got := s.access(value); got != want {
			s.t.Errorf("%q gets %s, want %s", value, got, want)
		}
	}
}

func TestWhatEachNamedTokenOpens(t *testing.T) {
	const (
		senders = "/v1/records /v1/lookup /v1/stats "
		readers = "/v1/lookup /v1/stats /v1/errors /v1/explain /v1/ledger /console "
		admins  = senders + "/v1/remember /v1/forget /v1/errors /v1/errors/replay /v1/errors/dismiss /v1/explain /v1/ledger /v1/snapshot /console "
	)
	options := Options{TokensDir: tokensIn(t, "send.a", "read.b", "admin.c"), TokenFile: writeFile(t, "token!"), AdminTokenFile: writeFile(t, "adminToken!")}
	s := serveTokens(t, openMeter(t), options)
	for name, want := range map[string]string{"send.a": senders, "token": senders, "read.b": readers, "admin.c": admins, "adminToken": admins, "admin.d": ""} {
		var got strings.Builder
		for _, r := range s.server.routes() {
			if r.role == anyone {
				continue
			}
			if status := s.do(t.Context(), r.method+" "+r.path, nil, as(name)).status; status != http.StatusUnauthorized && status != http.StatusForbidden {
				got.WriteString(r.path + " ")
			}
		}
		if browse(t, s.server, "GET /console/sign-in", basic(name+"!")).Code == http.StatusSeeOther {
			got.WriteString("/console ")
		}
		if got.String() != want {
			t.Errorf("%s opens %s, want %s", name, &got, want)
		}
	}
	s.post("{}", as("read.b")).wantProblem(t, http.StatusForbidden, `needs a send or admin token, and the request's token is "read.b"`)
}

func TestAnEmptyOrBrokenDirectoryOpensNothing(t *testing.T) {
	dir := tokensIn(t)
	log, logged := fileLog(t)
	s := serveTokens(t, openMeter(t), Options{TokensDir: dir, Log: log})
	write := func(name, value string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(value), 0o600)) }
	s.wantAccess(map[string]string{"": "401 401", "hunter2": "401 401"})

	write("admin.a", "hunter2")
	write("send.b", "hunter3")
	s.wantAccess(map[string]string{"hunter2": "200 200", "hunter3": "200 403"})
	wantUsable(t, s.server, "named_tokens", 1)

	// A bad key neither keeps a token, nor holds up the changes to the others.
	write("admin.a", "")
	write("root.c", "hunter4")
	write("read.d", "hunter5")
	must(t, os.Mkdir(filepath.Join(dir, "admin.e"), 0o700))
	must(t, os.Remove(filepath.Join(dir, "send.b")))
	s.wantAccess(map[string]string{"": "401 401", "hunter2": "401 401", "hunter3": "401 401", "hunter4": "401 401", "hunter5": "200 200"})
	s.wantAccess(map[string]string{"hunter5": "200 200"})
	wantUsable(t, s.server, "named_tokens", 0)
	if text := logged(); strings.Count(text, "some tokens are ignored") != 1 || !strings.Contains(text, "root.c") || strings.Contains(text, "hunter") {
		t.Errorf("want one line that names the keys, and no value, got:\n%s", text)
	}

	must(t, os.RemoveAll(dir))
	s.wantAccess(map[string]string{"": "503 503", "hunter5": "503 503"})
	if err := s.server.options.Check(); err == nil {
		t.Error("a meter would start without its directory")
	}
}

// project changes a directory as the kubelet changes a Secret's volume.
func project(t *testing.T, dir string, version int, names ...string) {
	t.Helper()
	link, target := filepath.Join(dir, kubeletLink), fmt.Sprint("..", version)
	must(t, os.Mkdir(filepath.Join(dir, target), 0o700))
	for _, name := range names {
		must(t, os.WriteFile(filepath.Join(dir, target, name), []byte(name+"!"), 0o600))
	}
	must(t, os.Symlink(target, link+"_tmp"))
	must(t, os.Rename(link+"_tmp", link))
	must(t, os.RemoveAll(filepath.Join(dir, fmt.Sprint("..", version-1))))
}

func TestATokenThatStaysIsNeverRefusedWhileOthersChange(t *testing.T) {
	dir := t.TempDir()
	project(t, dir, 0, "send.stays")
	s := serveTokens(t, openMeter(t), Options{TokensDir: dir})
	var isDone atomic.Bool
	var checking sync.WaitGroup
	defer checking.Wait()
	defer isDone.Store(true)
	for range 2 {
		checking.Go(func() {
			for !isDone.Load() {
				s.seconds.Add(1)
				// The kubelet does not change a volume three times during one read, as this test may.
				if found, err := s.server.tokens.find("send.stays!"); found == nil && !strings.Contains(fmt.Sprint(err), "keeps changing") {
					t.Errorf("the token is refused, with the error %v", err)
					return
				}
			}
		})
	}
	for version := 1; version <= 500; version++ {
		project(t, dir, version, fmt.Sprint("admin.", version), "send.stays")
	}
	s.wantAccess(map[string]string{"send.stays!": "200 403", "admin.499!": "401 401", "admin.500!": "200 200"})
}

func TestTheMetricsShowEachStepOfARotation(t *testing.T) {
	dir := t.TempDir()
	project(t, dir, 0, "send.old")
	s := serveTokens(t, openMeter(t), Options{TokensDir: dir})
	want := func(lines ...string) {
		t.Helper()
		s.seconds.Add(1)
		var got []string
		for line := range strings.Lines(scrape(t, s.server)) {
			if series, isOfTokens := strings.CutPrefix(strings.TrimSpace(line), "dedup_token_"); isOfTokens {
				got = append(got, series)
			}
		}
		if strings.Join(got, "\n") != strings.Join(lines, "\n") {
			t.Errorf("got %q, want %q", got, lines)
		}
	}
	usedNow := func(name string) string {
		s.post("{}", as(name))
		return fmt.Sprintf("last_used_timestamp_seconds{token=%q} %g", name, float64(s.server.tokens.now().Unix()))
	}

	old := usedNow("send.old")
	project(t, dir, 1, "send.old", "send.new")
	want(`last_used_timestamp_seconds{token="send.new"} 0`, old, `requests_total{token="send.new"} 0`, `requests_total{token="send.old"} 1`)
	next := usedNow("send.new")
	project(t, dir, 2, "send.new")
	want(next, `requests_total{token="send.new"} 1`)
}

func TestCheckingANamedTokenAllocatesNothing(t *testing.T) {
	s := serveTokens(t, openMeter(t), Options{TokensDir: tokensIn(t, "send.a"), TokenFile: writeFile(t, "s"), AdminTokenFile: writeFile(t, "a")})
	check := s.server.authorized(sender, func(http.ResponseWriter, *http.Request) error { return nil })
	w, r := &deadlineWriter{}, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/records", nil)
	r.Header.Set("Authorization", "Bearer send.a!")
	if n := testing.AllocsPerRun(100, func() { must(t, check(w, r)) }); n != 0 {
		t.Errorf("got %v allocations", n)
	}
}

func TestOnlyAMeterWithNamedTokensStoresTheSendersName(t *testing.T) {
	meter, options := openMeter(t), Options{TokenFile: writeFile(t, "token!"), AdminTokenFile: writeFile(t, "adminToken!")}
	serve(t, meter, options).post("{}", as("token"))
	options.TokensDir = tokensIn(t, "send.a")
	s := serve(t, meter, options)
	s.post("{}", as("token"))
	s.post(`{"id":1} {"id":1}`, as("send.a"))
	entries, _, err := meter.Errors(t.Context(), engine.ErrorQuery{Limit: 10})
	must(t, err)
	if len(entries) != 3 || entries[0].Token != "" || entries[1].Token != "token" || entries[2].Token != "send.a" {
		t.Errorf("got %+v", entries)
	}
	if got := s.get("/v1/errors", as("adminToken")).body; !strings.Contains(got, `"token":"send.a"`) {
		t.Errorf("got %s", got)
	}
	if got := browse(t, New(meter, options), "GET /console/errors", basic("adminToken!")).Body.String(); !strings.Contains(got, "token send.a") {
		t.Errorf("the console does not name the token: %s", got)
	}
}
