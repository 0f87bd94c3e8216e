package kafka

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"metering.dev/dedup/engine"
)

// checkFormerState fails if the meter has served HTTP from dir, and still owes deliveries.
// It only reads, so that undoing the switch to Kafka finds the state as it was.
func checkFormerState(dir string, log *slog.Logger) error {
	undelivered, err := engine.Undelivered(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("the state of a meter that served HTTP is in the way: %w", err)
	case undelivered > 0:
		return fmt.Errorf("%w: records that were accepted over HTTP would never be billed; undo the switch to kafka until they are delivered", engine.ErrNoOutput)
	default:
		log.Warn("the keys that were accepted over HTTP are not used, so their duplicates will pass: once they are not needed, remove state.db, or delete this pod and its claim", "folder", dir)
	}
	return nil
}
