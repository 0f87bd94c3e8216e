package server

import (
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"

	"metering.dev/dedup/engine"
)

// maxAuditedText is how many bytes of a path or a parameter an audit line shows.
const maxAuditedText = 80

// auditedParameters hold nothing from a record, unlike "contains" and the fields of the console's search.
var auditedParameters = []string{
	"code", "id", "since", "until", "delivery", "paused", "dryRun", "force", "newKeys", "limit", "cursor", "from", "to", "format",
}

// call is what has been learned about a request while it is served.
type call struct {
	// token is nil unless the request has presented a valid one.
	token *token
	// isUnidentified is set if the request needed a token, and has no valid one.
	isUnidentified bool
	// isAudited is set for a route that needs a read or admin token.
	isAudited bool
	// isCutOff is set if the response failed after its status was sent.
	isCutOff bool
	// hasReturned stays false if the handler panics.
	hasReturned bool
	counts      []slog.Attr
}

// callOf takes the writer that [Server.handle] passes to a handler.
func callOf(w http.ResponseWriter) *call {
	if handled, ok := w.(*deadlineWriter); ok {
		return &handled.call
	}
	return &call{}
}

// countRecords notes the verdicts of a request to remember or forget keys.
func (c *call) countRecords(action engine.Action, counts engine.Summary, isReplayed bool) {
	if !c.isAudited {
		return
	}
	done := "remembered"
	if action == engine.Forget {
		done = "forgotten"
	}
	c.counts = []slog.Attr{slog.Int64("records", counts.Records), slog.Int64(done, counts.Accepted)}
	if isReplayed {
		c.counts = append(c.counts, slog.Bool("idempotentReplay", true))
	}
}

func (c *call) countResolved(r engine.Resolution) {
	c.counts = []slog.Attr{
		slog.Int64("matched", r.Matched), slog.Int64("replayed", r.Replayed), slog.Int64("duplicates", r.Duplicates),
		slog.Int64("dismissed", r.Dismissed), slog.Int64("moved", r.Moved), slog.Int64("skipped", r.Skipped),
	}
}

// auditLog writes a line for each call of a route that reads records or changes the state by hand.
type auditLog struct {
	log *slog.Logger
	// unidentified keeps callers without a valid token from flooding the log. omitted counts their lines that were left out.
	unidentified *rate.Limiter
	omitted      atomic.Int64
}

func newAuditLog(log *slog.Logger) *auditLog {
	return &auditLog{log: log, unidentified: rate.NewLimiter(1, 60)}
}

func (a *auditLog) write(r *http.Request, c *call, status int) {
	if !c.isAudited {
		return
	}
	if c.isUnidentified && !a.unidentified.Allow() {
		a.omitted.Add(1)
		return
	}
	line := make([]slog.Attr, 0, 9)
	if c.token != nil {
		line = append(line, slog.String("token", c.token.name))
	}
	line = append(line,
		slog.String("client", r.RemoteAddr), slog.String("method", clip(r.Method)), slog.String("path", clip(r.URL.Path)),
		slog.GroupAttrs("query", auditedQuery(r)...), slog.Int("status", status), slog.String("outcome", c.outcome(status)),
		slog.GroupAttrs("counts", c.counts...))
	if omitted := a.omitted.Swap(0); omitted > 0 {
		line = append(line, slog.Int64("omitted", omitted))
	}
	a.log.LogAttrs(r.Context(), slog.LevelInfo, "audit", line...)
}

func (c *call) outcome(status int) string {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "denied"
	case status >= http.StatusBadRequest, c.isCutOff, !c.hasReturned:
		return "failed"
	default:
		return "succeeded"
	}
}

func auditedQuery(r *http.Request) (parameters []slog.Attr) {
	values := r.URL.Query()
	for _, name := range auditedParameters {
		if value := values.Get(name); value != "" {
			parameters = append(parameters, slog.String(name, clip(value)))
		}
	}
	if values.Get("contains") != "" {
		parameters = append(parameters, slog.String("contains", "[redacted]"))
	}
	return parameters
}

func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxAuditedText)], "")
}
