package server

import (
	"context"
	"time"
)

// semaphore is full when all its places are taken.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-time.After(longestWait):
		return errBusy
	case <-ctx.Done():
		return errBusy
	}
}

func (s semaphore) release() { <-s }
