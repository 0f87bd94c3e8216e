package engine

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"metering.dev/dedup/engine/store"
)

// The store's logs. Their numbers are part of the state format.
const (
	receiptLog   store.Log = 1
	outboxLog    store.Log = 2
	duplicateLog store.Log = 3
	invalidLog   store.Log = 4
	refusedLog   store.Log = 5
)

// Each kind of error entry has a log of its own, so that a flood of one evicts no other.
var errorLogs = [...]store.Log{duplicateLog, invalidLog, refusedLog}

// ledger is a streaming meter's running account. It is the store's note.
type ledger struct {
	// Summary counts all the records ever judged.
	Summary
	// LastError is the ID of the newest error entry.
	LastError int64         `json:"lastError"`
	Outbox    outboxLedger  `json:"outbox"`
	Evicted   EvictionStats `json:"evicted,omitzero"`
	// Restore names the restore that made this state, if it had a name.
	Restore string `json:"restore,omitempty"`
	// Checkpoint is set for a shard.
	Checkpoint Checkpoint `json:"checkpoint,omitzero"`
}

type outboxLedger struct {
	// Records are waiting. The first Held of them came with a restored snapshot.
	Records int64 `json:"records"`
	Held    int64 `json:"held"`
	// Done is how many records of the log's first value are no longer waiting.
	Done int `json:"done"`
	// Current is the delivery of the first waiting records. It may have reached the
	// receiver, so nothing about it changes until it is answered.
	Current plannedDelivery `json:"current,omitzero"`
	// Halves are the sizes of the deliveries into which refused ones were split.
	Halves []int `json:"halves,omitzero"`

	Delivered int64 `json:"delivered"`
	Refused   int64 `json:"refused"`
}

type plannedDelivery struct {
	Key     string `json:"key"`
	Records int    `json:"records"`
	Shape   string `json:"shape"`
}

func parseLedger(note []byte) (l ledger, err error) {
	if len(note) > 0 {
		if err := json.Unmarshal(note, &l); err != nil {
			return l, fmt.Errorf("reading the stored counts: %w", err)
		}
	}
	return l, nil
}

func readLedger(tx *store.Tx) ledger {
	l, err := parseLedger(tx.Note())
	if err != nil {
		tx.Fail(err)
	}
	return l
}

func (l *ledger) write(tx *store.Tx) {
	note, err := json.Marshal(l)
	if err != nil {
		tx.Fail(err)
	}
	tx.SetNote(note)
}
