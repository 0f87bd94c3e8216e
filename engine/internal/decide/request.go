package decide

import (
	"errors"
	"fmt"
	"slices"

	"metering.dev/dedup/engine/internal/warning"
	"metering.dev/dedup/engine/record"
)

// Action is what a [Request] asks to be done with its records.
type Action string

// The actions. Their values are hashed into idempotency records, so they must never change.
const (
	Deduplicate Action = "records"
	Lookup      Action = "lookup"
	Remember    Action = "remember"
	Forget      Action = "forget"
)

// CheckAction returns an error unless the action is one of the four.
func CheckAction(action Action) error {
	if !slices.Contains([]Action{Deduplicate, Lookup, Remember, Forget}, action) {
		return fmt.Errorf("there is no action %q", action)
	}
	return nil
}

// Request is records to be decided in order, and committed together.
type Request struct {
	Action  Action
	Records []record.Record
	// IdempotencyKey, if set, makes a repeat of the request within 24 hours get the
	// first answer again, and change nothing.
	IdempotencyKey string
	// TokenName, if set, names the sender in the error entries of the records.
	TokenName string
	// DropBytes lets the meter set the records' Bytes to nil once it has copied them,
	// so that it does not hold a large request in memory twice during the commit.
	DropBytes bool
}

// Answer holds a verdict for each of a request's records.
type Answer struct {
	Verdicts []Verdict
	// Replayed is set if the answer is that of an earlier request with the same idempotency key.
	Replayed bool
	// Warnings are about the records' keys.
	Warnings []warning.Warning
}

// ErrOverLimit is returned by [CheckLimits].
var ErrOverLimit = errors.New("every record is over a limit")

// CheckLimits fails a request in which every record is too large or too deeply nested.
// One error tells its sender more than a list of rejected records would.
func CheckLimits(verdicts []Verdict) error {
	if len(verdicts) == 0 || slices.ContainsFunc(verdicts, func(v Verdict) bool { return !v.overLimit }) {
		return nil
	}
	return fmt.Errorf("%w: a record may be 8 MiB, and nested 256 deep; the first is %s", ErrOverLimit, verdicts[0].Code)
}
