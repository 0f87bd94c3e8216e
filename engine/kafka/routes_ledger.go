package kafka

import (
	"context"
	"errors"

	"metering.dev/dedup/engine/internal/ledger"
	"metering.dev/dedup/engine/internal/peer"
)

var errOwnerHasNoLedger = errors.New("it runs without spec.ledger, which happens while an edit has reached only some replicas")

var ledgerOperation = operation[ledger.Query, ledger.Page]{
	name: "ledger", openTo: peer.Readers, resultBytes: 8 << 20,
	run: func(ctx context.Context, o *ownership, q ledger.Query) (ledger.Page, error) {
		if o.meter.rule.Ledger == nil {
			return ledger.Page{}, errOwnerHasNoLedger
		}
		return o.attached.Load().Ledger(ctx, q)
	},
}

// Ledger returns the first page of a query, summed over all the partitions. It fails if any of them cannot answer.
// Like [Front.TotalStats], it counts the records that have been decided, and a backlog does not fail it.
func (f *Front) Ledger(ctx context.Context, q ledger.Query) (page ledger.Page, _ error) {
	if f.meter.rule.Ledger == nil {
		return page, ledger.ErrNoLedger
	}
	if err := q.Check(); err != nil {
		return page, err
	}
	err := f.peers.reach(ctx, plan{backlog: preferNoBacklog}, func(owners []owner) error {
		// One partition at a time bounds the memory. Their order decides which groups are kept of a day that has too many.
		sum := ledger.NewPageBuilder(q)
		for _, to := range owners {
			part, err := ledgerOperation.call(ctx, f.peers, to, sum.Query())
			if err != nil {
				return err
			}
			if err := sum.AddPage(part); err != nil {
				return unavailable("the ledger of partition %d cannot be read: %v", to.partition, err)
			}
		}
		page = sum.Page()
		return nil
	})
	return page, err
}
