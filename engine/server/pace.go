package server

import (
	"errors"
	"io"
	"net/http"
	"time"
)

// A client may fall at most patience behind a rate of leastRate bytes a second. Time
// that it spends waiting for the server does not count.
const (
	patience  = 10 * time.Second
	leastRate = 64 << 10
)

// pace is how far behind a client is.
type pace struct{ behind time.Duration }

func timeFor(bytes int) time.Duration { return time.Duration(bytes) * time.Second / leastRate }

// transfer runs a read or write under a deadline. One that waits for all its bytes
// gets the time for them.
func (p *pace) transfer(setDeadline func(time.Time) error, waitsFor int, io func() (int, error)) (int, error) {
	start := time.Now()
	_ = setDeadline(start.Add(patience - p.behind + timeFor(waitsFor))) // Only a test's recorder has none.
	n, err := io()
	p.behind = max(0, p.behind+time.Since(start)-timeFor(n))
	return n, err
}

type pacedBody struct {
	io.ReadCloser
	pace
	control *http.ResponseController
}

func (r *pacedBody) Read(b []byte) (int, error) {
	n, err := r.transfer(r.control.SetReadDeadline, 0, func() (int, error) { return r.ReadCloser.Read(b) })
	if errors.Is(err, io.EOF) {
		// From here on, net/http would take the deadline for the client's going away.
		_ = r.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// pacedWriter also notes the answer's status.
type pacedWriter struct {
	http.ResponseWriter
	pace
	status int
}

func (w *pacedWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *pacedWriter) Write(b []byte) (int, error) {
	return w.transfer(http.NewResponseController(w.ResponseWriter).SetWriteDeadline, len(b), func() (int, error) { return w.ResponseWriter.Write(b) })
}

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
