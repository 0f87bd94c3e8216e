package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

const (
	// claimHeader is the last header of a repartitioned message. It holds the record's key
	// and the place in the input that it came from.
	claimHeader = "dedup.claim"
	claimFormat = 1
	// claimRoom is more than that header can take.
	claimRoom = 512
	// keptOfCut is how much of a record is kept in an entry that cannot hold it all.
	keptOfCut = 1 << 10
)

// partitionOf must never change. It reads a key's end, since the store needs the beginnings
// of its keys evenly spread.
func partitionOf(k key.Fingerprint, partitions int32) int32 {
	return int32(binary.BigEndian.Uint64(k[8:]) % uint64(partitions)) //nolint:gosec // The count is positive, and the remainder less.
}

// attachClaim readies a message of the input for the repartition topic.
func attachClaim(message *kgo.Record, k key.Fingerprint) {
	claim := append(make([]byte, 0, 32+len(message.Topic)), claimFormat)
	claim = binary.AppendVarint(binary.AppendVarint(append(claim, k[:]...), int64(message.Partition)), message.Offset)
	// Fetched messages' headers may share one array.
	message.Headers = append(slices.Clip(message.Headers), kgo.RecordHeader{Key: claimHeader, Value: append(claim, message.Topic...)})
}

// detachClaim makes a repartitioned message the one of the input again, and returns its key.
func detachClaim(message *kgo.Record, input string) (key.Fingerprint, error) {
	last := len(message.Headers) - 1
	if last < 0 || message.Headers[last].Key != claimHeader {
		return key.Fingerprint{}, errForeign
	}
	in := decoder{rest: message.Headers[last].Value}
	if err := in.format(claimFormat); err != nil {
		return key.Fingerprint{}, err
	}
	k, partition, offset := in.key(), in.varint(), in.varint()
	if in.err != nil {
		return k, in.err
	}
	if string(in.rest) != input {
		input = string(in.rest)
	}
	message.Topic, message.Partition, message.Offset, message.Headers = input, int32(partition), offset, message.Headers[:last] //nolint:gosec // It was written from 32 bits.
	return k, nil
}

var (
	errForeign = errors.New("the meter did not write it")
	errEmpty   = errors.New("the message is empty")
)

// sizeOf is no less than the size of an uncompressed batch that holds only the message.
func sizeOf(message *kgo.Record) int {
	size := 128 + len(message.Key) + len(message.Value)
	for _, header := range message.Headers {
		size += 2*binary.MaxVarintLen32 + len(header.Key) + len(header.Value)
	}
	return size
}

// tooLargeError keeps a record that could not be written out from using up its key.
type tooLargeError struct{ size, limit int }

func (e tooLargeError) Error() string {
	return fmt.Sprintf("the message takes %d bytes uncompressed, and the output topic's max.message.bytes allows %d", e.size, e.limit)
}

func (tooLargeError) Unwrap() error { return record.ErrTooLarge }

// recordOf does the framing: a message is one JSON record.
func recordOf(message *kgo.Record, outputLimit int) record.Record {
	r := record.Record{Bytes: message.Value, Line: 1}
	switch size := sizeOf(message); {
	case len(message.Value) == 0:
		r.Err = errEmpty
	case len(message.Value) > record.MaxSize:
		r.Err = record.ErrTooLarge
	case size > outputLimit:
		r.Err = tooLargeError{size, outputLimit}
	}
	return r
}

// entry is a value of the error topic.
type entry struct {
	engine.Rejection
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Cut is set if the record is only the beginning of the message's value.
	Cut bool `json:"cut,omitzero"`
}

// rejectionOf returns the error topic's message for one of the input. To fit the limit, it
// cuts the record, and then leaves out the key and the headers.
func rejectionOf(message *kgo.Record, verdict engine.Verdict, limit int) (_ *kgo.Record, err error) {
	out := &kgo.Record{Key: message.Key, Headers: message.Headers, Partition: message.Partition}
	verdict.Message = string(cut([]byte(verdict.Message)))
	encode := func(text []byte) ([]byte, error) {
		e := entry{verdict.Rejection(record.Record{Line: 1}, message.Offset), message.Topic, message.Partition, message.Offset, len(text) < len(message.Value)}
		e.SetRecord(text)
		return json.Marshal(&e, jsontext.AllowInvalidUTF8(true))
	}
	if verdict.Code != engine.RecordTooLarge && len(message.Value) < limit {
		if out.Value, err = encode(message.Value); err != nil || sizeOf(out) <= limit {
			return out, err
		}
	}
	if out.Value, err = encode(cut(message.Value)); sizeOf(out) > limit {
		out.Key, out.Headers = nil, nil
	}
	return out, err
}

// cut does not end within a character, which would turn readable text into base64.
func cut(text []byte) []byte {
	if len(text) <= keptOfCut {
		return text
	}
	end := keptOfCut
	for end > keptOfCut-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}
