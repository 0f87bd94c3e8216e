package main

import (
	"context"
	"fmt"
)

func (b *bench) growth(ctx context.Context) (table, error) {
	few := b.scaled(2_000_000)
	var contenders []contender
	for _, records := range []int{few, 10 * few} {
		in, err := b.input(ctx, ndjson, records)
		if err != nil {
			return table{}, err
		}
		contenders = append(contenders, b.commandContender(ctx, in, b.dedupRun(byID, in)))
	}
	results, err := compare(b.rounds, contenders...)
	if err != nil {
		return table{}, err
	}
	small, large, against := results[0], results[1], grouped(few)+" events"
	return table{fmt.Sprintf("A file of %s events, by `id`", grouped(10*few)), []row{
		{"time", seconds, large.seconds, against, small.seconds, ratioAtMost(13)},
		{"peak RSS", mebibytes, large.peakRSS, against, small.peakRSS, atMost(512 << 20)},
		{measure: "its temporary file a key", unit: plainBytes, product: large.stored.per(distinct(10 * few))},
	}}, nil
}
