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
	"net"
	"net/http"
	"os"
	"testing"
	"time"
)

// access returns the statuses that a token gets from a sender's route and an admin's.
func (s site) access(token string) string {
	s.t.Helper()
	header := "Authorization: Bearer " + token
	return fmt.Sprint(s.get("/v1/stats", header).status, s.get("/v1/errors", header).status)
}

func TestWhoMayUseWhat(t *testing.T) {
	sender, admin := writeFile(t, "s"), writeFile(t, "a")
	for _, test := range []struct {
		options Options
		want    string // For no token, the sender's and the admin's.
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

func TestASenderThatListensLastHearsItsRefusal(t *testing.T) {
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

	// An emptied file opens nothing, and senders are told to try again.
	must(t, os.WriteFile(options.TokenFile, nil, 0o600))
	check("", "503 503")
	check("s2", "503 503")
}

// issue writes a new self-signed pair for 127.0.0.1, and returns a pool that trusts only it.
func issue(t *testing.T, options Options) *x509.CertPool {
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
	options := Options{CertFile: writeFile(t, ""), KeyFile: writeFile(t, "")}
	if options.Check() == nil {
		t.Error("empty files pass for a certificate")
	}
	first := issue(t, options)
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
	second := issue(t, options)
	if trusts(first) || !trusts(second) {
		t.Error("the renewed certificate is not served")
	}
	if must(t, os.WriteFile(options.KeyFile, nil, 0o600)); !trusts(second) {
		t.Error("a half-written renewal stops the server")
	}
	stop()
	must(t, <-served)
}
