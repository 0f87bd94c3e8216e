// Package peer carries the calls between the replicas of a Kafka meter.
//
// A call is a POST of a JSON object to [Path] plus an operation's name, on the port of the HTTP API. It
// carries the bearer token of the request that caused it, so a replica has no permissions of its own.
//
// Replicas of two releases call each other during an upgrade. An operation may gain members that are
// omitted when they are zero. Any other change needs a new name, or a new version in [Path].
package peer

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// Path is followed by an operation's name.
	Path = "/internal/v1/"
	// MaxCallBytes fits the largest record in base64, with its CSV header.
	MaxCallBytes = 16 << 20
	// maxResultBytes fits a full page of error entries and the largest record, with most of their bytes escaped.
	maxResultBytes = 80 << 20
)

// Access says whose tokens open an operation. An admin's always does.
type Access int

// The kinds of access. An operation that changes the state must have the first.
const (
	Admins Access = iota
	Readers
	SendersAndReaders
)

// Operation is something that a replica does for the others.
type Operation struct {
	Name   string
	OpenTo Access
	// ResultBytes is about the size of a large result, if that does not depend on the size of the call.
	ResultBytes int64
	// Serve takes a call's body, and returns the response's. It must not call another replica.
	Serve func(ctx context.Context, call []byte) (result []byte, err error)
}

// Error is a failure that has an HTTP status, and is not a fault of this replica's state.
type Error struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (e *Error) Error() string { return e.Detail }

// Serving returns the [Operation.Serve] that decodes a call, runs it, and encodes its result.
func Serving[Call, Result any](run func(context.Context, Call) (Result, error)) func(context.Context, []byte) ([]byte, error) {
	return func(ctx context.Context, body []byte) ([]byte, error) {
		var call Call
		// Ignoring a later release's filter or option would do more than was asked for.
		if err := json.Unmarshal(body, &call, json.RejectUnknownMembers(true)); err != nil {
			return nil, &Error{http.StatusBadRequest, "the call cannot be read, perhaps because it comes from a later release: " + err.Error()}
		}
		result, err := run(ctx, call)
		if err != nil {
			return nil, err
		}
		// A message may quote a receiver's response, which need not be UTF-8.
		return json.Marshal(result, jsontext.AllowInvalidUTF8(true))
	}
}

type authorizationKey struct{}

// OnBehalfOf returns a context in which calls carry the request's token.
func OnBehalfOf(r *http.Request) context.Context {
	return context.WithValue(r.Context(), authorizationKey{}, r.Header.Get("Authorization"))
}
