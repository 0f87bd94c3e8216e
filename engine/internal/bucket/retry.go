package bucket

import (
	"context"
	"fmt"
	"time"

	"metering.dev/dedup/engine/internal/backoff"
)

// pauses come before each retry. The stores' libraries also retry a request that gets no
// answer, but not one whose answer breaks off.
var pauses = [...]time.Duration{0, 250 * time.Millisecond, time.Second, 2 * time.Second, 4 * time.Second}

// retries counts the attempts that have failed in a row.
type retries struct{ made int }

// wait pauses before the next attempt. It returns an error if there is to be none.
func (r *retries) wait(ctx context.Context, cause error) error {
	if r.made == len(pauses) {
		return fmt.Errorf("gave up after %d retries: %w", r.made, cause)
	}
	backoff.Sleep(ctx, pauses[r.made])
	r.made++
	return context.Cause(ctx)
}
