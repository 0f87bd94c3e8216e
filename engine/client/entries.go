package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// maxPageSize is the most entries that a meter returns at once.
const maxPageSize = "1000"

// Filter selects the entries of the error output that match all of its fields that are set.
type Filter struct {
	// Code is an error code, such as DELIVERY_REFUSED.
	Code string
	// Since is inclusive, and Until exclusive.
	Since, Until time.Time
	// Contains is text that the record must hold, exactly as it was sent.
	Contains string
	ID       int64
}

func (f Filter) query() url.Values {
	query := url.Values{}
	if f.Code != "" {
		query.Set("code", f.Code)
	}
	if !f.Since.IsZero() {
		query.Set("since", f.Since.UTC().Format(time.RFC3339Nano))
	}
	if !f.Until.IsZero() {
		query.Set("until", f.Until.UTC().Format(time.RFC3339Nano))
	}
	if f.Contains != "" {
		query.Set("contains", f.Contains)
	}
	if f.ID != 0 {
		query.Set("id", strconv.FormatInt(f.ID, 10))
	}
	return query
}

// Entry is a record in the error output, and why it is there.
type Entry struct {
	ID      int64     `json:"id"`
	Time    time.Time `json:"time"`
	Code    string    `json:"code"`
	Message string    `json:"message"`
	// Record is the record's text. One that is not UTF-8 is in RecordBase64 instead.
	Record       string `json:"record"`
	RecordBase64 []byte `json:"recordBase64"`
	// Header is the CSV header line, for a duplicate or invalid row.
	Header string `json:"header"`
	// Metadata holds the headers that input.fallbacks read, as in {"headers":{"event-id":"a1"}}.
	Metadata json.RawMessage `json:"metadata,omitempty"`
	// FirstSeen is when a duplicate's key was accepted.
	FirstSeen time.Time `json:"firstSeen"`
	// Delivery is the idempotency key under which a DELIVERY_UNKNOWN record was sent.
	Delivery string `json:"delivery"`
	// Token is the name of the token that sent the record, if the meter has named tokens.
	Token string `json:"token,omitempty"`
	// Raw is the whole entry as the meter sent it, which also says where the record came from.
	Raw json.RawMessage `json:"-"`
}

type errorPage struct {
	Raw     []json.RawMessage `json:"errors"`
	Next    string            `json:"next"`
	entries []Entry
}

// Errors returns the matching entries of the error output, oldest first. It fetches pages
// as the loop needs them, and ends after the first error. It needs a read or admin token.
func (c Client) Errors(ctx context.Context, f Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		query := f.query()
		query.Set("limit", maxPageSize)
		for {
			page, err := call(ctx, c, request{method: http.MethodGet, route: "errors", query: query}, (*errorPage).decodeEntries)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, entry := range page.entries {
				if !yield(entry, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.Set("cursor", page.Next)
		}
	}
}

func (p *errorPage) decodeEntries(reply) (ok bool) {
	for _, raw := range p.Raw {
		entry := Entry{Raw: raw}
		if json.Unmarshal(raw, &entry) != nil || entry.ID == 0 || entry.Code == "" {
			return false
		}
		p.entries = append(p.entries, entry)
	}
	return p.Raw != nil
}
