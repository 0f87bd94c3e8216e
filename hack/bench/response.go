package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"strconv"
)

// readCounts reads a meter's response, and returns how many records it accepted. It allocates nothing for a short
// one. With net/http's parser, the sender would take as much of the shared cores as the meter does.
func readCounts(responses *bufio.Reader, _ int) (accepted int, err error) {
	line, err := responses.ReadSlice('\n')
	if err != nil {
		return 0, err
	}
	if string(line) != "HTTP/1.1 200 OK\r\n" {
		status := string(line)
		rest, _ := responses.Peek(responses.Buffered())
		return 0, fmt.Errorf("the meter answered %s%s", status, rest)
	}
	accepted, length := -1, -1
	for err == nil && string(line) != "\r\n" {
		line, err = responses.ReadSlice('\n')
		switch name, value, _ := bytes.Cut(line, []byte(": ")); string(name) {
		case "Dedup-Accepted":
			accepted, err = strconv.Atoi(string(bytes.TrimSpace(value)))
		case "Content-Length":
			length, err = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
	}
	switch {
	case err != nil:
		return 0, err
	case accepted < 0:
		return 0, errors.New("the response has no count of accepted records")
	default:
		return accepted, skipBody(responses, length)
	}
}

// skipBody takes a negative length for a chunked body.
func skipBody(responses *bufio.Reader, length int) error {
	if length < 0 {
		if _, err := io.Copy(io.Discard, httputil.NewChunkedReader(responses)); err != nil {
			return err
		}
		length = len("\r\n") // The empty trailer.
	}
	_, err := responses.Discard(length)
	return err
}
