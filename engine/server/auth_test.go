package server

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// access returns the statuses that a token gets from a sender route and from an admin route.
func (s testServer) access(token string) string {
	s.t.Helper()
	header := "Authorization: Bearer " + token
	return fmt.Sprint(s.get("/v1/stats", header).status, s.get("/v1/errors", header).status)
}

func TestWhichTokenOpensWhichRoute(t *testing.T) {
	sender, admin := writeFile(t, "s"), writeFile(t, "a")
	for _, test := range []struct {
		options Options
		want    string // With no token, the sender token and the admin token.
	}{
		{Options{}, "200 200, 200 200, 200 200"},
		{Options{TokenFile: sender}, "401 401, 200 403, 401 401"},
		{Options{TokenFile: sender, AdminTokenFile: admin + ".absent"}, "401 401, 200 403, 401 401"},
		{Options{AdminTokenFile: admin}, "200 401, 200 401, 200 200"},
		{Options{AdminTokenFile: admin + ".absent"}, "200 401, 200 401, 200 401"},
		{Options{TokenFile: sender, AdminTokenFile: admin}, "401 401, 200 403, 200 200"},
		{Options{TokenFile: sender, AdminTokenFile: sender}, "401 401, 200 200, 401 401"},
	} {
		must(t, test.options.Check())
		s := serve(t, openMeter(t), test.options)
		if got := s.access("") + ", " + s.access("s") + ", " + s.access("a"); got != test.want {
			t.Errorf("%+v: got %s, want %s", test.options, got, test.want)
		}
	}
}

func TestASenderThatReadsOnlyAfterItsWholeBodyGetsTheRefusal(t *testing.T) {
	s := serve(t, openMeter(t), Options{TokenFile: writeFile(t, "s")})
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"/v1/records", bytes.NewReader(make([]byte, 4<<20)))
	must(t, err)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", request.Host)
	must(t, err)
	defer conn.Close()
	must(t, request.Write(conn))
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized || response.Close {
		t.Errorf("got %s; the connection closes: %t", response.Status, response.Close)
	}
}

func TestTokensRotate(t *testing.T) {
	options := Options{TokenFile: writeFile(t, "s"), AdminTokenFile: writeFile(t, "a")}
	s := serve(t, openMeter(t), options)
	check := func(token, want string) {
		t.Helper()
		if got := s.access(token); got != want {
			t.Errorf("%q gets %s, want %s", token, got, want)
		}
	}
	check("s", "200 403")
	must(t, os.WriteFile(options.TokenFile, []byte("s2\n"), 0o600))
	must(t, os.Remove(options.AdminTokenFile))
	check("s", "401 401")
	check("a", "401 401")
	check("s2", "200 403")
}

// scrape returns a server's metrics.
func scrape(t *testing.T, s *Server) string {
	t.Helper()
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func wantUsable(t *testing.T, s *Server, credential string, want int) {
	t.Helper()
	if line := fmt.Sprintf("dedup_credential_usable{credential=%q} %d\n", credential, want); !strings.Contains(scrape(t, s), line) {
		t.Errorf("the metrics lack %s", line)
	}
}

// fileLog returns a logger, and a function that reads what it has written.
func fileLog(t *testing.T) (*slog.Logger, func() string) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	return slog.New(slog.NewTextHandler(file, nil)), func() string {
		text, err := os.ReadFile(file.Name())
		must(t, err)
		return string(text)
	}
}

func TestTheLastGoodTokenOutlivesABadFile(t *testing.T) {
	empty := func(path string) error { return os.WriteFile(path, nil, 0o600) }
	invalid := func(path string) error { return os.WriteFile(path, []byte("hunter22\nhunter22"), 0o600) }
	for _, test := range []struct {
		name, credential string
		corrupt          func(path string) error
		// access is the statuses that the token gets.
		access string
	}{
		{"empty", "token", empty, "200 403"},
		{"invalid", "token", invalid, "200 403"},
		{"missing", "token", os.Remove, "200 403"},
		{"empty", "admin_token", empty, "200 200"},
		{"invalid", "admin_token", invalid, "200 200"},
	} {
		t.Run(test.name+" "+test.credential, func(t *testing.T) {
			files := map[string]string{"token": writeFile(t, "token"), "admin_token": writeFile(t, "admin_token")}
			log, logged := fileLog(t)
			server := New(openMeter(t), Options{TokenFile: files["token"], AdminTokenFile: files["admin_token"], Log: log})
			listening := httptest.NewServer(server)
			defer listening.Close()
			check := func(want map[string]string) {
				t.Helper()
				for token, want := range want {
					if got := (testServer{t, listening.URL}).access(token); got != want {
						t.Errorf("%q gets %s, want %s", token, got, want)
					}
				}
			}

			// No request has come yet, so the server must have read the token by itself.
			must(t, test.corrupt(files[test.credential]))
			wantUsable(t, server, test.credential, 0)
			check(map[string]string{test.credential: test.access, "": "401 401", "hunter22": "401 401"})

			must(t, os.WriteFile(files[test.credential], []byte("new"), 0o600))
			check(map[string]string{"new": test.access, test.credential: "401 401"})
			wantUsable(t, server, test.credential, 1)
			if text := logged(); strings.Count(text, "\n")-strings.Count(text, "msg=audit") != 2 || !strings.Contains(text, files[test.credential]) ||
				!strings.Contains(text, "can be used again") || strings.Contains(text, "hunter22") {
				t.Errorf("want one line that names the file and one for the fix, got:\n%s", text)
			}
		})
	}
}

func TestARemovedAdminTokenDoesNotComeBack(t *testing.T) {
	options := Options{TokenFile: writeFile(t, "s"), AdminTokenFile: writeFile(t, "a")}
	s := serve(t, openMeter(t), options)
	must(t, os.Remove(options.AdminTokenFile))
	removed := s.access("a")
	must(t, os.WriteFile(options.AdminTokenFile, nil, 0o600))
	if got := removed + ", " + s.access("a") + ", " + s.access(""); got != "401 401, 401 401, 401 401" {
		t.Errorf("got %s", got)
	}
}

func TestATokenThatWasNeverGoodOpensNothing(t *testing.T) {
	if got := serve(t, openMeter(t), Options{TokenFile: writeFile(t, "")}).access(""); got != "503 503" {
		t.Errorf("got %s", got)
	}
}

// issueCertificate writes a new self-signed pair for 127.0.0.1, and returns a pool that trusts only it.
func issueCertificate(t *testing.T, options Options) *x509.CertPool {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	must(t, os.WriteFile(options.CertFile, certPEM, 0o600))
	must(t, os.WriteFile(options.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(certPEM)
	return pool
}

func TestCertificatesAreRenewed(t *testing.T) {
	log, logged := fileLog(t)
	options := Options{CertFile: writeFile(t, ""), KeyFile: writeFile(t, ""), Log: log}
	if options.Check() == nil {
		t.Error("empty files are accepted as a certificate")
	}
	first := issueCertificate(t, options)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	server := New(openMeter(t), options)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx, listener) }()
	trusts := func(pool *x509.CertPool) bool {
		conn, err := (&tls.Dialer{Config: &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12}}).DialContext(ctx, "tcp", listener.Addr().String())
		return err == nil && conn.Close() == nil
	}

	if !trusts(first) {
		t.Error("the first certificate is not served")
	}
	second := issueCertificate(t, options)
	if trusts(first) || !trusts(second) {
		t.Error("the renewed certificate is not served")
	}
	wantUsable(t, server, "tls_certificate", 1)
	must(t, os.WriteFile(options.KeyFile, nil, 0o600))
	for range 3 {
		if !trusts(second) {
			t.Error("a half-written renewal stops the server")
		}
	}
	wantUsable(t, server, "tls_certificate", 0)
	if text := logged(); strings.Count(text, "PEM") != 1 {
		t.Errorf("want one line about the key, got:\n%s", text)
	}
	stop()
	must(t, <-served)
}
