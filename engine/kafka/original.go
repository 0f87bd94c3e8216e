package kafka

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/localstate"
)

// A conflict's entry holds its record as JSON. It keeps the original message too, so that a replay puts the
// same key, headers and bytes on the output topic as if the message had been accepted at once.

const originalFormat = 1

// Original returns nil for a record that came by HTTP, whose message is made from the record alone.
func (r *outcome) Original(i int) []byte {
	message := r.due[i]
	if isPosted(message) {
		return nil
	}
	dst := appendNullable(binary.AppendVarint([]byte{originalFormat}, int64(message.Partition)), message.Key)
	dst = binary.AppendVarint(dst, int64(len(message.Headers)))
	for _, header := range message.Headers {
		dst = appendNullable(appendField(dst, header.Key), header.Value)
	}
	if bytes.Equal(message.Value, r.records[i].Bytes) {
		return dst
	}
	return appendNullable(dst, message.Value)
}

// appendNullable is [appendField], except that nil has the length -1, as in Kafka.
func appendNullable(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return appendField(dst, field)
}

func (d *decoder) nullable() []byte {
	if size, n := binary.Varint(d.rest); size == -1 {
		d.skip(n, true)
		return nil
	}
	return d.field()
}

// replayedMessages returns the output topic's messages for conflicts that have been replayed.
func (o *ownership) replayedMessages(all []localstate.Replayed) (messages []*kgo.Record, _ error) {
	for _, replayed := range all {
		message := &kgo.Record{Topic: o.meter.config.OutputTopic, Partition: o.partition.number}
		if err := restore(message, replayed); err != nil {
			return nil, fmt.Errorf("its message cannot be read, because %w", err)
		}
		if size := sizeOf(message); size > o.topics.outputLimit {
			return nil, tooLargeError{size, o.topics.outputLimit}
		}
		messages = append(messages, message)
	}
	return messages, nil
}

func restore(message *kgo.Record, from localstate.Replayed) (err error) {
	message.Value = from.Record.Bytes
	if from.Original == nil {
		for name, value := range decide.HeadersIn(from.Record.Metadata) {
			message.Headers = append(message.Headers, kgo.RecordHeader{Key: name, Value: value})
		}
		if from.Record.Header != nil {
			message.Value, err = from.Record.AppendJSON(nil)
		}
		return err
	}
	in := decoder{rest: from.Original}
	if err := in.format(originalFormat); err != nil {
		return err
	}
	message.Partition, message.Key = int32(in.varint()), in.nullable() //nolint:gosec // It was written from 32 bits.
	for headers := in.varint(); headers > 0 && in.err == nil; headers-- {
		message.Headers = append(message.Headers, kgo.RecordHeader{Key: string(in.field()), Value: in.nullable()})
	}
	if len(in.rest) > 0 {
		message.Value = in.nullable()
	}
	return in.err
}
