package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

const token = "a-token-for-the-benchmark"

// startMeter runs dedup serve, and returns when it listens.
func (b *bench) startMeter(ctx context.Context, state string) (server, error) {
	if err := os.WriteFile(b.path("token"), []byte(token), 0o600); err != nil {
		return server{}, err
	}
	cmd := exec.CommandContext(ctx, b.dedup, "serve", "-f", "-", "--state", state, "--listen", "127.0.0.1:0", "--token-file", b.path("token"))
	cmd.Stdin = strings.NewReader(byID)
	p, err := start(cmd, os.Kill)
	if err != nil {
		return server{}, err
	}
	var listening struct{ Address string }
	line, err := p.await(`"msg":"listening"`)
	if err = cmp.Or(err, json.Unmarshal(line, &listening)); err != nil {
		p.stop()
		return server{}, err
	}
	p.ignoreOutput()
	return server{p, listening.Address}, nil
}

var meterProtocol = protocol{request: postRecords, accepted: readCounts}

func postRecords(position, records int) []byte {
	var body []byte
	for i := range records {
		body = ndjson.appendRecord(body, position+i)
	}
	return fmt.Appendf(nil, "POST /v1/records HTTP/1.1\r\nHost: meter\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %s\r\n"+
		"Content-Type: application/x-ndjson\r\nContent-Length: %d\r\n\r\n%s", token, uuid(^position), len(body), body)
}

func readCounts(answers *bufio.Reader, _ int) (int, error) {
	response, err := http.ReadResponse(answers, nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(response.Body)
		return 0, fmt.Errorf("the meter answered %s: %s", response.Status, problem)
	}
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0, err
	}
	return strconv.Atoi(response.Header.Get("Dedup-Accepted"))
}
