package server

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/window"
)

const (
	defaultPage = 100
	largestPage = 1000
)

func (s *Server) stats(w http.ResponseWriter, _ *http.Request) error {
	stats, err := s.meter.Stats()
	if err == nil {
		writeJSON(w, http.StatusOK, jsonType, stats)
	}
	return err
}

func (s *Server) snapshot(w http.ResponseWriter, r *http.Request) error {
	if err := s.copying.acquire(r.Context()); err != nil {
		return err
	}
	defer s.copying.release()
	started := false
	err := s.meter.Snapshot(func(size int64) io.Writer {
		// With the length stated, a client cannot take a cut-off copy for a whole one.
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		w.Header().Set("Content-Type", "application/octet-stream")
		started = true
		return w
	})
	if err != nil && started {
		s.options.Log.Warn("a snapshot was cut off", "error", err)
		return nil
	}
	return err
}

type errorPage struct {
	Errors []engine.ErrorEntry `json:"errors"`
	Next   string              `json:"next,omitzero"`
}

func (s *Server) errors(w http.ResponseWriter, r *http.Request) error {
	query, err := parseErrorQuery(r.URL.Query())
	if err != nil {
		return refuse(http.StatusBadRequest, err.Error())
	}
	if err := s.searching.acquire(r.Context()); err != nil {
		return err
	}
	defer s.searching.release()
	entries, more, err := s.meter.Errors(r.Context(), query)
	if err != nil {
		return err
	}
	page := errorPage{Errors: entries}
	if more {
		page.Next = strconv.FormatInt(entries[len(entries)-1].ID, 10)
	}
	writeJSON(w, http.StatusOK, jsonType, page)
	return nil
}

func parseErrorQuery(values url.Values) (engine.ErrorQuery, error) {
	query := engine.ErrorQuery{Limit: defaultPage}
	for name, given := range values {
		if err := setFilter(&query, name, given[0]); err != nil {
			return query, fmt.Errorf("%.32q: %w", name, err)
		}
	}
	return query, nil
}

func setFilter(q *engine.ErrorQuery, name, value string) (err error) {
	switch name {
	case "since":
		q.Since, err = parseTime(value)
	case "until":
		q.Until, err = parseTime(value)
	case "contains":
		q.Contains = value
	case "code":
		if q.Code = engine.Code(value); !slices.Contains(engine.ErrorCodes(), q.Code) {
			return fmt.Errorf("write one of %v", engine.ErrorCodes())
		}
	case "limit":
		if q.Limit, err = strconv.Atoi(value); err != nil || q.Limit < 1 || q.Limit > largestPage {
			return fmt.Errorf("write a number from 1 to %d", largestPage)
		}
	case "cursor":
		if q.After, err = strconv.ParseInt(value, 10, 64); err != nil {
			return errors.New("write the member next of the page before")
		}
	}
	return err
}

func parseTime(text string) (time.Time, error) {
	format, err := window.NewFormat(window.ISO8601, time.UTC, "")
	if err != nil {
		return time.Time{}, err
	}
	return format.Parse([]byte(text))
}
