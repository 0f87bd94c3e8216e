package traffic

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

const duplicate = "DUPLICATE"

// Counts is what an audit found. Messages is the sum of the next three.
type Counts struct {
	Messages, Accepted, Duplicates, Invalid int
	// Crossed counts the duplicates that were on another partition than the accepted copy.
	Crossed int
}

// Entry is the value of a message on the error topic.
type Entry struct {
	Code, Message, Record, FirstSeen, Expires, Topic string
	RecordBase64                                     []byte
	Partition, Offset                                *int
	Cut                                              bool
}

// Audit holds a drained meter to its promise: each key is on the output once, as it
// was sent, and every other message of the input is on the error topic once.
func (f Flow) Audit(ctx context.Context) (Counts, error) {
	input, inputErr := f.Read(ctx, f.Input)
	output, outputErr := f.Read(ctx, f.Output)
	rejected, rejectedErr := f.Read(ctx, f.Errors)
	if err := errors.Join(inputErr, outputErr, rejectedErr); err != nil {
		return Counts{}, err
	}
	return audit(f.Input, input, output, rejected)
}

// account is what has become of a message of the input.
type account struct {
	*Message
	// id is the record's key. An invalid record has a code instead.
	id, code string
	outcomes int
}

type books struct {
	Counts
	topic    string
	accounts map[Envelope]*account
	winners  map[string]*account
	faults   []error
}

func audit(topic string, input, output, rejected []Message) (Counts, error) {
	b := books{Counts: Counts{Messages: len(input)}, topic: topic, accounts: map[Envelope]*account{}, winners: map[string]*account{}}
	for i, m := range input {
		if b.accounts[m.Envelope] != nil {
			b.fault(m, "is on the input twice")
		}
		a := &account{Message: &input[i]}
		a.id, a.code = classify(m.Value)
		b.accounts[m.Envelope] = a
	}
	for _, m := range output {
		b.enter(m, b.accept)
	}
	for _, m := range rejected {
		b.enter(m, b.reject)
	}
	for _, m := range input {
		if n := b.accounts[m.Envelope].outcomes; n != 1 {
			b.fault(m, fmt.Sprintf("has %d outcomes", n))
		}
	}
	if n := len(b.faults); n > 0 {
		return b.Counts, fmt.Errorf("the audit found %d faults, first:\n%w", n, errors.Join(b.faults[:min(n, 10)]...))
	}
	return b.Counts, nil
}

func classify(value string) (id, code string) {
	var record struct{ ID string }
	if json.Unmarshal([]byte(value), &record) != nil {
		return "", "MALFORMED_RECORD"
	}
	if record.ID == "" {
		return "", "MISSING_FIELD"
	}
	return record.ID, ""
}

func (b *books) fault(m Message, what string) {
	b.faults = append(b.faults, fmt.Errorf("partition %d, offset %d (%s, %.300q) %s", m.Partition, m.Offset, m.Headers, m.Value, what))
}

// enter books a result to its message of the input. The check returns what is wrong, if anything.
func (b *books) enter(result Message, check func(a *account, value string) string) {
	a := b.accounts[result.Envelope]
	if a == nil {
		b.fault(result, "has a key and headers that were never sent")
		return
	}
	a.outcomes++
	if wrong := check(a, result.Value); wrong != "" {
		b.fault(result, wrong)
	}
}

func (b *books) accept(a *account, value string) string {
	switch {
	case a.code != "":
		return "is invalid, and was accepted"
	case b.winners[a.id] != nil:
		return "was billed twice"
	}
	b.winners[a.id] = a
	b.Accepted++
	if value != a.Value {
		return "was changed"
	}
	return ""
}

func (b *books) reject(a *account, value string) string {
	var entry Entry
	switch err := json.Unmarshal([]byte(value), &entry); {
	case err != nil || entry.Message == "":
		return "is no error entry"
	case entry.Topic != b.topic || entry.Partition == nil || *entry.Partition != a.Partition || entry.Offset == nil || *entry.Offset != a.Offset:
		return fmt.Sprintf("should point to partition %d, offset %d of %s", a.Partition, a.Offset, b.topic)
	case entry.Record+string(entry.RecordBase64) != a.Value || entry.Cut:
		return "does not hold the record"
	case a.code != "" && entry.Code != a.code, a.code == "" && entry.Code != duplicate:
		return "has the wrong code"
	case a.code != "":
		b.Invalid++
		return ""
	}
	b.Duplicates++
	switch winner := b.winners[a.id]; {
	case winner == nil:
		return "is a duplicate of a record that was never billed"
	case entry.FirstSeen == "" || entry.Expires == "":
		return "lacks the times of its key"
	case winner.Partition != a.Partition:
		b.Crossed++
	case winner.Offset > a.Offset:
		return "lost to a later copy on its own partition"
	}
	return ""
}
