// Package server is the HTTP way in to a streaming meter.
package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"metering.dev/dedup/engine"
)

// drainTimeout is within the 30 seconds that Kubernetes gives a pod to stop.
const drainTimeout = 25 * time.Second

// Options adjust a server.
type Options struct {
	// Token is the bearer token that requests must carry. Without one, all are served.
	Token string
	// Log receives failures, and never a record's contents. The default discards them.
	Log *slog.Logger
}

// Server answers HTTP requests with one meter's verdicts.
type Server struct {
	meter *engine.Meter
	token string
	log   *slog.Logger
	mux   *http.ServeMux
}

// New returns a Server. The caller closes the meter.
func New(meter *engine.Meter, options Options) *Server {
	s := &Server{meter: meter, token: options.Token, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), mux: http.NewServeMux()}
	s.route(http.MethodPost, "/v1/records", s.authorized(s.judge))
	s.route(http.MethodGet, "/healthz", s.health)
	s.route(http.MethodGet, "/readyz", s.health)
	s.mux.Handle("/", s.handle(func(http.ResponseWriter, *http.Request) error {
		return refuse(http.StatusNotFound, "there is no such route; records go to POST /v1/records")
	}))
	return s
}

// handler returns an error only if it has not begun its answer.
type handler func(http.ResponseWriter, *http.Request) error

func (s *Server) route(method, path string, h handler) {
	s.mux.Handle(method+" "+path, s.handle(h))
	s.mux.Handle(path, s.handle(func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Allow", method)
		return refuse(http.StatusMethodNotAllowed, path+" takes "+method)
	}))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Serve answers requests until ctx ends, and then those that are in progress.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       2 * time.Minute,
		WriteTimeout:      4 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.log.Info("draining")
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(drain); err != nil {
		return errors.Join(fmt.Errorf("requests were still in progress after %v: %w", drainTimeout, err), server.Close())
	}
	return nil
}

func (s *Server) authorized(next handler) handler {
	if s.token == "" {
		return next
	}
	// Comparing hashes hides the token's length as well.
	want := sha256.Sum256([]byte(s.token))
	return func(w http.ResponseWriter, r *http.Request) error {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(token)))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refuse(http.StatusUnauthorized, "send the meter's token in the header Authorization: Bearer TOKEN")
		}
		return next(w, r)
	}
}

// health fails only for what a restart may mend or an operator must see.
func (s *Server) health(w http.ResponseWriter, _ *http.Request) error {
	if err := s.meter.Err(); err != nil {
		return err
	}
	_, _ = io.WriteString(w, "ok\n")
	return nil
}
