package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
)

const (
	entriesOnAPage = 25
	// These say how much of users' text a page shows.
	maxRecordBytes  = 2 << 10
	maxMessageBytes = 1500
	maxNameBytes    = 120
)

// entry is an error entry as a page shows it.
type entry struct {
	ID                             int64
	Badge                          badge
	Time, Message, Record, Request string
	Token                          string
	IsPassed                       bool
	// Link leads to what became of the entry's event. It is empty if the record has no key.
	Link string
}

func entryOf(e engine.ErrorEntry) entry {
	text := shorten(e.Record+string(e.RecordBase64), maxRecordBytes)
	if e.Header != "" {
		text = shorten(e.Header, maxRecordBytes) + "\n" + text
	}
	return entry{
		ID: e.ID, Badge: badgeOf(e.Code), Time: formatTime(e.Time), Message: sentence(shorten(e.Message, maxMessageBytes)),
		Record: text, Request: shorten(e.Source, maxNameBytes), Token: shorten(e.Token, maxNameBytes), IsPassed: e.Passed,
	}
}

type errorsPage struct {
	Codes          []choice
	From, Contains string
	Entries        []entry
	// First and Next are the addresses of those pages, if this is not one of them.
	First, Next         string
	IsFiltered, OnKafka bool
	Failure             *failure
}

func (c *Console) errorOutput(w http.ResponseWriter, r *http.Request) {
	page := errorsPage{OnKafka: c.options.OnKafka}
	err := c.listEntries(r.Context(), r.URL.Query(), &page)
	page.Failure = c.failed("The error output cannot be shown", err)
	framed(c, errorsPath, page).render(w, statusOf(page.Failure), "errors.html")
}

func (c *Console) listEntries(ctx context.Context, query url.Values, page *errorsPage) (err error) {
	code := query.Get("code")
	page.From, page.Contains = dateOrNone(query.Get("from")), strings.TrimSpace(query.Get("contains"))
	page.IsFiltered = code+page.From+page.Contains != ""
	page.Codes, err = verdictMenu(c.listedCodes(), code)
	if err != nil {
		return err
	}
	q := engine.ErrorQuery{Code: engine.Code(code), Contains: page.Contains, Limit: entriesOnAPage + 1}
	q.Since, err = parseDay(query, "from", time.Time{})
	if err != nil {
		return err
	}
	q.After, err = parseNumber(query, "cursor")
	if err != nil {
		return err
	}
	release, err := c.options.ErrorSlot(ctx)
	if err != nil {
		return err
	}
	defer release()
	// The extra entry shows whether there is a next page. Large records can also end a page early.
	entries, more, err := c.meter.Errors(ctx, q)
	if err != nil {
		return err
	}
	for _, e := range entries[:min(len(entries), entriesOnAPage)] {
		shown := entryOf(e)
		if !slices.Contains([]engine.Code{engine.RecordTooLarge, engine.MalformedRecord, engine.MissingField}, e.Code) {
			shown.Link = link(eventPath, "entry", strconv.FormatInt(e.ID, 10))
		}
		page.Entries = append(page.Entries, shown)
	}
	filters := []string{"code", code, "from", page.From, "contains", page.Contains}
	if q.After > 0 {
		page.First = link(errorsPath, filters...)
	}
	if more {
		page.Next = link(errorsPath, append(filters, "cursor", strconv.FormatInt(page.Entries[len(page.Entries)-1].ID, 10))...)
	}
	return nil
}

// listedCodes returns the codes of the entries that the meter itself keeps.
func (c *Console) listedCodes() []engine.Code {
	return slices.DeleteFunc(engine.ErrorCodes(), func(code engine.Code) bool {
		return c.options.OnKafka && code != engine.Conflict && !decide.IsUndelivered(code)
	})
}

// parseNumber reads a parameter that only the console's own links have. It is 0 if it is absent.
func parseNumber(query url.Values, name string) (int64, error) {
	if !query.Has(name) {
		return 0, nil
	}
	n, err := strconv.ParseInt(query.Get(name), 10, 64)
	if err != nil || n < 0 {
		return 0, errBrokenLink
	}
	return n, nil
}

const errBrokenLink = inputError("This address is damaged. Use the form to start again.")
