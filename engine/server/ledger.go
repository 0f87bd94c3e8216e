package server

import (
	"io"
	"net/http"

	"metering.dev/dedup/engine/internal/ledger"
)

const (
	csvType = "text/csv"
	// maxLedgerReads bounds memory, since each read holds a page. With two, a long download does not keep everyone else out.
	maxLedgerReads = 2
)

func (s *Server) ledger(w http.ResponseWriter, r *http.Request) error { return s.writeLedger(w, r, "") }

func (s *Server) writeLedger(w http.ResponseWriter, r *http.Request, prefix string) error {
	values := r.URL.Query()
	query, err := ledger.ParseQuery(values.Get("from"), values.Get("to"))
	if err != nil {
		return err
	}
	write, contentType := ledger.WriteJSON, jsonType
	switch format := values.Get("format"); {
	case format == "csv", format == "" && quality(r, csvType) > quality(r, jsonType):
		write, contentType = ledger.WriteCSV, csvType+"; charset=utf-8"
	case format != "" && format != "json":
		return refuse(http.StatusBadRequest, `"format": write json or csv`)
	}
	if err := acquireExclusive(r.Context(), s.ledgerReads); err != nil {
		return err
	}
	defer s.ledgerReads.Release(1)
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Vary", "Accept")
	body := &startedWriter{Writer: w, prefix: prefix}
	err = write(body, ledger.Pages(r.Context(), s.meter, query))
	if err != nil && body.isStarted {
		s.options.Log.Warn("a ledger was cut off", "error", err)
		// The CSV's last row is all that tells a client of HTTP/1.0, such as some proxies, for which an abort looks like the end.
		_ = http.NewResponseController(w).Flush()
		// A response that ended cleanly would pass for the whole ledger.
		panic(http.ErrAbortHandler)
	}
	return err
}

// startedWriter notes whether a response has begun, and begins it with a prefix.
type startedWriter struct {
	io.Writer
	prefix    string
	isStarted bool
}

func (w *startedWriter) Write(b []byte) (int, error) {
	if !w.isStarted {
		w.isStarted = true
		if _, err := io.WriteString(w.Writer, w.prefix); err != nil {
			return 0, err
		}
	}
	return w.Writer.Write(b)
}
