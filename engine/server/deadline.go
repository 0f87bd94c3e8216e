package server

import (
	"errors"
	"io"
	"net/http"
	"time"
)

// A client times out once it is maxClientLag behind a transfer rate of minRate bytes a second. Time
// that it spends waiting for the server does not count.
const (
	maxClientLag = 10 * time.Second
	minRate      = 64 << 10
)

// rateDeadline sets I/O deadlines that enforce the minimum rate. lag is how far the client is behind it.
type rateDeadline struct{ lag time.Duration }

func timeFor(bytes int) time.Duration { return time.Duration(bytes) * time.Second / minRate }

// transfer runs a read or write under a deadline. A write blocks until all its bytes are sent, so it
// is given extra time for waitsFor bytes.
func (d *rateDeadline) transfer(setDeadline func(time.Time) error, waitsFor int, io func() (int, error)) (int, error) {
	start := time.Now()
	_ = setDeadline(start.Add(maxClientLag - d.lag + timeFor(waitsFor))) // It fails only on a test's ResponseRecorder.
	n, err := io()
	d.lag = max(0, d.lag+time.Since(start)-timeFor(n))
	return n, err
}

type deadlineBody struct {
	io.ReadCloser
	rateDeadline
	control *http.ResponseController
}

func (r *deadlineBody) Read(b []byte) (int, error) {
	n, err := r.transfer(r.control.SetReadDeadline, 0, func() (int, error) { return r.ReadCloser.Read(b) })
	if errors.Is(err, io.EOF) {
		// After the body, net/http would treat an expired deadline as a client disconnect.
		_ = r.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// deadlineWriter enforces the minimum rate on a response, and records its status and its caller.
type deadlineWriter struct {
	http.ResponseWriter
	rateDeadline
	status int
	call   call
}

func (w *deadlineWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *deadlineWriter) Write(b []byte) (int, error) {
	return w.transfer(http.NewResponseController(w.ResponseWriter).SetWriteDeadline, len(b), func() (int, error) { return w.ResponseWriter.Write(b) })
}

func (w *deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
