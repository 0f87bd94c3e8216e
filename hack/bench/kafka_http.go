package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/hack/internal/traffic"
)

// loneInterval is the pause before each lone record. A partition that gets them more often makes them wait.
const loneInterval = 500 * time.Millisecond

func (b *bench) kafkaHTTP(ctx context.Context) (table, error) {
	return b.onBroker(ctx, "HTTP in and out of a Kafka meter, with one replica and the broker on one machine", b.queuedRequests, b.loneRecords)
}

func (b *bench) queuedRequests(ctx context.Context) ([]row, error) {
	bulk := loadProfile{records: b.scaled(2_000_000), perRequest: 1000, connections: 4}
	lone := loadProfile{records: b.scaled(2000), perRequest: 1, connections: 1}
	contenders := []contender{b.queuer(ctx, bulk), b.queuer(ctx, lone)}
	// A broker is slow until Java has compiled it.
	if _, err := compare(1, contenders...); err != nil {
		return nil, err
	}
	results, err := compare(b.rounds, contenders...)
	if err != nil {
		return nil, err
	}
	return []row{
		{measure: bulk.String() + ", from the first request to the last commit on the output topic", unit: perSecond, product: results[0].seconds.rates(bulk.records), target: atLeast(100_000)},
		{measure: "its peak RSS", unit: mebibytes, product: results[0].peakRSS},
		{measure: "a lone request's median time to its 202", unit: milliseconds, product: results[1].latency, target: atMost(0.010)},
	}, nil
}

// queuer makes a contender of a meter that takes requests and writes to an output topic.
func (b *bench) queuer(ctx context.Context, profile loadProfile) contender {
	l := prepare(profile, protocol{request: ndjson.postRecords, accepted: readQueued, isUnchecked: true})
	var want outcome
	for position := range profile.records {
		if m := ndjson.usageAt(position); m.resent {
			want.rejected.add(nil, nil)
		} else {
			want.accepted.add(nil, m.value)
		}
	}
	return contender{"dedup serve, " + profile.String(), want.accepted.messages, func() (trial, error) {
		return b.withReplica(ctx, traffic.Flow{}, "{}", func(f traffic.Flow, s server) (trial, error) { return b.queue(ctx, f, s, l, want) })
	}}
}

// withReplica measures a new meter with these settings under http, once it is ready.
func (b *bench) withReplica(ctx context.Context, f traffic.Flow, settings string, measure func(traffic.Flow, server) (trial, error)) (t trial, err error) {
	f, err = b.newFlow(ctx, f)
	if err != nil {
		return t, err
	}
	if err := writeToken(b.path("token"), token); err != nil {
		return t, err
	}
	s, err := b.serveKafka(ctx, fmt.Sprintf("{http: %s, kafka: {%s}}", settings, b.kafkaSettings(f)), "--state", b.path(f.Group), "--token-file", b.path("token"))
	if err != nil {
		return t, err
	}
	err = awaitDrained(ctx, f, s)
	if err == nil {
		syscall.Sync()
		t, err = measure(f, s)
	}
	s.stop()
	return t, errors.Join(err, b.deleteFlow(ctx, f))
}

// queue times a load until all its verdicts are committed, and checks them.
func (b *bench) queue(ctx context.Context, f traffic.Flow, s server, l load, want outcome) (t trial, err error) {
	before, err := b.broker.Admin.ListEndOffsets(ctx, f.Output, f.Errors)
	if err != nil {
		return t, err
	}
	start := time.Now()
	t, err = l.send(ctx, s.address)
	if err == nil {
		err = awaitDrained(ctx, f, s)
	}
	t.elapsed = time.Since(start)
	if err == nil {
		t.peakRSS, err = s.peakRSS()
	}
	if err == nil {
		t.accepted, err = b.checkOutcome(ctx, f, before, want)
	}
	return t, err
}

// readQueued fails unless the meter has queued every record of the request.
func readQueued(responses *bufio.Reader, records int) (int, error) {
	response, err := http.ReadResponse(responses, nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	var counts struct{ Queued int }
	if json.Unmarshal(body, &counts) != nil || response.StatusCode != http.StatusAccepted || counts.Queued != records {
		return 0, fmt.Errorf("%d records got %s: %s", records, response.Status, body)
	}
	return counts.Queued, nil
}

func (b *bench) loneRecords(ctx context.Context) ([]row, error) {
	records := max(3, int(40*b.scale))
	results, err := compare(b.rounds, contender{"dedup serve, lone records", records, func() (trial, error) { return b.relay(ctx, records) }})
	if err != nil {
		return nil, err
	}
	measure := fmt.Sprintf("a lone record's median time from the input topic to the receiver, with repartitioning, %v after the one before", loneInterval)
	return []row{{measure: measure, unit: milliseconds, product: results[0].latency, target: atMost(0.150)}}, nil
}

// relay runs a meter that delivers what comes from a new input topic.
func (b *bench) relay(ctx context.Context, records int) (trial, error) {
	// A meter that repeats a record does not block the receiver.
	delivered := make(chan []byte, 2*records)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // One that is cut short fails the comparison.
		delivered <- bytes.TrimSpace(body)
	}))
	defer receiver.Close()
	input := fmt.Sprint("lone-", time.Now().UnixNano())
	if err := b.broker.CreateTopic(ctx, input, kafkaPartitions, nil); err != nil {
		return trial{}, err
	}
	t, err := b.withReplica(ctx, traffic.Flow{Input: input}, fmt.Sprintf("{output: {url: %q}}", receiver.URL), func(traffic.Flow, server) (trial, error) {
		return b.timeEach(ctx, input, records, delivered)
	})
	if err == nil && len(delivered) > 0 {
		err = fmt.Errorf("%s was delivered again", <-delivered)
	}
	return t, err
}

// timeEach produces records one at a time. A record's time starts before the broker has it.
func (b *bench) timeEach(ctx context.Context, input string, records int, delivered <-chan []byte) (trial, error) {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	client, err := b.broker.Client(kgo.DefaultProduceTopic(input), kgo.ProducerLinger(0))
	if err != nil {
		return trial{}, err
	}
	defer client.Close()
	var latencies sample
	began := time.Now()
	for event := range records {
		time.Sleep(loneInterval)
		m, sent := bareEvent(event, false), time.Now()
		if err := client.ProduceSync(ctx, kgo.KeySliceRecord(m.key, m.value)).FirstErr(); err != nil {
			return trial{}, err
		}
		select {
		case got := <-delivered:
			if !bytes.Equal(got, m.value) {
				return trial{}, fmt.Errorf("%s was delivered in place of %s", got, m.value)
			}
			latencies = append(latencies, time.Since(sent).Seconds())
		case <-ctx.Done():
			return trial{}, fmt.Errorf("%s was not delivered: %w", m.value, ctx.Err())
		}
	}
	return trial{answer: answer{accepted: len(latencies)}, elapsed: time.Since(began), latency: latencies.median()}, nil
}
