package localstate

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/store"
)

// maxPageBytes ends a page of error entries early.
const maxPageBytes = 4 << 20

// ErrorEntry is an entry of a streaming meter's error output. Its Source is the
// request's idempotency key, if it had one.
type ErrorEntry struct {
	// ID grows with each entry.
	ID   int64     `json:"id"`
	Time time.Time `json:"time"`
	decide.Rejection
	// Token is the name of the token that sent the record, if the meter had named tokens.
	Token string `json:"token,omitzero"`
	// Header is the header line, if Record is a CSV row.
	Header string `json:"header,omitzero"`
	// Metadata holds the headers that the rule read beside the record, as in [record.Record].
	Metadata jsontext.Value `json:"metadata,omitzero"`
	// Delivery is the idempotency key of a delivery whose outcome is unknown.
	Delivery string `json:"delivery,omitzero"`
}

// ErrorQuery selects error entries. Its zero fields select all.
type ErrorQuery struct {
	// After is the ID after which to start.
	After int64
	// Since is inclusive, and Until exclusive.
	Since, Until time.Time
	Code         decide.Code
	// Contains is text that the record or its metadata must hold, as it was sent.
	Contains string
	// Limit is the most entries to return, and must be above zero.
	Limit int
	// ID selects one entry.
	ID int64
}

// selector is a query for one log.
type selector struct {
	query    ErrorQuery
	contains []byte
	now      time.Time
}

// selector leaves out the entries that have expired, and whose space has not been reclaimed yet.
func (d *Durable) selector(q ErrorQuery, log store.Log) selector {
	now := d.options.Now()
	oldest := now.Add(-d.options.ErrorRetention + time.Microsecond)
	if (log == duplicateLog || log == invalidLog) && q.Since.Before(oldest) {
		q.Since = oldest
	}
	return selector{q, []byte(q.Contains), now}
}

func (s *selector) selects(e *storedEntry) bool {
	q := &s.query
	return !e.isResolved && e.id > q.After && (q.ID == 0 || e.id == q.ID) && (q.Code == "" || e.verdict.Code == q.Code) &&
		(e.verdict.Code != decide.Conflict || e.keyExpires.After(s.now)) &&
		!e.at.Before(q.Since) && (q.Until.IsZero() || e.at.Before(q.Until)) &&
		(bytes.Contains(e.record.Bytes, s.contains) || bytes.Contains(e.text(), s.contains) || strings.Contains(e.record.Metadata, q.Contains))
}

// logsOf returns the logs that may hold what the query selects.
func logsOf(q ErrorQuery) []store.Log {
	if q.Code != "" {
		return []store.Log{errorLogOf(q.Code)}
	}
	return errorLogs[:]
}

// Errors returns a page of the unresolved entries, oldest first, and whether more may follow.
func (d *Durable) Errors(ctx context.Context, q ErrorQuery) (entries []ErrorEntry, more bool, err error) {
	scan, err := newErrorScan(d.commits)
	if err != nil {
		return nil, false, err
	}
	for _, log := range logsOf(q) {
		page, s := errorPage{limit: q.Limit}, d.selector(q, log)
		err := scan.run(ctx, log, q, d.commits.View, func(_ *store.Tx, values values) {
			for _, stored := range values {
				page.addSelected(stored, &s)
				if page.isFull() {
					break
				}
			}
		})
		if err != nil {
			return nil, false, err
		}
		entries = append(entries, page.entries...)
	}
	entries, more = PageOf(entries, q.Limit)
	return entries, more, nil
}

// PageOf merges the first pages of several logs into one, and reports whether more may follow. It skips no
// entry: a log's page ends early only if it is full, and the merged page then ends no later.
func PageOf(entries []ErrorEntry, limit int) (first []ErrorEntry, more bool) {
	slices.SortFunc(entries, func(a, b ErrorEntry) int { return cmp.Compare(a.ID, b.ID) })
	page := errorPage{limit: limit}
	for i := 0; i < len(entries) && !page.isFull(); i++ {
		page.add(entries[i])
	}
	return page.entries, page.isFull()
}

type errorPage struct {
	entries      []ErrorEntry
	limit, bytes int
}

func (p *errorPage) isFull() bool { return len(p.entries) >= p.limit || p.bytes >= maxPageBytes }

func (p *errorPage) add(entry ErrorEntry) {
	p.entries = append(p.entries, entry)
	p.bytes += len(entry.Record) + len(entry.RecordBase64) + len(entry.Header) + len(entry.Metadata)
}

func (p *errorPage) addSelected(stored []storedEntry, s *selector) {
	for i := 0; i < len(stored) && !p.isFull(); i++ {
		e := &stored[i]
		if !s.selects(e) {
			continue
		}
		entry := ErrorEntry{ID: e.id, Time: e.at, Rejection: e.verdict.Rejection(e.record.Record, e.record.index), Delivery: e.origin.delivery.Key}
		entry.Source, entry.Token = e.origin.source, e.origin.token
		entry.SetRecord(bytes.Clone(e.text()))
		if e.record.Metadata != "" {
			entry.Metadata = jsontext.Value(e.record.Metadata)
		}
		if e.origin.header != nil && !decide.IsUndelivered(e.verdict.Code) {
			_, line, _ := bytes.Cut(e.origin.header.Encode(), []byte("\n"))
			entry.Header = string(bytes.TrimSuffix(line, []byte("\n")))
		}
		p.add(entry)
	}
}
