package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

// drainTimeout leaves time for a last delivery within the 30 seconds that Kubernetes gives a pod to stop.
const drainTimeout = 25 * time.Second

// Serve answers requests until [Options.ShutdownDelay] after ctx has ended, and then finishes those in progress.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	// If one listener fails, the other stops too.
	ports, stopping := errgroup.WithContext(context.WithoutCancel(ctx))
	stopping, stop := context.WithCancel(stopping)
	defer stop()
	ports.Go(func() error { return s.serveOn(stopping, listener, s) })
	if api := s.options.APIListener; api != nil {
		ports.Go(func() error { return s.serveOn(stopping, api, s.apiOnly()) })
	}
	select {
	case <-stopping.Done():
	case <-ctx.Done():
		s.isDraining.Store(true)
		s.options.Log.Info("draining")
		time.Sleep(s.options.ShutdownDelay)
		stop()
	}
	return ports.Wait()
}

// serveOn answers requests until ctx ends, and then finishes those in progress.
func (s *Server) serveOn(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler,
		// Bodies and responses have their own deadlines. This one is for headers, and for bodies that no
		// handler reads.
		ReadTimeout:    maxClientLag,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 32 << 10,
		ErrorLog:       slog.NewLogLogger(s.options.Log.Handler(), slog.LevelWarn),
	}
	if s.certificate != nil {
		// HTTP/2 is not offered: it would buffer bodies outside the budget.
		listener = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificateFor})
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(drain); err != nil {
		return errors.Join(fmt.Errorf("requests were still in progress after %v: %w", drainTimeout, err), server.Close())
	}
	return nil
}
