package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// problem is the answer to a request of which nothing was remembered (RFC 9457).
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func refuse(status int, detail string) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Detail: detail}
}

func (p *problem) Error() string { return p.Detail }

// handle answers a handler's error. One that is not the request's fault is the state's.
func (s *Server) handle(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := h(w, r)
		if err == nil {
			return
		}
		p, ok := errors.AsType[*problem](err)
		if !ok {
			if !errors.Is(err, context.Canceled) {
				s.log.Error("a request failed", "route", r.Pattern, "error", err)
			}
			p = refuse(http.StatusServiceUnavailable, err.Error())
			w.Header().Set("Retry-After", "5")
		}
		writeJSON(w, p.Status, "application/problem+json", p)
	}
}

func writeJSON[T any](w http.ResponseWriter, status int, contentType string, body T) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	// This fails only if the client has gone.
	_ = json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), body)
}
