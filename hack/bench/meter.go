package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	token      = "a-token-for-the-benchmark"
	adminToken = token + "-as-admin"
)

// startMeter runs dedup serve, and returns when it listens.
func (b *bench) startMeter(ctx context.Context, state string) (server, error) {
	return b.startMeterWith(ctx, byID, state)
}

func (b *bench) startMeterWith(ctx context.Context, manifest, state string) (server, error) {
	if err := errors.Join(writeToken(b.path("token"), token), writeToken(b.path("admin-token"), adminToken)); err != nil {
		return server{}, err
	}
	//nolint:gosec // The caller names the program to measure.
	cmd := exec.CommandContext(ctx, b.dedup, "serve", "-f", "-", "--state", state, "--listen", "127.0.0.1:0",
		"--token-file", b.path("token"), "--admin-token-file", b.path("admin-token"))
	cmd.Stdin = strings.NewReader(manifest)
	return listen(cmd, os.Kill)
}

// writeToken backdates the file, because a meter reads one that has just changed again for each request.
func writeToken(path, value string) error {
	return errors.Join(os.WriteFile(path, []byte(value), 0o600), os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)))
}

// listen starts a meter, and returns when it listens.
func listen(cmd *exec.Cmd, stopSignal os.Signal) (server, error) {
	p, err := start(cmd, stopSignal)
	if err != nil {
		return server{}, err
	}
	listening, err := awaitJSON[struct{ Address string }](p, `"msg":"listening"`)
	if err != nil {
		p.stop()
		return server{}, err
	}
	p.ignoreOutput()
	return server{process: p, address: listening.Address}, nil
}

// askReady fails unless a meter says that it is ready.
func askReady(ctx context.Context, meter server) error {
	_, err := download(ctx, meter, "/readyz")
	return err
}

func download(ctx context.Context, meter server, path string) ([]byte, error) {
	var body bytes.Buffer
	_, err := downloadTo(ctx, &body, meter, path)
	return body.Bytes(), err
}

func downloadTo(ctx context.Context, to io.Writer, meter server, path string) (size int64, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+meter.address+path, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(response.Body)
		return 0, fmt.Errorf("the meter answered %s: %s", response.Status, problem)
	}
	return io.Copy(to, response.Body)
}

var meterProtocol = protocol{request: ndjson.postRecords, accepted: readCounts}

func (f format) postRecords(position, records int) []byte {
	var body []byte
	for i := range records {
		body = f.appendRecord(body, position+i)
	}
	return post(position, body)
}

// post returns a request whose idempotency key depends on its number.
func post(number int, body []byte) []byte {
	return fmt.Appendf(nil, "POST /v1/records HTTP/1.1\r\nHost: meter\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %s\r\n"+
		"Content-Type: application/x-ndjson\r\nContent-Length: %d\r\n\r\n%s", token, uuid(^number), len(body), body)
}
