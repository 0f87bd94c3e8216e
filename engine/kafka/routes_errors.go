package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/delivery"
	"metering.dev/dedup/engine/internal/localstate"
	"metering.dev/dedup/engine/internal/peer"
)

// resolveTimeout bounds one partition's part of a replay or a dismissal, which may take many transactions.
const resolveTimeout = 2 * time.Minute

// entryID returns the ID that users see of a partition's error entry, whose own IDs start at 1.
func entryID(local int64, partition int32) int64 { return local*maxPartitions + int64(partition) }

// selection is a [engine.ResolveRequest] for one partition, with that partition's own IDs.
type selection struct {
	ID    int64       `json:"id,omitzero"`
	After int64       `json:"after,omitzero"`
	Since time.Time   `json:"since,omitzero"`
	Until time.Time   `json:"until,omitzero"`
	Code  engine.Code `json:"code,omitzero"`
	// Contains and Delivery come from a query, so they need not be UTF-8.
	Contains []byte `json:"contains,omitempty"`
	Delivery []byte `json:"delivery,omitempty"`
	Limit    int    `json:"limit,omitzero"`
	Paused   bool   `json:"paused,omitzero"`
	Force    bool   `json:"force,omitzero"`
	NewKeys  bool   `json:"newKeys,omitzero"`
	DryRun   bool   `json:"dryRun,omitzero"`
}

func selectionsOf(r engine.ResolveRequest) func(partition int32) selection {
	return func(partition int32) selection {
		q := r.Query
		return selection{
			ID: q.ID / maxPartitions, After: (max(q.After, 0) - int64(partition)) / maxPartitions,
			Since: q.Since, Until: q.Until, Code: q.Code, Contains: []byte(q.Contains), Limit: q.Limit,
			Delivery: []byte(r.Delivery), Paused: r.Paused, Force: r.Force, NewKeys: r.NewKeys, DryRun: r.DryRun,
		}
	}
}

func (s selection) request() engine.ResolveRequest {
	return engine.ResolveRequest{
		Query:    engine.ErrorQuery{ID: s.ID, After: s.After, Since: s.Since, Until: s.Until, Code: s.Code, Contains: string(s.Contains), Limit: s.Limit},
		Delivery: string(s.Delivery), Paused: s.Paused, Force: s.Force, NewKeys: s.NewKeys, DryRun: s.DryRun,
	}
}

// partitionsOf picks the partitions that may hold what a query selects.
func partitionsOf(q engine.ErrorQuery) func(count int32) []int32 {
	return func(count int32) []int32 {
		// No entry has an ID below maxPartitions. A partition would take it as 0, and select everything.
		return slices.DeleteFunc(allPartitions(count), func(partition int32) bool {
			return q.ID != 0 && (q.ID < maxPartitions || q.ID%maxPartitions != int64(partition))
		})
	}
}

// checkCode refuses a query that would find nothing although there may be such entries.
func (f *Front) checkCode(code engine.Code) error {
	if code == "" || code == engine.Conflict || decide.IsUndelivered(code) {
		return nil
	}
	return &peer.Error{Status: http.StatusBadRequest, Detail: fmt.Sprintf(
		"%s entries are on the error topic, %s: a Kafka meter keeps only %s, %s and %s entries here",
		code, f.meter.config.ErrorTopic, engine.Conflict, engine.DeliveryRefused, engine.DeliveryUnknown)}
}

type errorPage struct {
	Entries []engine.ErrorEntry `json:"entries"`
}

var errorsOperation = operation[selection, errorPage]{
	name: "errors", openTo: peer.Readers, resultBytes: 4 << 20,
	run: func(ctx context.Context, o *ownership, s selection) (errorPage, error) {
		entries, _, err := o.attached.Load().Errors(ctx, s.request().Query)
		return errorPage{entries}, err
	},
}

// Errors returns a page of the entries of conflicts and undelivered records, in the order of their IDs, and whether more may follow.
func (f *Front) Errors(ctx context.Context, q engine.ErrorQuery) (entries []engine.ErrorEntry, more bool, err error) {
	if err := f.checkCode(q.Code); err != nil {
		return nil, false, err
	}
	err = f.peers.reach(ctx, plan{partitions: partitionsOf(q)}, func(owners []owner) error {
		entries, more = nil, false
		return gather(ctx, f.peers, owners, errorsOperation, selectionsOf(engine.ResolveRequest{Query: q}), func(partition int32, page errorPage) {
			for i := range page.Entries {
				page.Entries[i].ID = entryID(page.Entries[i].ID, partition)
			}
			entries, more = localstate.PageOf(append(entries, page.Entries...), q.Limit)
		})
	})
	if err != nil {
		return nil, false, err
	}
	return entries, more, nil
}

var (
	replayOperation  = resolveOperation("replay", (*localstate.Durable).Replay)
	dismissOperation = resolveOperation("dismiss", (*localstate.Durable).Dismiss)
)

func resolveOperation(
	name string, action func(*localstate.Durable, context.Context, engine.ResolveRequest) (engine.Resolution, error),
) operation[selection, engine.Resolution] {
	run := func(ctx context.Context, o *ownership, s selection) (engine.Resolution, error) {
		result, err := action(o.attached.Load(), ctx, s.request())
		// Another partition may have the delivery, or be paused.
		if errors.Is(err, delivery.ErrNoSuchDelivery) || errors.Is(err, delivery.ErrNotPaused) {
			return engine.Resolution{}, nil
		}
		return result, err
	}
	return operation[selection, engine.Resolution]{name: name, timeout: resolveTimeout, run: run}
}

// Replay puts the selected undelivered records back in their partitions' outboxes. A conflict
// that is selected by its ID is accepted, and so goes to the output topic too.
func (f *Front) Replay(ctx context.Context, request engine.ResolveRequest) (engine.Resolution, error) {
	if err := cmp.Or(f.checkCode(request.Query.Code), localstate.CheckReplay(request)); err != nil {
		return engine.Resolution{}, err
	}
	if q := request.Query; !f.meter.config.hasReceiver() && q.ID == 0 && q.Code != engine.Conflict {
		return engine.Resolution{}, localstate.ErrReplayNeedsOutput
	}
	return f.resolve(ctx, replayOperation, request)
}

// Dismiss resolves the selected entries, or moves records from the outboxes to the error output.
func (f *Front) Dismiss(ctx context.Context, request engine.ResolveRequest) (engine.Resolution, error) {
	if err := cmp.Or(f.checkCode(request.Query.Code), localstate.CheckDismissal(request)); err != nil {
		return engine.Resolution{}, err
	}
	switch result, err := f.resolve(ctx, dismissOperation, request); {
	case err != nil || result.Moved > 0:
		return result, err
	case request.Delivery != "":
		return engine.Resolution{}, delivery.ErrNoSuchDelivery
	case request.Paused:
		return engine.Resolution{}, delivery.ErrNotPaused
	default:
		return result, nil
	}
}

func (f *Front) resolve(ctx context.Context, op operation[selection, engine.Resolution], request engine.ResolveRequest) (sum engine.Resolution, _ error) {
	err := f.peers.reach(ctx, plan{partitions: partitionsOf(request.Query), isWrite: !request.DryRun}, func(owners []owner) error {
		sum = engine.Resolution{DryRun: request.DryRun}
		return gather(ctx, f.peers, owners, op, selectionsOf(request), func(partition int32, result engine.Resolution) {
			for i := range result.SkippedEntries {
				result.SkippedEntries[i].ID = entryID(result.SkippedEntries[i].ID, partition)
			}
			localstate.AddResolution(&sum, result)
		})
	})
	if err != nil {
		return engine.Resolution{}, err
	}
	return sum, nil
}
