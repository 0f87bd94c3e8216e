package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// claim is a valid record's bid for a key. Making it needs no state, so it happens
// outside the store's lock.
type claim struct {
	index int
	key   key.Fingerprint
	// arrival is known here only in a batch. A streaming meter reads the clock when
	// the record's turn comes.
	arrival time.Time
}

// reader turns records into claims.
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
	match := m.rule.Match
	if m.rule.ArrivalTime != nil {
		r.timestamps = append(r.timestamps, m.rule.ArrivalTime)
		if len(match.Fields) == 0 {
			match.Ignore = append(slices.Clip(match.Ignore), m.rule.ArrivalTime.Field)
		}
	}
	if m.rule.EventTime != nil {
		r.timestamps = append(r.timestamps, m.rule.EventTime)
	}
	var probes []key.Path
	for _, t := range r.timestamps {
		probes = append(probes, t.Field)
	}
	r.Extractor = key.NewExtractor(fmt.Sprintf("%s epoch=%d", m.rule.Identity(), m.rule.Epoch), match, probes...)
	return r
}

// read gives their verdicts to the records that need no look-up, and returns the
// claims of the others.
func (m *Meter) read(ctx context.Context, records []record.Record, delivering bool) ([]Verdict, []claim, error) {
	r := m.reader()
	defer m.readers.Put(r)
	verdicts := make([]Verdict, len(records))
	claims := make([]claim, 0, len(records))
	var now time.Time
	if m.batch() {
		now = m.options.Now()
	}
	for i, rec := range records {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		c := claim{index: i, arrival: now}
		var eventTime time.Time
		if verdicts[i] = r.check(rec, delivering, &c.arrival, &eventTime); verdicts[i].Code != Accepted || verdicts[i].Output {
			continue
		}
		switch calendar := m.rule.Window.Calendar; {
		case m.rule.EventTime != nil:
			c.key = r.FingerprintIn(calendar.ID(eventTime))
		case m.batch() && calendar != nil:
			// Expiry cannot part the windows of a batch, whose clock may stop or go back.
			c.key = r.FingerprintIn(calendar.ID(c.arrival))
		default:
			c.key = r.Fingerprint()
		}
		claims = append(claims, c)
	}
	return verdicts, claims, nil
}

// check reads a record and its timestamps. It returns the zero Verdict if the
// record's fate depends on its key.
func (r *reader) check(rec record.Record, delivering bool, arrival, eventTime *time.Time) Verdict {
	err := rec.Err
	if err == nil {
		err = r.Read(rec)
	}
	if err == nil && delivering {
		err = rec.CheckJSON()
	}
	if errors.Is(err, record.ErrTooLarge) {
		return Verdict{Code: RecordTooLarge, Message: err.Error(), overLimit: true}
	}
	if err != nil {
		return Verdict{Code: MalformedRecord, Message: err.Error(), overLimit: errors.Is(err, key.ErrTooDeep)}
	}
	for i, t := range r.timestamps {
		if len(r.Probe(i)) == 0 {
			return Verdict{Code: MissingTimestamp, Message: fmt.Sprintf("the timestamp %q is absent, null or empty", t.Field)}
		}
	}
	for i, t := range r.timestamps {
		into := eventTime
		if t == r.rule.ArrivalTime {
			into = arrival
		}
		if *into, err = t.Format.Parse(r.Probe(i)); err != nil {
			return Verdict{Code: InvalidTimestamp, Message: fmt.Sprintf("the timestamp %q: %v", t.Field, err)}
		}
	}
	switch field, missing := r.Missing(); {
	case missing && r.rule.OnMissingField == RejectMissing:
		return Verdict{Code: MissingField, Message: fmt.Sprintf("the match field %q is absent, null or empty", field)}
	case missing && r.rule.OnMissingField == AcceptMissing:
		return Verdict{Output: true}
	default:
		return Verdict{}
	}
}
