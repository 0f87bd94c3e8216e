package kafka

import (
	"errors"
	"fmt"
	"log/slog"

	"metering.dev/dedup/engine"
)

// checkFormerState fails if the meter has served HTTP from dir, and still owes deliveries.
func checkFormerState(dir string, rule engine.Rule, log *slog.Logger) error {
	former, err := engine.Open(dir, rule, engine.Options{HadState: true})
	switch {
	case errors.Is(err, engine.ErrStateLost):
		return nil
	case errors.Is(err, engine.ErrNoOutput):
		return fmt.Errorf("%w: records that were accepted over HTTP would never be billed; undo the switch to kafka until they are delivered", engine.ErrNoOutput)
	case err != nil:
		return fmt.Errorf("the state of a meter that served HTTP is in the way: %w", err)
	default:
		log.Warn("the keys that were accepted over HTTP are not used, so their duplicates will pass: once they are not needed, remove state.db, or delete this pod and its claim", "folder", dir)
		return former.Close()
	}
}
