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
	// keyHeader is the last header of a repartitioned message. It holds the record's key and the message's
	// topic, partition and offset in the input. See [posted] for a record that came by HTTP.
	keyHeader       = "dedup.claim"
	keyHeaderFormat = 1
	// keyHeaderMaxBytes is an upper bound on that header's size.
	keyHeaderMaxBytes = 512
	// truncatedBytes is how much of a record is kept in an error entry that cannot hold all of it.
	truncatedBytes = 1 << 10
)

// partitionOf must never change. It uses a key's last bytes, since the store needs the first bytes of
// its keys to be evenly distributed.
func partitionOf(k key.Fingerprint, partitions int32) int32 {
	return int32(binary.BigEndian.Uint64(k[8:]) % uint64(partitions)) //nolint:gosec // The count is positive, and the remainder less.
}

// keyHeaders is the memory for the key headers of many messages, which saves two allocations for each.
type keyHeaders struct {
	lists  []kgo.RecordHeader
	values []byte
}

// newKeyHeaders allocates all that the messages can need, since a slice that grew would keep its earlier arrays in use.
func newKeyHeaders(messages []*kgo.Record) *keyHeaders {
	var headers, bytes int
	for _, message := range messages {
		headers += len(message.Headers) + 1
		bytes += 1 + keySize + binary.MaxVarintLen32 + binary.MaxVarintLen64 + len(message.Topic)
	}
	return &keyHeaders{make([]kgo.RecordHeader, 0, headers), make([]byte, 0, bytes)}
}

// attach prepares an input message for the repartition topic.
func (h *keyHeaders) attach(message *kgo.Record, k key.Fingerprint) {
	list, value := len(h.lists), len(h.values)
	h.values = appendKeyHeader(h.values, k, message.Topic, message.Partition, message.Offset)
	h.lists = append(append(h.lists, message.Headers...), kgo.RecordHeader{Key: keyHeader, Value: slices.Clip(h.values[value:])})
	message.Headers = slices.Clip(h.lists[list:])
}

func appendKeyHeader(dst []byte, k key.Fingerprint, topic string, partition int32, offset int64) []byte {
	dst = append(append(dst, keyHeaderFormat), k[:]...)
	return append(binary.AppendVarint(binary.AppendVarint(dst, int64(partition)), offset), topic...)
}

// detachKey turns a repartitioned message back into the input message, and returns its key. If input is
// the topic that the header names, that saves an allocation.
func detachKey(message *kgo.Record, input string) (key.Fingerprint, error) {
	if !hasTrailer(message, keyHeader) {
		return key.Fingerprint{}, errForeign
	}
	last := len(message.Headers) - 1
	in := decoder{rest: message.Headers[last].Value}
	if err := in.format(keyHeaderFormat); err != nil {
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

// hasTrailer reports whether a message's last header has the name.
func hasTrailer(message *kgo.Record, name string) bool {
	return len(message.Headers) > 0 && message.Headers[len(message.Headers)-1].Key == name
}

var errForeign = errors.New("the meter did not write it")

// sizeOf returns an upper bound on the size of an uncompressed batch that holds only the message.
func sizeOf(message *kgo.Record) int {
	size := 128 + len(message.Key) + len(message.Value)
	for _, header := range message.Headers {
		size += 2*binary.MaxVarintLen32 + len(header.Key) + len(header.Value)
	}
	return size
}

// tooLargeError rejects a message that the output topic would refuse, before its key is remembered.
type tooLargeError struct{ size, limit int }

func (e tooLargeError) Error() string {
	return fmt.Sprintf("the message takes %d bytes uncompressed, and the output topic's max.message.bytes allows %d (without an output topic, the error topic's)", e.size, e.limit)
}

func (tooLargeError) Unwrap() error { return record.ErrTooLarge }

// errorEntry is the value of a message in the error topic.
type errorEntry struct {
	engine.Rejection
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Cut is set if the record is only the beginning of the message's value.
	Cut bool `json:"cut,omitzero"`
}

// postedEntry is the errorEntry of a record that came by HTTP, and so has no place in the input topic.
type postedEntry struct {
	engine.Rejection
	Token string `json:"token,omitzero"`
	Cut   bool   `json:"cut,omitzero"`
}

func encodeEntry(message *kgo.Record, verdict engine.Verdict, text []byte, isCut bool) ([]byte, error) {
	if isPosted(message) {
		line, index := placeOf(message)
		// The value of a record that is too large was truncated before it was written.
		e := postedEntry{Rejection: verdict.Rejection(record.Record{Line: line}, index), Cut: isCut || verdict.Code == engine.RecordTooLarge}
		e.Source, e.Token = sourceOf(message)
		e.SetRecord(text)
		return json.Marshal(&e, jsontext.AllowInvalidUTF8(true))
	}
	e := errorEntry{verdict.Rejection(record.Record{Line: 1}, message.Offset), message.Topic, message.Partition, message.Offset, isCut}
	e.SetRecord(text)
	return json.Marshal(&e, jsontext.AllowInvalidUTF8(true))
}

// rejectionOf returns the error topic's message for an input message. Its entry shows the decoded
// record, if there is one. To fit the limit, it first shows the message's value instead, then truncates
// that, and then leaves out the key and the headers.
func rejectionOf(message *kgo.Record, decoded []byte, verdict engine.Verdict, limit int) (_ *kgo.Record, err error) {
	out := &kgo.Record{Key: message.Key, Headers: message.Headers, Partition: message.Partition}
	verdict.Message = string(truncate([]byte(verdict.Message)))
	for _, whole := range [][]byte{decoded, message.Value} {
		if len(whole) == 0 || len(whole) >= limit || verdict.Code == engine.RecordTooLarge {
			continue
		}
		out.Value, err = encodeEntry(message, verdict, whole, false)
		if err != nil || sizeOf(out) <= limit {
			return out, err
		}
	}
	out.Value, err = encodeEntry(message, verdict, truncate(message.Value), len(message.Value) > truncatedBytes)
	if sizeOf(out) > limit {
		out.Key, out.Headers = nil, nil
	}
	return out, err
}

// truncate never splits a UTF-8 character, which would make the entry hold base64 instead of text.
func truncate(text []byte) []byte {
	if len(text) <= truncatedBytes {
		return text
	}
	end := truncatedBytes
	for end > truncatedBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}
