package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"
)

// sizes measures what takes disk space beside an HTTP meter's keys, for docs/how-to/size-a-meter.md.
func (b *bench) sizes(ctx context.Context) (table, error) {
	return measureAll(ctx, "Sizes in a snapshot, as the difference from the same traffic without them", b.idempotencyRecordSizes, b.ledgerRowSize)
}

func (b *bench) idempotencyRecordSizes(ctx context.Context) (rows []row, err error) {
	withoutKeys := meterProtocol
	withoutKeys.request = func(position, records int) []byte {
		return bytes.Replace(meterProtocol.request(position, records), []byte("Idempotency-Key"), []byte("Unused"), 1)
	}
	for _, s := range []loadProfile{{b.scaled(500_000), 1, 64}, {b.scaled(3_000_000), 1000, 4}} {
		added, err := addedSize(
			b.serve(ctx, "dedup serve", b.meterUnder(plainRule), prepare(s, meterProtocol)),
			b.serve(ctx, "dedup serve, without idempotency keys", b.meterUnder(plainRule), prepare(s, withoutKeys)))
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{measure: "an idempotency record: " + s.String(), unit: plainBytes, product: added.per(s.records / s.perRequest)})
	}
	return rows, nil
}

// ledgerRowSize sends one event for each day and customer, so that each makes a row.
func (b *bench) ledgerRowSize(ctx context.Context) ([]row, error) {
	const days, ledger = 28, ", ledger: {groupBy: [customer], sum: [data.input]}"
	customers, today := b.scaled(billingGroups), time.Now().UTC()
	request := func(position, records int) []byte {
		var body []byte
		for i := position; i < position+records; i++ {
			body = fmt.Appendf(body, `{"id":%d,"time":%q,"customer":%q,"data":{"input":%d}}`+"\n",
				i, today.AddDate(0, 0, i/customers-days).Format(time.RFC3339), uuid(i%customers), below(1_000_000_000, mix(i)))
		}
		return post(position, body)
	}
	l := prepare(loadProfile{days * customers, 1000, 1}, protocol{request: request, accepted: readCounts, isUnchecked: true})
	with, without := b.serve(ctx, "dedup serve, with a ledger", b.meterUnder(checksRule+ledger), l), b.serve(ctx, "dedup serve", b.meterUnder(checksRule), l)
	with.want, without.want = l.records, l.records
	added, err := addedSize(with, without)
	return []row{{measure: "a ledger's row, with a group of 36 bytes and a sum of 9 digits", unit: plainBytes, product: added.per(l.records)}}, err
}

// addedSize returns how much larger the first meter's snapshot is than the second's.
func addedSize(with, without contender) (sample, error) {
	results, err := compare(1, with, without)
	if err != nil {
		return nil, err
	}
	return sample{results[0].live.median() - results[1].live.median()}, nil
}

// meterUnder starts an HTTP meter whose trials have the size of its snapshot.
func (b *bench) meterUnder(rule string) starter {
	return func(ctx context.Context, state string) (server, error) {
		s, err := b.serveSpec(ctx, "{"+rule+"}", "--state", state)
		s.inspect = func(t *trial) error {
			size, err := downloadTo(ctx, io.Discard, s, "/v1/snapshot")
			t.live = float64(size)
			return err
		}
		return s, err
	}
}
