package server

import (
	"mime"
	"net/http"
	"strconv"
	"strings"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/record"
)

const (
	jsonType   = "application/json"
	ndjsonType = "application/x-ndjson"
)

type answer struct {
	engine.Summary
	Rejected []engine.Rejection `json:"rejected"`
}

func (s *Server) judge(w http.ResponseWriter, r *http.Request) error {
	wantsRecords := quality(r, ndjsonType) > quality(r, jsonType)
	if wantsRecords && formatOf(r) == record.CSV {
		return refuse(http.StatusNotAcceptable, "CSV rows cannot be answered as "+ndjsonType+": accept "+jsonType+", which lists the rejected rows")
	}
	records, err := s.readRecords(w, r)
	if err != nil {
		return err
	}
	verdicts, err := s.meter.Judge(r.Context(), records)
	if err != nil {
		return err
	}
	var a answer
	for i, verdict := range verdicts {
		if a.Add(verdict.Code); verdict.Code != engine.Accepted && !wantsRecords {
			a.Rejected = append(a.Rejected, verdict.Rejection(records[i], int64(i)))
		}
	}
	setCounts(w.Header(), a.Summary)
	if wantsRecords {
		writeOutput(w, records, verdicts)
	} else {
		writeJSON(w, http.StatusOK, jsonType, &a)
	}
	return nil
}

// setCounts lets a caller who asked for the accepted records see that others were not.
func setCounts(h http.Header, s engine.Summary) {
	h.Set("Dedup-Records", strconv.FormatInt(s.Records, 10))
	h.Set("Dedup-Accepted", strconv.FormatInt(s.Accepted, 10))
	h.Set("Dedup-Duplicates", strconv.FormatInt(s.Duplicates, 10))
	h.Set("Dedup-Invalid", strconv.FormatInt(s.Invalid, 10))
}

func writeOutput(w http.ResponseWriter, records []record.Record, verdicts []engine.Verdict) {
	w.Header().Set("Content-Type", ndjsonType)
	out := record.NewWriter(w, record.Layout{})
	for i, verdict := range verdicts {
		if verdict.Output && out.Write(records[i]) != nil {
			return // The client has gone.
		}
	}
	_ = out.Close()
}

// quality returns how much the request says that it accepts a media type, by name.
func quality(r *http.Request, mediaType string) float64 {
	for item := range strings.SplitSeq(strings.Join(r.Header.Values("Accept"), ","), ",") {
		if name, parameters, err := mime.ParseMediaType(item); err == nil && name == mediaType {
			if q, err := strconv.ParseFloat(parameters["q"], 64); err == nil {
				return q
			}
			return 1
		}
	}
	return 0
}
