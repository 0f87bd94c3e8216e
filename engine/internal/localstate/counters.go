package localstate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/store"
)

// The store's logs. Their numbers are part of the state format.
const (
	idempotencyLog store.Log = 1
	outboxLog      store.Log = 2
	duplicateLog   store.Log = 3
	invalidLog     store.Log = 4
	undeliveredLog store.Log = 5
	// The rest came with format 2. The progress log has one value.
	progressLog store.Log = 6
	resolvedLog store.Log = 7
	conflictLog store.Log = 8
)

// counters are a streaming meter's totals and positions. They are stored as JSON, in the
// store's metadata, so their names are part of the state format.
type counters struct {
	// Summary counts all the records ever decided.
	decide.Summary
	// LastError is the ID of the newest error entry.
	LastError int64          `json:"lastError"`
	Outbox    outboxCounters `json:"outbox"`
	Evicted   EvictionStats  `json:"evicted,omitzero"`
	// Delays are those of all the duplicates, apart from any that a replay has found.
	Delays storedDelays `json:"delays,omitzero"`
	// Restore names the restore that made this state, if it had a name.
	Restore string `json:"restore,omitempty"`
	// Restored is set by every restore, and Backup once the state has been backed up to a bucket.
	Restored RestoreStats   `json:"restored,omitzero"`
	Backup   BackupProgress `json:"backup,omitzero"`
	// LastRestoredError is the ID of the newest error entry that came with a snapshot.
	LastRestoredError int64 `json:"lastRestoredError,omitzero"`
	// IsComplete is not set in counters that the first release wrote last.
	IsComplete bool `json:"complete"`
	// Spellings lets the meter warn about numbers in two spellings, even if it restarts in between.
	// They describe the keys of one epoch.
	Spellings      decide.Spellings `json:"spellings,omitempty"`
	SpellingsEpoch int              `json:"spellingsEpoch,omitzero"`
	// Ledger is set once the rule has had one, or the state has been restored.
	Ledger ledgerCounters `json:"ledger,omitzero"`
	// Checkpoint is set for a [Partition].
	Checkpoint Checkpoint `json:"checkpoint,omitzero"`
	// Copy is set for a [Partition] that has copied items from its [Remote].
	Copy localCopy `json:"copy,omitzero"`
}

type outboxCounters struct {
	// Records counts the waiting records. The first Held of them came with a restored snapshot.
	Records int64 `json:"records"`
	Held    int64 `json:"held"`
	format1Position
	// Remote is set if the records are in a [RemoteOutbox].
	Remote remoteSpan `json:"remote,omitzero"`

	// [OutboxStats] describes the rest. The stored name "refused" has always been the lifetime count.
	Delivered        int64 `json:"delivered"`
	AlreadyDelivered int64 `json:"alreadyDelivered,omitzero"`
	Refused          int64 `json:"unresolvedRefused,omitzero"`
	Unknown          int64 `json:"unresolvedUnknown,omitzero"`
	Dismissed        int64 `json:"dismissed,omitzero"`
	Refusals         int64 `json:"refused"`
	PassedDuplicates int64 `json:"passedDuplicates,omitzero"`
	WithoutOutput    int64 `json:"withoutOutput,omitzero"`
}

// removeEntry takes an entry with the given code out of the counts of undelivered records.
func (o *outboxCounters) removeEntry(code decide.Code) {
	if code == decide.DeliveryRefused {
		o.Refused--
	} else {
		o.Unknown--
	}
}

func (o *outboxCounters) dismiss(code decide.Code) {
	o.removeEntry(code)
	o.Dismissed++
}

func parseCounters(metadata []byte) (c counters, err error) {
	if len(metadata) > 0 {
		if err := json.Unmarshal(metadata, &c); err != nil {
			return c, fmt.Errorf("reading the stored counters: %w", err)
		}
	}
	return c, nil
}

// readCounters returns a copy, which the caller may change and write.
func readCounters(tx *store.Tx) counters {
	if draft, ok := tx.DraftNote().(*counters); ok {
		return draft.clone()
	}
	c, err := parseCounters(tx.Note())
	if err != nil {
		tx.Fail(err)
	}
	if !c.IsComplete {
		c.completeFormat1(tx)
	}
	return c
}

func (c *counters) write(tx *store.Tx) {
	draft, ok := tx.DraftNote().(*counters)
	if !ok {
		draft = new(counters)
		tx.SetDraftNote(draft)
	}
	*draft = c.clone()
}

func (c *counters) MarshalBinary() ([]byte, error) { return json.Marshal(c) }

// clone copies the slices and maps that are changed in place. The other references are only ever replaced.
func (c *counters) clone() counters {
	copied := *c
	copied.Ledger.Gaps, copied.Ledger.Layouts = slices.Clone(c.Ledger.Gaps), slices.Clone(c.Ledger.Layouts)
	copied.Copy.Skipped = maps.Clone(c.Copy.Skipped)
	return copied
}
