//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"

	"k8s.io/client-go/util/cert"

	"metering.dev/dedup/engine"
)

// A caller uses a meter's API through kubectl port-forward, since the shell pod's
// wget cannot check a certificate.
type caller struct {
	user
	meter, token string
	trust        *tls.Config // nil for plain HTTP
}

type answer struct {
	Status   int
	Replayed bool
	Body     string
}

// issueCertificate writes a new key pair for a meter's Service to the Secret
// METER-tls, and returns settings that trust no other.
func (u user) issueCertificate(meter string) *tls.Config {
	u.Helper()
	host := meter + "." + meterNamespace + ".svc"
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	u.must(err)
	u.applySecret(meter+"-tls", map[string]string{"tls.crt": string(certificate), "tls.key": string(key)})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &tls.Config{ServerName: host, RootCAs: roots}
}

func (c caller) bearing(token string) caller {
	c.token = token
	return c
}

// send makes one request over a tunnel of its own, because a tunnel ends with its pod.
func (c caller) send(method, path, idempotencyKey, csv string) (answer, error) {
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	tunnel := exec.CommandContext(ctx, "kubectl", inNamespace("port-forward", "--address=127.0.0.1", "service/"+c.meter, ":8080")...)
	out, err := tunnel.StdoutPipe()
	c.must(err)
	c.must(tunnel.Start())
	defer func() {
		cancel()
		_ = tunnel.Wait() // It has been killed.
	}()
	var address string
	if _, err := fmt.Fscanf(bufio.NewReader(out), "Forwarding from %s", &address); err != nil {
		return answer{}, fmt.Errorf("no tunnel to %s: %w", c.meter, err)
	}

	scheme := "http://"
	if c.trust != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, method, scheme+address+path, strings.NewReader(csv))
	c.must(err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "text/csv")
	if idempotencyKey != "" {
		request.Header.Set("Idempotency-Key", idempotencyKey)
	}
	response, err := (&http.Transport{TLSClientConfig: c.trust}).RoundTrip(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header.Get("Idempotent-Replayed") == "true", string(body)}, err
}

// call retries until there is an answer, whatever its status.
func (c caller) call(method, path, idempotencyKey, csv string) (a answer) {
	c.Helper()
	c.eventually(func() (err error) {
		a, err = c.send(method, path, idempotencyKey, csv)
		return err
	})
	return a
}

func (c caller) get(path string) answer {
	c.Helper()
	return c.call(http.MethodGet, path, "", "")
}

func (c caller) submit(idempotencyKey, csv string) answer {
	c.Helper()
	return c.call(http.MethodPost, "/v1/records", idempotencyKey, csv)
}

func (c caller) stats() engine.Stats {
	c.Helper()
	return decode[engine.Stats](c.user, c.get("/v1/stats"))
}

func decode[T any](u user, a answer) (body T) {
	u.Helper()
	if a.Status != http.StatusOK {
		u.Fatalf("want 200, have %+v", a)
	}
	u.must(json.Unmarshal([]byte(a.Body), &body))
	return body
}
