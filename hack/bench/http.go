package main

import (
	"context"
	"fmt"
)

func (b *bench) bulkRequests(ctx context.Context) (table, error) {
	s := loadProfile{records: b.scaled(5_000_000), perRequest: 1000, connections: 4}
	unsynced := b.serve(ctx, "Redis, no persistence", b.redisWith(volatileRedis), prepare(s, redisProtocol))
	results, err := compare(b.rounds, append(b.syncedServers(ctx, s), unsynced)...)
	if err != nil {
		return table{}, err
	}
	// Individual answers can be checked only over one connection, where their order is known.
	if _, err := compare(1, b.syncedServers(ctx, loadProfile{b.scaled(1_000_000), s.perRequest, 1})...); err != nil {
		return table{}, err
	}
	product, synced, volatile := results[0], results[1], results[2]
	rates, keys := product.seconds.rates(s.records), distinct(s.records)
	return table{"HTTP by `id`, in batches, synced before each response", []row{
		b.charted("HTTP, 1,000 records a request", row{s.String(), perSecond, rates, synced.name, synced.seconds.rates(s.records), ratioAtLeast(2.5)}),
		{"the same", perSecond, rates, volatile.name, volatile.seconds.rates(s.records), ratioAtLeast(1)},
		{"its peak RSS", mebibytes, product.peakRSS, synced.name, synced.peakRSS, target{}},
		{"its peak RSS a key", plainBytes, product.peakRSS.per(keys), synced.name, synced.peakRSS.per(keys), target{}},
		{"its files a key, the error output included", plainBytes, product.stored.per(keys), synced.name, synced.stored.per(keys), target{}},
	}}, nil
}

func (b *bench) singleRecords(ctx context.Context) (table, error) {
	concurrent := loadProfile{records: b.scaled(200_000), perRequest: 1, connections: 64}
	lone := loadProfile{records: b.scaled(5000), perRequest: 1, connections: 1}
	results, err := compare(b.rounds, append(b.syncedServers(ctx, concurrent), b.syncedServers(ctx, lone)...)...)
	if err != nil {
		return table{}, err
	}
	product, peer, loneProduct, lonePeer := results[0], results[1], results[2], results[3]
	rates, peerRates := product.seconds.rates(concurrent.records), peer.seconds.rates(concurrent.records)
	return table{"HTTP by `id`, one record a request, synced before each response", []row{
		b.charted("HTTP, one record a request", row{concurrent.String(), perSecond, rates, peer.name, peerRates, ratioAtLeast(0.5)}),
		{"its processor time a request", microseconds, product.cpu.per(concurrent.records), peer.name, peer.cpu.per(concurrent.records), target{}},
		{"its median latency", milliseconds, product.latency, peer.name, peer.latency, target{}},
		{"a lone request's median latency", milliseconds, loneProduct.latency, peer.name, lonePeer.latency, target{}},
	}}, nil
}

// syncedServers returns the product, and the peer that is as durable.
func (b *bench) syncedServers(ctx context.Context, s loadProfile) []contender {
	return []contender{
		b.serve(ctx, "dedup serve", b.startMeter, prepare(s, meterProtocol)),
		b.serve(ctx, "Redis, `appendfsync always`", b.redisWith(syncedRedis), prepare(s, redisProtocol)),
	}
}

func (s loadProfile) String() string {
	return fmt.Sprintf("%s records, %s a request, %d connections", grouped(s.records), grouped(s.perRequest), s.connections)
}
