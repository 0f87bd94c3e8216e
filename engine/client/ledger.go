package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Days are those from From to To, both inclusive, such as 2026-05-18. An empty one is no limit.
type Days struct{ From, To string }

// LedgerFormat is JSON or CSV.
type LedgerFormat string

// The formats in which a meter exports its ledger.
const (
	LedgerJSON LedgerFormat = "json"
	LedgerCSV  LedgerFormat = "csv"
)

// LedgerRow counts the records of one day, group and verdict.
type LedgerRow struct {
	Day string `json:"day"`
	// Group has the text of each groupBy field. It is empty in the Overflow row, which stands for all the groups beyond a day's limit.
	Group    map[string]string `json:"group"`
	Overflow bool              `json:"overflow"`
	// Verdict is ACCEPTED, or an error code.
	Verdict string `json:"verdict"`
	Records int64  `json:"records"`
	// Sums has the exact decimal total of each summed field. A float64 may not hold it.
	Sums map[string]string `json:"sums"`
	// NotNumbers counts the records in which a summed field is absent or not a number.
	NotNumbers map[string]int64 `json:"notNumbers"`
}

// LedgerGap is a time during which the ledger may lack records. From is zero if it has no start.
type LedgerGap struct {
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	Reason string    `json:"reason"`
}

// Ledger calls visit for each row as it arrives, in the order of day, group and verdict, and then returns
// the gaps. After an error, the rows so far are incomplete. It needs a read or admin token.
func (c Client) Ledger(ctx context.Context, days Days, visit func(LedgerRow) error) (gaps []LedgerGap, _ error) {
	err := c.ExportLedger(ctx, days, LedgerJSON, func(body io.Reader) (err error) {
		gaps, err = decodeLedger(json.NewDecoder(body), visit)
		return err
	})
	return gaps, err
}

// ExportLedger calls read once, with the ledger as the meter writes it. A ledger can be far larger than
// memory. If the response is cut off, reading it fails, and it is not retried. It needs a read or admin token.
func (c Client) ExportLedger(ctx context.Context, days Days, format LedgerFormat, read func(io.Reader) error) error {
	query := url.Values{"format": {string(format)}, "from": {days.From}, "to": {days.To}}
	return c.stream(ctx, request{method: http.MethodGet, route: "ledger", query: query}, func(header http.Header, body io.Reader) error {
		if !strings.Contains(header.Get("Content-Type"), "/"+string(format)) {
			return errNotAMeter
		}
		return read(body)
	})
}

func decodeLedger(d *json.Decoder, visit func(LedgerRow) error) (gaps []LedgerGap, _ error) {
	if err := expect(d, '{'); err != nil {
		return nil, err
	}
	hasRows := false
	for d.More() {
		name, err := d.Token()
		switch {
		case err != nil:
		case name == "rows":
			hasRows, err = true, decodeRows(d, visit)
		case name == "gaps":
			err = d.Decode(&gaps)
		default:
			err = d.Decode(new(json.RawMessage))
		}
		if err != nil {
			return nil, err
		}
	}
	if err := expect(d, '}'); err != nil || hasRows {
		return gaps, err
	}
	return nil, errNotAMeter
}

func decodeRows(d *json.Decoder, visit func(LedgerRow) error) error {
	if err := expect(d, '['); err != nil {
		return err
	}
	for d.More() {
		var row LedgerRow
		if err := d.Decode(&row); err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return expect(d, ']')
}

func expect(d *json.Decoder, want json.Delim) error {
	got, err := d.Token()
	if err == nil && got != want {
		return errNotAMeter
	}
	return err
}
