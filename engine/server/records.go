package server

import (
	"cmp"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/warning"
	"metering.dev/dedup/engine/record"
)

const (
	jsonType   = "application/json"
	ndjsonType = "application/x-ndjson"
)

type answer struct {
	engine.Summary
	Rejected []engine.Rejection `json:"rejected"`
	Warnings []string           `json:"warnings,omitempty"`
}

type forgetAnswer struct {
	Records   int64              `json:"records"`
	Forgotten int64              `json:"forgotten"`
	Unknown   int64              `json:"unknown"`
	Invalid   int64              `json:"invalid"`
	Rejected  []engine.Rejection `json:"rejected"`
	Warnings  []string           `json:"warnings,omitempty"`
}

// queuedAnswer has no duplicates, which a Kafka meter finds only later.
type queuedAnswer struct {
	Records  int64              `json:"records"`
	Queued   int64              `json:"queued"`
	Invalid  int64              `json:"invalid"`
	Rejected []engine.Rejection `json:"rejected"`
	Warnings []string           `json:"warnings,omitempty"`
}

// result is what the meter has done with a request's records.
type result struct {
	records  []record.Record
	verdicts []engine.Verdict
	counts   engine.Summary
	warnings []string
}

// records returns the handler of a route that takes records and responds with their verdicts.
func (s *Server) records(action engine.Action) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		switch {
		case action == engine.Forget:
			return s.apply(w, r, action, false, writeForgotten)
		case wantsRecords(r):
			return s.apply(w, r, action, true, writeOutput)
		default:
			return s.apply(w, r, action, false, writeVerdicts)
		}
	}
}

// queue handles POST /v1/records for a Kafka meter.
func (s *Server) queue(w http.ResponseWriter, r *http.Request) error {
	// Such a sender would bill the duplicates that it is not told about.
	if wantsRecords(r) || strings.EqualFold(r.Header.Get("Dedup-Verdicts"), "required") {
		return refuse(http.StatusNotAcceptable, "a Kafka meter finds duplicates only after it has responded, so it cannot say which records are accepted: "+
			"take them from its output, and send neither Accept: "+ndjsonType+" nor Dedup-Verdicts")
	}
	return s.apply(w, r, engine.Judge, false, writeQueued)
}

func wantsRecords(r *http.Request) bool { return quality(r, ndjsonType) > quality(r, jsonType) }

// apply reads a request's records, has the meter act on them, and passes the result to respond.
func (s *Server) apply(w http.ResponseWriter, r *http.Request, action engine.Action, returnsRecords bool, respond func(http.ResponseWriter, result)) error {
	format, err := s.input.formatOf(r.Header)
	if err != nil {
		return err
	}
	if returnsRecords && format.options.Format == record.CSV {
		return refuse(http.StatusNotAcceptable, "CSV rows cannot be answered as "+ndjsonType+": accept "+jsonType+", which lists the rejected rows")
	}
	key, err := idempotencyKey(r)
	if err := cmp.Or(err, s.checkBody(r)); err != nil {
		return err
	}
	reservation := s.budget.open(r)
	defer reservation.close()
	body, err := s.readRecords(w, r, format, reservation)
	if err != nil {
		return err
	}
	if action == engine.Judge || action == engine.Lookup {
		body.warnings = append(body.warnings, s.input.missingColumns(body.records)...)
	}
	got, err := s.meter.Do(r.Context(), engine.Request{
		Action: action, Records: body.records, IdempotencyKey: key, TokenName: s.tokenName(callOf(w)), DropBytes: !returnsRecords,
	})
	if err != nil {
		return err
	}
	reservation.beginResponse()
	body.warnings = append(body.warnings, got.Warnings...)
	s.counter.count(action, got, body.warnings)
	if got.Replayed {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	// A retry has the same body, so a replay gets the same warnings although none is stored.
	warnings := textsOf(body.warnings)
	setWarnings(w.Header(), warnings)
	counts := summarize(s.meter.Rule(), got.Verdicts)
	callOf(w).countRecords(action, counts, got.Replayed)
	respond(w, result{body.records, got.Verdicts, counts, warnings})
	return nil
}

func writeVerdicts(w http.ResponseWriter, r result) {
	a := answer{r.counts, rejections(r.records, r.verdicts), r.warnings}
	setCounts(w.Header(), a.Summary)
	writeJSON(w, http.StatusOK, jsonType, &a)
}

func writeQueued(w http.ResponseWriter, r result) {
	counts := r.counts
	w.Header().Set("Dedup-Records", strconv.FormatInt(counts.Records, 10))
	w.Header().Set("Dedup-Queued", strconv.FormatInt(counts.Accepted, 10))
	w.Header().Set("Dedup-Invalid", strconv.FormatInt(counts.Invalid, 10))
	writeJSON(w, http.StatusAccepted, jsonType, &queuedAnswer{counts.Records, counts.Accepted, counts.Invalid, rejections(r.records, r.verdicts), r.warnings})
}

func idempotencyKey(r *http.Request) (string, error) {
	switch keys := r.Header.Values("Idempotency-Key"); {
	case len(keys) == 0:
		return "", nil
	case len(keys) > 1 || keys[0] == "" || len(keys[0]) > 255 || !isPrintable(keys[0]):
		return "", refuse(http.StatusBadRequest, "send one Idempotency-Key of 1 to 255 printable ASCII characters, such as a UUID")
	default:
		return keys[0], nil
	}
}

func summarize(rule engine.Rule, verdicts []engine.Verdict) engine.Summary {
	s := decide.NewSummary(rule)
	for i := range verdicts {
		s.Add(verdicts[i].Code)
	}
	return s
}

func rejections(records []record.Record, verdicts []engine.Verdict) (entries []engine.Rejection) {
	for i, verdict := range verdicts {
		if verdict.Code != engine.Accepted {
			entries = append(entries, verdict.Rejection(records[i], int64(i)))
		}
	}
	return entries
}

func writeForgotten(w http.ResponseWriter, r result) {
	a := forgetAnswer{Records: int64(len(r.records)), Rejected: rejections(r.records, r.verdicts), Warnings: r.warnings}
	for _, entry := range a.Rejected {
		if entry.Code == engine.NotRemembered {
			a.Unknown++
		} else {
			a.Invalid++
		}
	}
	a.Forgotten = a.Records - a.Unknown - a.Invalid
	writeJSON(w, http.StatusOK, jsonType, a)
}

// setCounts lets a caller who asked for the accepted records see that others were not.
func setCounts(h http.Header, s engine.Summary) {
	h.Set("Dedup-Records", strconv.FormatInt(s.Records, 10))
	h.Set("Dedup-Accepted", strconv.FormatInt(s.Accepted, 10))
	h.Set("Dedup-Duplicates", strconv.FormatInt(s.Duplicates, 10))
	h.Set("Dedup-Invalid", strconv.FormatInt(s.Invalid, 10))
	if s.Conflicts.IsSet {
		h.Set("Dedup-Conflicts", strconv.FormatInt(s.Conflicts.Count, 10))
	}
}

func textsOf(warnings []warning.Warning) []string {
	var list warning.List
	list.Add(warnings...)
	return list.Texts(warning.Brief)
}

// setWarnings serves a caller who asked for the accepted records, whose response body has no place for
// warnings.
func setWarnings(h http.Header, texts []string) {
	if len(texts) == 0 {
		return
	}
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = warning.QuoteASCII(text)
	}
	h.Set("Dedup-Warnings", strings.Join(quoted, ", "))
}

func writeOutput(w http.ResponseWriter, r result) {
	setCounts(w.Header(), r.counts)
	w.Header().Set("Content-Type", ndjsonType)
	out := record.NewWriter(w, record.Layout{})
	for i, verdict := range r.verdicts {
		if verdict.Output && out.Write(r.records[i]) != nil {
			return // The client has gone.
		}
	}
	_ = out.Close()
}

// quality returns the q-value that the Accept header gives a media type. Wildcards do not count.
func quality(r *http.Request, mediaType string) float64 {
	for item := range strings.SplitSeq(strings.Join(r.Header.Values("Accept"), ","), ",") {
		if !strings.Contains(strings.ToLower(item), mediaType) {
			continue // Parsing allocates.
		}
		if name, parameters, err := mime.ParseMediaType(item); err == nil && name == mediaType {
			if q, err := strconv.ParseFloat(parameters["q"], 64); err == nil {
				return q
			}
			return 1
		}
	}
	return 0
}
