package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

const token = "a-token-for-the-benchmark"

// startMeter runs dedup serve, and returns when it listens.
func (b *bench) startMeter(ctx context.Context, state string) (server, error) {
	return b.startMeterWith(ctx, byID, state)
}

func (b *bench) startMeterWith(ctx context.Context, manifest, state string) (server, error) {
	if err := os.WriteFile(b.path("token"), []byte(token), 0o600); err != nil {
		return server{}, err
	}
	// A meter reads a file that has just changed again for each request.
	if err := os.Chtimes(b.path("token"), time.Time{}, time.Now().Add(-time.Minute)); err != nil {
		return server{}, err
	}
	//nolint:gosec // The caller names the program to measure.
	cmd := exec.CommandContext(ctx, b.dedup, "serve", "-f", "-", "--state", state, "--listen", "127.0.0.1:0", "--token-file", b.path("token"))
	cmd.Stdin = strings.NewReader(manifest)
	return listen(cmd, os.Kill)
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
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+meter.address+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the meter answered %s: %s", response.Status, body)
	}
	return body, err
}

var meterProtocol = protocol{request: ndjson.postRecords, accepted: readCounts}

func (f format) postRecords(position, records int) []byte {
	var body []byte
	for i := range records {
		body = f.appendRecord(body, position+i)
	}
	return fmt.Appendf(nil, "POST /v1/records HTTP/1.1\r\nHost: meter\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %s\r\n"+
		"Content-Type: application/x-ndjson\r\nContent-Length: %d\r\n\r\n%s", token, uuid(^position), len(body), body)
}
