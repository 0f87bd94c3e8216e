package engine

import (
	"errors"
	"fmt"
	"time"

	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// reader finds what a rule needs of a record.
type reader struct {
	*key.Extractor
	rule Rule
	// timestamps are the Extractor's probes.
	timestamps []*Timestamp
}

func (m *Meter) reader() *reader {
	if r, ok := m.readers.Get().(*reader); ok {
		return r
	}
	r := &reader{rule: m.rule}
	for _, t := range []*Timestamp{m.rule.ArrivalTime, m.rule.EventTime} {
		if t != nil {
			r.timestamps = append(r.timestamps, t)
		}
	}
	var probes []key.Path
	for _, t := range r.timestamps {
		probes = append(probes, t.Field)
	}
	r.Extractor = key.NewExtractor(fmt.Sprintf("%s epoch=%d", m.rule.Identity(), m.rule.Epoch), m.rule.Compared(), probes...)
	return r
}

// check reads a record and its timestamps. It returns nil if the
// record's fate depends on its key.
func (r *reader) check(rec *record.Record, delivering bool, arrival, eventTime *time.Time) *Verdict {
	err := rec.Err
	if err == nil {
		err = r.Read(*rec)
	}
	if err == nil && delivering {
		err = rec.CheckJSON()
	}
	if errors.Is(err, record.ErrTooLarge) {
		return &Verdict{Code: RecordTooLarge, Message: err.Error(), overLimit: true}
	}
	if err != nil {
		return &Verdict{Code: MalformedRecord, Message: err.Error(), overLimit: errors.Is(err, key.ErrTooDeep)}
	}
	for i, t := range r.timestamps {
		if len(r.Probe(i)) == 0 {
			return &Verdict{Code: MissingTimestamp, Message: fmt.Sprintf("the timestamp %q is absent, null or empty", t.Field)}
		}
	}
	for i, t := range r.timestamps {
		into := eventTime
		if t == r.rule.ArrivalTime {
			into = arrival
		}
		if *into, err = t.Format.Parse(r.Probe(i)); err != nil {
			return &Verdict{Code: InvalidTimestamp, Message: fmt.Sprintf("the timestamp %q: %v", t.Field, err)}
		}
	}
	switch field, missing := r.Missing(); {
	case missing && r.rule.OnMissingField == RejectMissing:
		return &Verdict{Code: MissingField, Message: fmt.Sprintf("the match field %q is absent, null or empty", field)}
	case missing && r.rule.OnMissingField == AcceptMissing:
		return &Verdict{Output: true}
	default:
		return nil
	}
}
