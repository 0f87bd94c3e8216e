package engine

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-json-experiment/json"
)

// ErrRuleChanged means that a rule would not recognise the keys stored under its epoch.
var ErrRuleChanged = errors.New("the rule has changed what a key is")

// ErrNoOutput means that a meter's state holds records that it has nowhere to deliver.
var ErrNoOutput = errors.New("there are undelivered records and no output")

// ErrStateLost means that a meter which has had state has none.
var ErrStateLost = errors.New("the meter's state is lost")

func (m *Meter) stateLost() error {
	return fmt.Errorf("%w: it has served before, and %s holds none, so duplicates of all earlier records would pass; "+
		"restore a backup, or accept that and write stateEpoch: %d", ErrStateLost, m.dir, m.rule.Epoch+1)
}

// admit returns the label for a state file that the meter may take over.
func (m *Meter) admit(old, note []byte) ([]byte, error) {
	// A file with no label was made by a start that got no further.
	if old == nil && m.options.HadState {
		return nil, m.stateLost()
	}
	l, err := parseLedger(note)
	if err != nil {
		return nil, err
	}
	send, drop := "run dedup restore --undelivered send", "run dedup restore --undelivered drop"
	if l.Restore != "" {
		send, drop = "write spec.streaming.storage.restore.undelivered: Send", "write spec.streaming.storage.restore.undelivered: Drop"
	}
	if l.Outbox.Records > 0 && !m.options.Outbox {
		mend := "write spec.streaming.http.output until they are delivered"
		if l.Outbox.Held > 0 {
			mend += ", or " + drop
		}
		return nil, fmt.Errorf("%w: %d accepted records would never be billed; %s", ErrNoOutput, l.Outbox.Records, mend)
	}
	if l.Outbox.Held > 0 {
		m.options.Log.Warn("nothing is delivered while the records of a restored snapshot are held: "+send+", or "+drop,
			"held", l.Outbox.Held)
	}
	return guardRule(old, m.rule, m.options.Log)
}

// label is what a state file remembers of the rule that last used it.
type label struct {
	Epoch     int    `json:"epoch"`
	Identity  string `json:"identity"`
	EventTime string `json:"eventTime"`
}

// guardRule returns the label for a rule, if the rule may follow the old label's.
func guardRule(old []byte, rule Rule, log *slog.Logger) ([]byte, error) {
	now := label{Epoch: rule.Epoch, Identity: rule.Identity(), EventTime: rule.EventTime.String()}
	before := now
	if old != nil {
		if err := json.Unmarshal(old, &before); err != nil {
			return nil, fmt.Errorf("reading the stored rule: %w", err)
		}
	}
	switch {
	case before.Epoch != now.Epoch:
		log.Warn("stateEpoch changed: keys accepted under other epochs are not recognised, so their duplicates will pass",
			"from", before.Epoch, "to", now.Epoch)
	case before.Identity != now.Identity:
		return nil, fmt.Errorf("%w, from {%s} to {%s}, so duplicates of all remembered records would pass: "+
			"undo the change, or accept that and write stateEpoch: %d", ErrRuleChanged, before.Identity, now.Identity, now.Epoch+1)
	case before.EventTime != now.EventTime:
		log.Warn("eventTime changed: the state is kept, but a resent record may fall in another window and pass",
			"from", before.EventTime, "to", now.EventTime)
	}
	return json.Marshal(now)
}
