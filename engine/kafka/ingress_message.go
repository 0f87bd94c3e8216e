package kafka

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

const (
	// verdictHeader takes the place of [keyHeader] for an invalid record. It holds the record's offset and
	// source, as described at [posted], and its verdict. An owner that does not know it rejects the message too.
	verdictHeader       = "dedup.verdict"
	verdictHeaderFormat = 1
	// rowHeader comes before either, and holds a CSV row and its header. The row's JSON object may have
	// other fields, so replay, forget and [ownership.reread] need the row itself.
	rowHeader = "dedup.row"
)

// posted is a record that came by HTTP.
//
// Its message has the format of a repartitioned one, so that an owner of any version can decide it. The
// value is the record as JSON, and the headers are those that the rule has read. Instead of a place in the input
// topic, its [keyHeader] has the result of [joinSource] as the topic, the key's own partition, and a
// negative offset that holds the record's line and index.
type posted struct {
	record    *record.Record
	index     int
	partition int32
	// key is set if the verdict is [engine.Accepted].
	key     key.Fingerprint
	verdict *engine.Verdict
}

func (p posted) offset() int64 { return ^(int64(p.record.Line)<<32 | int64(p.index)) }

// isPosted reports whether a message whose last header has been detached came by HTTP.
func isPosted(message *kgo.Record) bool { return message.Offset < 0 }

func placeOf(message *kgo.Record) (line int, index int64) {
	return int(^message.Offset >> 32), ^message.Offset & math.MaxUint32
}

// sourceSeparator is in no header's value and in no token's name.
const sourceSeparator = "\n"

// joinSource returns what a request's messages say about it.
func joinSource(idempotencyKey, tokenName string) string {
	if tokenName == "" {
		return idempotencyKey
	}
	return idempotencyKey + sourceSeparator + tokenName
}

// sourceOf takes a message that came by HTTP.
func sourceOf(message *kgo.Record) (idempotencyKey, tokenName string) {
	idempotencyKey, tokenName, _ = strings.Cut(message.Topic, sourceSeparator)
	return idempotencyKey, tokenName
}

// TokenName returns "" for a message from the input topic.
func (r *outcome) TokenName(i int) (name string) {
	if isPosted(r.due[i]) {
		_, name = sourceOf(r.due[i])
	}
	return name
}

// postedEncoder makes the messages of one request.
type postedEncoder struct {
	topic, source string
	// limit is the size of the largest message that may be output.
	limit int
	// keepsRows adds the [rowHeader] to valid records, and keepsInvalidRows to the others that can be read.
	keepsRows, keepsInvalidRows bool
	// encodedHeader is the stored form of the last CSV header.
	header        *record.Header
	encodedHeader []byte
}

// postedMessage lets the usual message take one allocation.
type postedMessage struct {
	kgo.Record
	headers [1]kgo.RecordHeader
	trailer [72]byte
}

// encode changes the verdict of a record that is too large for the topics.
func (e *postedEncoder) encode(p posted) *kgo.Record {
	m := &postedMessage{}
	message := &m.Record
	message.Topic, message.Partition, message.Value, message.Headers = e.topic, p.partition, p.record.Bytes, m.headers[:0]
	if p.record.Metadata != "" {
		for name, value := range decide.HeadersIn(p.record.Metadata) {
			message.Headers = append(message.Headers, kgo.RecordHeader{Key: name, Value: value})
		}
	}
	// A row that cannot be read has no JSON form.
	if code := p.verdict.Code; p.record.Header != nil && code != engine.MalformedRecord && code != engine.RecordTooLarge {
		message.Value, _ = p.record.AppendJSON(make([]byte, 0, 2*len(p.record.Bytes))) // It has passed CheckJSON.
		if e.keepsRows && code == engine.Accepted || e.keepsInvalidRows {
			message.Headers = append(message.Headers, kgo.RecordHeader{Key: rowHeader, Value: e.encodeRow(p.record)})
		}
	}
	size := sizeOf(message)
	message.Headers = append(message.Headers, e.trailer(m.trailer[:0], p))
	if size = max(size, sizeOf(message)-keyHeaderMaxBytes); size > e.limit {
		*p.verdict = decide.Unreadable(tooLargeError{size, e.limit})
		message.Value, message.Headers = truncate(p.record.Bytes), append(m.headers[:0], e.trailer(nil, p))
	}
	return message
}

func (e *postedEncoder) trailer(dst []byte, p posted) kgo.RecordHeader {
	if p.verdict.Code == engine.Accepted {
		return kgo.RecordHeader{Key: keyHeader, Value: appendKeyHeader(dst, p.key, e.source, p.partition, p.offset())}
	}
	dst = binary.AppendVarint(append(dst, verdictHeaderFormat), p.offset())
	dst = appendField(appendField(dst, e.source), string(p.verdict.Code))
	return kgo.RecordHeader{Key: verdictHeader, Value: append(dst, truncate([]byte(p.verdict.Message))...)}
}

func (e *postedEncoder) encodeRow(row *record.Record) []byte {
	if row.Header != e.header {
		e.header, e.encodedHeader = row.Header, row.Header.Encode()
	}
	dst := make([]byte, 0, binary.MaxVarintLen32+len(e.encodedHeader)+len(row.Bytes))
	return append(appendField(dst, e.encodedHeader), row.Bytes...)
}

func appendField[T string | []byte](dst []byte, field T) []byte {
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// field reads what [appendField] has written.
func (d *decoder) field() []byte {
	size := d.varint()
	if size < 0 || size > int64(len(d.rest)) {
		d.skip(0, false)
		return nil
	}
	field := d.rest[:size]
	d.rest = d.rest[size:]
	return field
}

// postedRows holds the [rowHeader] of a transaction's messages.
type postedRows struct {
	encoded map[*kgo.Record][]byte
	// header is the last one that was decoded, which the rows of one request share.
	header        *record.Header
	encodedHeader []byte
}

// detach is [detachKey] for any message of the repartition topic. If that is an invalid record from HTTP,
// it returns the verdict instead of a key.
func (d *messageDecoder) detach(message *kgo.Record, input string) (k key.Fingerprint, verdict *engine.Verdict, err error) {
	if hasTrailer(message, verdictHeader) {
		verdict, err = detachVerdict(message)
	} else {
		k, err = detachKey(message, input)
	}
	if isPosted(message) && hasTrailer(message, rowHeader) {
		if d.rows.encoded == nil {
			d.rows.encoded = map[*kgo.Record][]byte{}
		}
		last := len(message.Headers) - 1
		d.rows.encoded[message], message.Headers = message.Headers[last].Value, message.Headers[:last]
	}
	return k, verdict, err
}

func detachVerdict(message *kgo.Record) (*engine.Verdict, error) {
	last := len(message.Headers) - 1
	in := decoder{rest: message.Headers[last].Value}
	if err := in.format(verdictHeaderFormat); err != nil {
		return nil, err
	}
	offset, source, code := in.varint(), in.field(), engine.Code(in.field())
	if in.err != nil || offset >= 0 || code == engine.Accepted {
		return nil, errForeign
	}
	message.Topic, message.Offset, message.Headers = string(source), offset, message.Headers[:last]
	return &engine.Verdict{Code: code, Message: string(in.rest)}, nil
}

// postedRecord returns the record as the replica that took its request has read it.
func (d *messageDecoder) postedRecord(message *kgo.Record) record.Record {
	r := record.Record{Bytes: message.Value}
	r.Line, _ = placeOf(message)
	r.Metadata, _ = d.metadata(message) // Only a message key can fail, and there is none.
	encoded, isRow := d.rows.encoded[message]
	if !isRow {
		return r
	}
	in := decoder{rest: encoded}
	if header := in.field(); d.rows.header == nil || !bytes.Equal(header, d.rows.encodedHeader) {
		d.rows.encodedHeader = header
		d.rows.header, r.Err = record.DecodeHeader(header)
	}
	r.Header, r.Bytes = d.rows.header, in.rest
	return r
}
