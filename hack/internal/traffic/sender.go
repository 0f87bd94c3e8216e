package traffic

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Sender writes the traffic to the input, each message once, even across a broker's restart.
type Sender struct {
	flow        Flow
	client      *kgo.Client
	drawn, sent atomic.Int64
}

// NewSender returns a sender, which the caller must close.
func (f Flow) NewSender() (*Sender, error) {
	client, err := f.Broker.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(250*time.Millisecond))
	return &Sender{flow: f, client: client}, err
}

// Close ends the sender's connections.
func (s *Sender) Close() { s.client.Close() }

// Sent returns how many messages the broker has acknowledged.
func (s *Sender) Sent() int { return int(s.sent.Load()) }

func (s *Sender) draw(n int) []*kgo.Record {
	first := int(s.drawn.Add(int64(n))) - n
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = s.flow.record(first + i)
	}
	return records
}

// Send returns when the next n messages are on the input.
func (s *Sender) Send(ctx context.Context, n int) error {
	if err := s.client.ProduceSync(ctx, s.draw(n)...).FirstErr(); err != nil {
		return err
	}
	s.sent.Add(int64(n))
	return nil
}

// Stream sends at up to this rate until stop is called.
func (s *Sender) Stream(ctx context.Context, perSecond int) (stop func() error) {
	const ticksPerSecond = 20
	streaming, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		var err error
		for ticks := time.Tick(time.Second / ticksPerSecond); err == nil && streaming.Err() == nil; <-ticks {
			err = s.Send(ctx, max(1, perSecond/ticksPerSecond))
		}
		ended <- err
	}()
	return func() error {
		cancel()
		return <-ended
	}
}

// SendByKcat is Send by another client, with each kind of compression.
func (s *Sender) SendByKcat(ctx context.Context, n int) error {
	lines := map[int32][]byte{}
	for _, r := range s.draw(n) {
		// All the messages of a kcat have the same headers, so the key tells them apart.
		lines[r.Partition] = fmt.Appendf(lines[r.Partition], "position-%s\t%s\n", r.Headers[0].Value, r.Value)
	}
	codecs := []string{"gzip", "snappy", "lz4", "zstd", "none"}
	for partition, text := range lines {
		_, err := s.flow.kcat(ctx, bytes.NewReader(text), "-P", "-t", s.flow.Input, "-p", strconv.Itoa(int(partition)),
			"-K", "\t", "-H", "client=kcat", "-z", codecs[int(partition)%len(codecs)], "-X", "enable.idempotence=true")
		if err != nil {
			return err
		}
	}
	s.sent.Add(int64(n))
	return nil
}
