package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/window"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

// withFilters is [withQuery] for a route that selects error entries.
func withFilters(next handler, others ...string) handler {
	return withQuery(next, append([]string{"since", "until", "code", "contains", "id"}, others...)...)
}

type errorPage struct {
	Errors []engine.ErrorEntry `json:"errors"`
	Next   string              `json:"next,omitzero"`
}

func (s *Server) errors(w http.ResponseWriter, r *http.Request) error {
	request, err := parseSelection(r.URL.Query())
	if err != nil {
		return err
	}
	if err := acquireExclusive(r.Context(), s.errorSearches); err != nil {
		return err
	}
	defer s.errorSearches.Release(1)
	entries, more, err := s.meter.Errors(r.Context(), request.Query)
	if err != nil {
		return err
	}
	callOf(w).counts = []slog.Attr{slog.Int("entries", len(entries))}
	page := errorPage{Errors: entries}
	if more {
		page.Next = strconv.FormatInt(entries[len(entries)-1].ID, 10)
	}
	writeJSON(w, http.StatusOK, jsonType, page)
	return nil
}

// resolve returns the handler of a route that replays or dismisses entries.
func (s *Server) resolve(action func(context.Context, engine.ResolveRequest) (engine.Resolution, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		// Ignoring a filter or a dryRun in the body would change more than was asked for.
		if body, err := io.ReadAll(io.LimitReader(r.Body, 1)); len(body) > 0 || err != nil {
			return refuse(http.StatusBadRequest, "this route takes no body: write its parameters in the query, as in ?code=DELIVERY_REFUSED")
		}
		values := r.URL.Query()
		for name := range values {
			// This is probably a script's unset variable, and would select every entry.
			if values.Get(name) == "" {
				return refuse(http.StatusBadRequest, fmt.Sprintf("%q is empty: give it a value, or leave it out", name))
			}
		}
		request, err := parseSelection(values)
		if err != nil {
			return err
		}
		if err := acquireExclusive(r.Context(), s.resolutions); err != nil {
			return err
		}
		defer s.resolutions.Release(1)
		resolution, err := action(r.Context(), request)
		// A failure may come after some entries have been resolved.
		if err == nil || resolution.Matched > 0 {
			callOf(w).countResolved(resolution)
		}
		if err == nil {
			writeJSON(w, http.StatusOK, jsonType, resolution)
		}
		return err
	}
}

// parseSelection reads the parameters of all three routes. [withFilters] has refused those that a route does not take.
func parseSelection(values url.Values) (engine.ResolveRequest, error) {
	request := engine.ResolveRequest{Query: engine.ErrorQuery{Limit: defaultPageSize}}
	for name := range values {
		if err := setParameter(&request, name, values.Get(name)); err != nil {
			return request, refuse(http.StatusBadRequest, fmt.Sprintf("%q: %v", name, err))
		}
	}
	return request, nil
}

func setParameter(r *engine.ResolveRequest, name, value string) (err error) {
	switch q := &r.Query; name {
	case "since":
		q.Since, err = parseTime(value)
	case "until":
		q.Until, err = parseTime(value)
		if err == nil && q.Until.IsZero() {
			return errors.New("write a later time") // The zero time would mean no limit.
		}
	case "contains":
		q.Contains = value
	case "code":
		q.Code = engine.Code(value)
		if !slices.Contains(engine.ErrorCodes(), q.Code) {
			return fmt.Errorf("write one of %v", engine.ErrorCodes())
		}
	case "id":
		q.ID, err = strconv.ParseInt(value, 10, 64)
		if err != nil || q.ID < 1 {
			return errors.New("write the id of one entry, which is a number; to find an event's own ID, use contains")
		}
	case "limit":
		q.Limit, err = strconv.Atoi(value)
		if err != nil || q.Limit < 1 || q.Limit > maxPageSize {
			return fmt.Errorf("write a number from 1 to %d", maxPageSize)
		}
	case "cursor":
		q.After, err = strconv.ParseInt(value, 10, 64)
		if err != nil {
			return errors.New("pass the value of next from the previous page")
		}
	case "delivery":
		r.Delivery = value
	case "paused":
		r.Paused, err = parseBool(value)
	case "newKeys":
		r.NewKeys, err = parseBool(value)
	case "dryRun":
		r.DryRun, err = parseBool(value)
	case "force":
		r.Force, err = parseBool(value)
	}
	return err
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("write true or false")
	}
	return value, nil
}

func parseTime(text string) (time.Time, error) {
	format, err := window.NewFormat(window.ISO8601, time.UTC, "")
	if err != nil {
		return time.Time{}, err
	}
	return format.Parse([]byte(text))
}
