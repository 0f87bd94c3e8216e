package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"metering.dev/dedup/hack/internal/ledgercheck"
	"metering.dev/dedup/hack/internal/traffic"
)

const (
	billingGroups = 50_000

	plainRule  = "match: {type: SpecificFields, fields: [id]}"
	checksRule = "match: {type: SpecificFields, fields: [id], conflictFields: [customer, data.input]}, " +
		"ageLimit: {field: time, format: ISO8601, maxAge: 29d, maxAhead: 1h}"
	billingRule = checksRule + ", ledger: {groupBy: [customer], sum: [data.input, data.cost]}"

	// verdictsQuery decides the records of a file as billingRule does, given that none is too old.
	verdictsQuery = `SELECT json AS record, CASE
			WHEN n = first(n) OVER copies THEN 'ACCEPTED'
			WHEN compared = first(compared) OVER copies THEN 'DUPLICATE'
			ELSE 'CONFLICT' END AS verdict
		FROM (SELECT json, json->>['customer', '$.data.input'] AS compared, row_number() OVER () AS n FROM read_ndjson_objects('%s'))
		WINDOW copies AS (PARTITION BY json->>'id' ORDER BY n)`
)

var billingLedger = ledgercheck.Rule{GroupBy: []string{"customer"}, Sum: []string{"data.input", "data.cost"}, TimeField: "time"}

// billingBench measures the same traffic under plainRule and under billingRule.
type billingBench struct {
	*bench
	in input
	// want is the ledger that every turn under billingRule must give.
	want ledgercheck.Totals
}

func (b *bench) billing(ctx context.Context) (t table, err error) {
	events, records := ndjson, b.scaled(2_000_000)
	// Events are a millisecond apart, and the last must not be too far ahead.
	start := time.Now().UTC().Add(-time.Duration(records) * time.Millisecond).Truncate(time.Hour)
	events.customers, events.start, events.hasConflicts = billingGroups, start, true
	in, err := b.input(ctx, events, records)
	if err != nil {
		return t, err
	}
	want, err := billingLedger.TotalQuery(ctx, b.duckDB, fmt.Sprintf(verdictsQuery, strings.ReplaceAll(in.path, "'", "''")))
	if err != nil {
		return t, err
	}
	log.Printf("DuckDB's ledger has %d rows", want.Rows())
	m := billingBench{b, in, want}
	t.title = fmt.Sprintf("Conflicts, an age limit and a ledger of %s groups, on %s events", grouped(billingGroups), grouped(in.records))
	for _, measure := range []func(context.Context) ([]row, error){m.inBatch, m.overHTTP, m.onKafka} {
		rows, err := measure(ctx)
		if err != nil {
			return t, err
		}
		t.rows = append(t.rows, rows...)
	}
	return t, nil
}

func (m billingBench) rates(measure string, plain, full result) []row {
	return []row{
		{measure, perSecond, full.seconds.rates(m.in.records), "without them", plain.seconds.rates(m.in.records), ratioAtLeast(0.7)},
		{"its peak RSS", mebibytes, full.peakRSS, "without them", plain.peakRSS, target{}},
	}
}

func (m billingBench) inBatch(ctx context.Context) ([]row, error) {
	path := m.path("ledger.json")
	c := m.dedupRun(manifestOf("{"+billingRule+"}"), m.in)
	c.name, c.args = "dedup run, with a ledger", append(c.args, "--ledger", path)
	full := m.commandContender(ctx, m.in, c)
	checked := contender{full.name, full.want, func() (trial, error) {
		defer os.Remove(path)
		t, err := full.try()
		if err != nil {
			return t, err
		}
		ledger, err := os.ReadFile(path)
		if err != nil {
			return t, err
		}
		return t, m.want.Check(ledger)
	}}
	results, err := compare(m.rounds, m.commandContender(ctx, m.in, m.dedupRun(byID, m.in)), checked)
	if err != nil {
		return nil, err
	}
	return m.rates("`dedup run`", results[0], results[1]), nil
}

func (m billingBench) overHTTP(ctx context.Context) ([]row, error) {
	l := prepare(loadProfile{m.in.records, 1000, 4}, protocol{request: m.in.postRecords, accepted: readCounts})
	under := func(rule string) starter {
		return func(ctx context.Context, state string) (server, error) {
			s, err := m.meterUnder(rule)(ctx, state)
			sizeSnapshot := s.inspect
			s.inspect = func(t *trial) error { return errors.Join(sizeSnapshot(t), m.checkLedger(ctx, s, rule)) }
			return s, err
		}
	}
	results, err := compare(m.rounds, m.serve(ctx, "dedup serve", under(plainRule), l), m.serve(ctx, "dedup serve, with a ledger", under(billingRule), l))
	if err != nil {
		return nil, err
	}
	// The ledger's size depends on its groups and not on the keys, so its share is shown too.
	unsummed, err := compare(1, m.serve(ctx, "dedup serve, with all but a ledger", under(checksRule), l))
	if err != nil {
		return nil, err
	}
	plain, full, keys := results[0], results[1], distinct(m.in.records)
	addedBy := func(r result) sample { return sample{r.live.median() - plain.live.median()}.per(keys) }
	return append(m.rates("HTTP, 1,000 a request, 4 connections", plain, full),
		row{"its snapshot a key, the error output and the ledger included", plainBytes, full.live.per(keys), "without them", plain.live.per(keys), target{}},
		row{measure: "what all three add to each key", unit: plainBytes, product: addedBy(full), target: atMost(10)},
		row{measure: "of which conflicts and the age limit", unit: plainBytes, product: addedBy(unsummed[0])},
		row{measure: "the ledger's whole size in that snapshot", unit: mebibytes, product: sample{full.live.median() - unsummed[0].live.median()}},
	), nil
}

func (m billingBench) onKafka(ctx context.Context) ([]row, error) {
	t, err := m.onBroker(ctx, "", m.drainRates)
	return t.rows, err
}

func (m billingBench) drainRates(ctx context.Context) ([]row, error) {
	input := traffic.Flow{Input: "usage", ByKey: true}
	if err := m.broker.CreateTopic(ctx, input.Input, kafkaPartitions, nil); err != nil {
		return nil, err
	}
	want, _, err := m.produce(ctx, input.Input, m.in.records, m.in.usageAt)
	if err != nil {
		return nil, err
	}
	under := func(rule string) consumerStarter {
		return func(ctx context.Context, f traffic.Flow, state string) (server, error) {
			s, err := m.serveSpec(ctx, fmt.Sprintf("{%s, streaming: {http: {acceptRecords: false}, kafka: {%s}}}", rule, m.kafkaSettings(f)), "--state", state)
			s.inspect = func(*trial) error { return m.checkLedger(ctx, s, rule) }
			return s, err
		}
	}
	plain := m.drainer(ctx, "a Kafka replica", input, want, under(plainRule))
	// A broker is slow until Java has compiled it.
	if _, err := compare(1, plain); err != nil {
		return nil, err
	}
	results, err := compare(m.rounds, plain, m.drainer(ctx, "a Kafka replica, with a ledger", input, want, under(billingRule)))
	if err != nil {
		return nil, err
	}
	return m.rates(fmt.Sprintf("Kafka, %d partitions, `partitionedByKey`", kafkaPartitions), results[0], results[1]), nil
}

func (m billingBench) checkLedger(ctx context.Context, meter server, rule string) error {
	if rule != billingRule {
		return nil
	}
	ledger, err := download(ctx, meter, "/v1/ledger")
	if err != nil {
		return err
	}
	return m.want.Check(ledger)
}
