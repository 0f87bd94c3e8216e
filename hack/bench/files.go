package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
)

const (
	allFields = "{apiVersion: dedup.metering.dev/v1alpha1, kind: Deduplicator, metadata: {name: bench}}"
	byID      = "{apiVersion: dedup.metering.dev/v1alpha1, kind: Deduplicator, metadata: {name: bench}, spec: {match: {type: SpecificFields, fields: [id]}}}"
)

// The fastest queries found that keep each id's first record, in order and unchanged.
const (
	ndjsonQuery = `copy (
		select arg_min(json, n) from (select json, row_number() over () n from read_ndjson_objects('%s'))
		group by json->>'id' order by min(n)
	) to '%s' (format csv, header false, quote '', escape '', delimiter '\t')`
	csvQuery = `create table events as from read_csv('%s', header = true, all_varchar = true);
	copy (from events where rowid in (select min(rowid) from events group by id) order by rowid) to '%s' (header)`
)

func (b *bench) files(ctx context.Context) (table, error) {
	records := b.scaled(2_000_000)
	t := table{title: fmt.Sprintf("Files of %s events", grouped(records))}
	for _, c := range []struct {
		name, manifest string
		format         format
		records        int
		peers          func(input) []command
		speed, memory  target
	}{
		{"NDJSON by `id`", byID, ndjson, records, b.duckDBWith(ndjsonQuery), ratioAtLeast(3), atMost(256 << 20)},
		// At this size the keys no longer all stay in memory.
		{"three times as much NDJSON by `id`", byID, ndjson, 3 * records, b.duckDBWith(ndjsonQuery), target{}, target{}},
		{"NDJSON with varied members, by `id`", byID, varied, records, b.duckDBWith(ndjsonQuery), target{}, target{}},
		{"NDJSON by all fields", allFields, ndjson, records, b.everyAwk, ratioAtLeast(2), target{}},
		{"CSV by `id`", byID, csv, records, b.duckDBWith(csvQuery), ratioAtLeast(1), target{}},
	} {
		in, err := b.input(ctx, c.format, c.records)
		if err != nil {
			return t, err
		}
		contenders := []contender{b.commandContender(ctx, in, b.dedupRun(c.manifest, in))}
		for _, peer := range c.peers(in) {
			contenders = append(contenders, b.commandContender(ctx, in, peer))
		}
		results, err := compare(b.rounds, contenders...)
		if err != nil {
			return t, fmt.Errorf("%s: %w", c.name, err)
		}
		product, peer := results[0], fastest(results[1:])
		t.rows = append(t.rows,
			b.charted("Files: "+c.name, row{c.name + ": records", perSecond, product.seconds.rates(c.records), peer.name, peer.seconds.rates(c.records), c.speed}),
			row{c.name + ": time", seconds, product.seconds, peer.name, peer.seconds, target{}},
			row{c.name + ": peak RSS", mebibytes, product.peakRSS, peer.name, peer.peakRSS, c.memory})
	}
	cost, err := b.costOfVariety(ctx, records)
	t.rows = append(t.rows, cost...)
	return t, err
}

// costOfVariety compares dedup with itself, on events that it cannot read by a template of earlier ones.
func (b *bench) costOfVariety(ctx context.Context, records int) (rows []row, err error) {
	for _, rule := range []struct {
		name, manifest string
		cpu            target
	}{
		{"by `id`", byID, ratioAtMost(1.2)},
		{"by all fields", allFields, target{}},
	} {
		var contenders []contender
		for _, f := range []format{varied, ndjson} {
			in, err := b.input(ctx, f, records)
			if err != nil {
				return nil, err
			}
			contenders = append(contenders, b.commandContender(ctx, in, b.dedupRun(rule.manifest, in)).byCountAlone())
		}
		results, err := compare(2*b.rounds+1, contenders...)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{"varied members, " + rule.name + ": processor time", seconds, results[0].cpu, "the same members", results[1].cpu, rule.cpu})
	}
	return rows, nil
}

func fastest(results []result) result {
	return slices.MinFunc(results, func(a, b result) int { return cmp.Compare(a.seconds.median(), b.seconds.median()) })
}

func (b *bench) dedupRun(manifest string, in input) command {
	return command{name: "dedup run", args: []string{b.dedup, "run", "-f", "-", "--output", b.outputFor(in), in.path}, stdin: manifest}
}

func (b *bench) duckDBWith(query string) func(input) []command {
	return func(in input) []command {
		sql := fmt.Sprintf(query, filepath.Base(in.path), filepath.Base(b.outputFor(in)))
		return []command{{name: "DuckDB", args: []string{b.duckDB, "-c", sql}}}
	}
}

func (b *bench) everyAwk(in input) (commands []command) {
	for _, awk := range b.awks {
		commands = append(commands, command{name: filepath.Base(awk), args: []string{awk, "!seen[$0]++", in.path}, toStdout: true})
	}
	return commands
}
