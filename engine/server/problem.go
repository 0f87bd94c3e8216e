package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/delivery"
	"metering.dev/dedup/engine/internal/ledger"
	"metering.dev/dedup/engine/internal/localstate"
	"metering.dev/dedup/engine/internal/peer"
)

// problem is an RFC 9457 error response. On an HTTP meter, it means that none of the request's records were remembered.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func refuse(status int, detail string) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Detail: detail}
}

func (p *problem) Error() string { return p.Detail }

// notServed returns the handler of a route that this kind of meter does not have.
func notServed(reason string) handler {
	return func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Allow", "")
		return refuse(http.StatusMethodNotAllowed, reason)
	}
}

// handle wraps a handler: it enforces the minimum transfer rate, turns an error into a response, and
// records the duration and any audit line.
func (s *Server) handle(route string, h handler) http.HandlerFunc {
	return func(plain http.ResponseWriter, r *http.Request) {
		start, w := time.Now(), &deadlineWriter{ResponseWriter: plain, status: http.StatusOK}
		defer func() { s.audit.write(r, &w.call, w.status) }() // A handler may abort its response with a panic.
		if err := h(w, r); err != nil {
			p := s.problemOf(route, err)
			discardBody(r)
			if p.Status == http.StatusServiceUnavailable || p.Status == http.StatusTooManyRequests {
				w.Header().Set("Retry-After", "2")
			}
			writeJSON(w, p.Status, "application/problem+json", p)
		}
		w.call.hasReturned = true
		s.metrics.observe(route, w.status, time.Since(start))
	}
}

// maxDiscardBytes is the size of the largest ordinary body.
const maxDiscardBytes = 4 << 20

// discardBody reads a body of ordinary size to its end, within the current deadline. A client that
// sends its whole body before it reads would otherwise see a broken pipe instead of the error
// response.
func discardBody(r *http.Request) {
	if r.ContentLength > 0 && r.ContentLength <= maxDiscardBytes && r.Header.Get("Expect") == "" {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

// problemOf maps an error to a response. One that is not the request's fault is treated as a failure of
// the state.
func (s *Server) problemOf(route string, err error) *problem {
	if e, ok := errors.AsType[*peer.Error](err); ok {
		return refuse(e.Status, e.Detail)
	}
	switch p, ok := errors.AsType[*problem](err); {
	case ok:
		return p
	case errors.Is(err, engine.ErrKeyReused):
		return refuse(http.StatusUnprocessableEntity, err.Error())
	case errors.Is(err, engine.ErrOutboxFull):
		return refuse(http.StatusTooManyRequests, err.Error())
	case errors.Is(err, engine.ErrOverLimit):
		return refuse(http.StatusRequestEntityTooLarge, err.Error())
	case errors.Is(err, localstate.ErrNoFilter), errors.Is(err, localstate.ErrOutboxAndFilter), errors.Is(err, localstate.ErrReplayOfDuplicate),
		errors.Is(err, engine.ErrNoKey), errors.Is(err, ledger.ErrBadQuery):
		return refuse(http.StatusBadRequest, err.Error())
	case errors.Is(err, localstate.ErrReplayNeedsOutput), errors.Is(err, delivery.ErrNotPaused), errors.Is(err, engine.ErrNoLedger):
		return refuse(http.StatusConflict, err.Error())
	case errors.Is(err, delivery.ErrNoSuchDelivery):
		return refuse(http.StatusNotFound, err.Error())
	// A Kafka meter logs why it is unavailable itself, at a bounded rate.
	case !errors.Is(err, context.Canceled) && !errors.Is(err, engine.ErrUnavailable):
		s.options.Log.Error("a request failed", "route", route, "error", err)
	}
	return refuse(http.StatusServiceUnavailable, err.Error())
}

func writeJSON[T any](w http.ResponseWriter, status int, contentType string, body T) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	encoder, ok := encoders.Get().(*jsontext.Encoder)
	if !ok {
		encoder = new(jsontext.Encoder)
	}
	encoder.Reset(w, allowInvalidUTF8)
	_ = json.MarshalEncode(encoder, body) // It fails only if the client has gone.
	if encoder.OutputOffset() <= maxPooledResponse {
		encoder.Reset(io.Discard)
		encoders.Put(encoder)
	}
}

// maxPooledResponse keeps large buffers out of encoders.
const maxPooledResponse = 4 << 10

var (
	encoders         sync.Pool
	allowInvalidUTF8 = jsontext.AllowInvalidUTF8(true)
)
