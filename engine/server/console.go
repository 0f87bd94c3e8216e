package server

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/console"
	"metering.dev/dedup/engine/internal/peer"
)

// mountConsole serves the console's pages to those who may read the error output.
func (s *Server) mountConsole(stats func(context.Context) (engine.Stats, error)) {
	pages := console.New(s.meter, console.Options{
		Name: s.options.Name, OnKafka: s.hasPeers, Stats: stats, Now: time.Now,
		LedgerSlot: slotOf(s.ledgerReads), ErrorSlot: slotOf(s.errorSearches),
		Describe: func(err error) (int, string) {
			p := s.problemOf(console.Path, err)
			return p.Status, p.Detail
		},
	})
	serve := s.authorized(reader, func(w http.ResponseWriter, r *http.Request) error {
		if r.URL.Path == console.CSVPath && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
			return s.downloadLedger(w, r)
		}
		pages.ServeHTTP(w, r)
		return nil
	})
	inBrowser := s.handle(console.Path, func(w http.ResponseWriter, r *http.Request) error {
		console.SetHeaders(w.Header())
		err := serve(w, passwordAsToken(r))
		if err == nil {
			return nil
		}
		// A browser asks for a password again only after a 401, so it would keep sending the sender token.
		if r.URL.Path == console.SignInPath && s.problemOf(console.Path, err).Status == http.StatusForbidden {
			err = refuse(http.StatusUnauthorized, "sign in with a read or admin token")
		}
		pages.Refuse(w, err)
		return nil
	})
	s.mux.Handle(console.Path, inBrowser)
	s.mux.Handle(console.Path+"/", inBrowser)
}

// passwordAsToken returns the request with its Basic password as its bearer token, for this replica and for
// those that it calls. No other route may take a password: a browser adds it to the requests that any site makes.
func passwordAsToken(r *http.Request) *http.Request {
	if _, password, isBasic := r.BasicAuth(); isBasic {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+strings.TrimSpace(password))
	}
	return r.WithContext(peer.OnBehalfOf(r))
}

// byteOrderMark makes Excel read a file as UTF-8.
const byteOrderMark = "\uFEFF"

// downloadLedger is GET /v1/ledger as a file to save.
func (s *Server) downloadLedger(w http.ResponseWriter, r *http.Request) error {
	from, to := r.URL.Query().Get("from"), r.URL.Query().Get("to")
	r = r.Clone(r.Context())
	r.URL.RawQuery = url.Values{"from": {from}, "to": {to}, "format": {"csv"}}.Encode()
	// The file is sent only if from and to are dates.
	name := strings.TrimSuffix(strings.Join([]string{"ledger", from, to}, "_"), "__")
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`.csv"`)
	err := s.writeLedger(w, r, byteOrderMark)
	if err != nil {
		w.Header().Del("Content-Disposition")
	}
	return err
}

func slotOf(slots *semaphore.Weighted) console.Slot {
	return func(ctx context.Context) (func(), error) {
		if err := acquireExclusive(ctx, slots); err != nil {
			return nil, err
		}
		return func() { slots.Release(1) }, nil
	}
}
