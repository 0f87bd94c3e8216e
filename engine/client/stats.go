package client

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// Stats are a meter's totals. Records is the sum of Accepted, Duplicates and Invalid.
type Stats struct {
	Records    int64       `json:"records"`
	Accepted   int64       `json:"accepted"`
	Duplicates int64       `json:"duplicates"`
	Invalid    int64       `json:"invalid"`
	Keys       int64       `json:"keys"`
	Outbox     OutboxStats `json:"outbox"`
	// Conflicts counts those of the Duplicates that differ from the first arrival. It is nil unless the rule has conflictFields.
	Conflicts       *int64 `json:"conflicts,omitempty"`
	DuplicateDelays Delays `json:"duplicateDelays,omitzero"`
	// PreviousKeysExpire is set if the meter looks up a previous rule's keys too. They have all expired by then.
	PreviousKeysExpire time.Time `json:"previousKeysExpire,omitzero"`
	// Restore is zero unless the meter's state comes from a snapshot. SnapshotTime is zero if that did not record its time.
	Restore struct {
		Time         time.Time `json:"time"`
		SnapshotTime time.Time `json:"snapshotTime,omitzero"`
	} `json:"restore,omitzero"`
	// Raw is the whole response, which also has the sizes of the state and its volume.
	Raw json.RawMessage `json:"-"`
}

// Delays is a histogram of how long after the first arrival duplicates have come.
type Delays struct {
	// Counts has the delays of up to 1s, 10s, 1m, 10m, 1h, 6h, 1d, 3d, 7d, 14d, 30d, 60d and 90d, and then the longer
	// ones. Each is counted once. It is empty until there has been a duplicate.
	Counts []int64 `json:"counts"`
	// Seconds is the sum of the delays, and LongestSeconds the largest.
	Seconds        float64 `json:"seconds"`
	LongestSeconds float64 `json:"longestSeconds"`
}

// OutboxStats say what has become of the accepted records. [Stats.Accepted] plus
// PassedDuplicates is the sum of the first seven fields.
type OutboxStats struct {
	// Records are waiting for delivery.
	Records   int64 `json:"records"`
	Delivered int64 `json:"delivered"`
	// AlreadyDelivered are those that the receiver said it had.
	AlreadyDelivered int64 `json:"alreadyDelivered"`
	// Refused and Unknown are in the error output, as DELIVERY_REFUSED and DELIVERY_UNKNOWN.
	Refused   int64 `json:"refused"`
	Unknown   int64 `json:"unknown"`
	Dismissed int64 `json:"dismissed"`
	// WithoutOutput were accepted while the meter had no output.
	WithoutOutput int64 `json:"withoutOutput"`

	// PassedDuplicates went to the output under onDuplicate: Pass.
	PassedDuplicates int64 `json:"passedDuplicates"`
	// Oldest is when the first waiting record was accepted.
	Oldest time.Time `json:"oldest"`
	// Held are the waiting records that came with a restored snapshot. Nothing is delivered
	// until an admin chooses to send or drop them.
	Held int64 `json:"held"`
	// Paused means that the receiver refuses every record, so that the meter sends only probes.
	Paused bool `json:"paused"`
	// Failing is the oldest delivery whose last attempt failed. Its Key is empty if there is none.
	Failing struct {
		Key     string `json:"key"`
		Records int64  `json:"records"`
	} `json:"failing"`
}

// Stats returns the meter's totals.
func (c Client) Stats(ctx context.Context) (Stats, error) {
	return call(ctx, c, request{method: http.MethodGet, route: "stats"}, func(s *Stats, got reply) bool {
		s.Raw = got.body
		var members map[string]json.RawMessage
		return json.Unmarshal(got.body, &members) == nil && members["accepted"] != nil && members["outbox"] != nil
	})
}
