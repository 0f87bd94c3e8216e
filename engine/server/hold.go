package server

import "net/http"

var errSendersHeld = refuse(http.StatusServiceUnavailable, "the meter has been restored from a snapshot, and takes no records until its admin has loaded the newer keys: retry later")

// unlessHeld wraps a route whose verdicts would be wrong while keys are missing.
func (s *Server) unlessHeld(next handler) handler {
	if !s.options.HoldSenders {
		return next
	}
	return func(http.ResponseWriter, *http.Request) error { return errSendersHeld }
}
