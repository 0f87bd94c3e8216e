package client

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// Explanation is what a meter knows about one event.
type Explanation struct {
	// Outcome is WAITING, UNKNOWN, REFUSED, UNCONFIRMED, SETTLED, ACCEPTED, EXPIRED, CONFLICT, INVALID or NOT_SEEN.
	// Summary says what that means for this event, in plain sentences.
	Outcome string `json:"outcome"`
	Summary string `json:"summary"`
	// Seen is set if the event's key is remembered, so that a copy would be a duplicate.
	Seen bool `json:"seen"`
	// FirstSeen and Expires are the key's times, as far as the meter knows them.
	FirstSeen time.Time `json:"firstSeen"`
	Expires   time.Time `json:"expires"`
	// Entries are the error entries that have the key, oldest first. Their Raw is not set.
	Entries []Entry `json:"entries"`
	// Notes say what the explanation may lack, such as entries that have been evicted. Show them with the Summary.
	Notes []string `json:"notes"`
	// Raw is the whole response.
	Raw json.RawMessage `json:"-"`
}

// Explain says what has become of an event, and changes nothing. The batch holds one record, which
// needs only the fields of its key. Under event time those include the timestamp. It needs a read or admin token.
func (c Client) Explain(ctx context.Context, b Batch) (Explanation, error) {
	return call(ctx, c, request{method: http.MethodPost, route: "explain", body: b.Body, header: b.header()}, func(x *Explanation, got reply) bool {
		x.Raw = got.body
		return x.Outcome != "" && x.Entries != nil
	})
}
