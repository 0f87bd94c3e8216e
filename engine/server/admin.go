package server

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"golang.org/x/sync/semaphore"

	"metering.dev/dedup/engine"
)

// acquireExclusive waits for one of a semaphore's slots, for maxQueueTime at most.
func acquireExclusive(ctx context.Context, slot *semaphore.Weighted) error {
	ctx, cancel := context.WithTimeout(ctx, maxQueueTime)
	defer cancel()
	if err := slot.Acquire(ctx, 1); err != nil {
		return errBusy
	}
	return nil
}

func stats(read func(context.Context) (engine.Stats, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		stats, err := read(r.Context())
		if err == nil {
			writeJSON(w, http.StatusOK, jsonType, stats)
		}
		return err
	}
}

func (s *Server) snapshot(of localMeter) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := acquireExclusive(r.Context(), s.snapshots); err != nil {
			return err
		}
		defer s.snapshots.Release(1)
		started := false
		err := of.Snapshot(func(size int64) io.Writer {
			// With a Content-Length, a client cannot mistake a truncated snapshot for a complete one.
			w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
			w.Header().Set("Content-Type", "application/octet-stream")
			started = true
			return w
		})
		if err != nil && started {
			callOf(w).isCutOff = true
			s.options.Log.Warn("a snapshot was cut off", "error", err)
			return nil
		}
		return err
	}
}
