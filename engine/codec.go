package engine

import (
	"encoding/binary"
	"time"

	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

// The values in the logs are sequences of varints and length-prefixed bytes. They
// are part of the state format.

type encoder []byte

func (e *encoder) int(n int64) { *e = binary.AppendVarint(*e, n) }

func (e *encoder) bytes(b []byte) {
	e.int(int64(len(b)))
	*e = append(*e, b...)
}

func (e *encoder) string(s string) {
	e.int(int64(len(s)))
	*e = append(*e, s...)
}

// decoder reads a value whose checksum has been verified.
type decoder []byte

func (d *decoder) more() bool { return len(*d) > 0 }

func (d *decoder) int() int64 {
	n, size := binary.Varint(*d)
	*d = (*d)[size:]
	return n
}

func (d *decoder) bytes() []byte {
	n := d.int()
	b := (*d)[:n:n]
	*d = (*d)[n:]
	return b
}

// The kinds of stored verdict. Duplicates are by far the most common, and take the least room.
const (
	storedDuplicate = iota
	storedPassedDuplicate
	storedOther
	storedAccepted
)

func (e *encoder) verdict(v Verdict) {
	if v.Code == Accepted {
		e.int(storedAccepted)
		return
	}
	if v.Code != Duplicate {
		e.int(storedOther)
		e.string(string(v.Code))
		e.string(v.Message)
		return
	}
	if v.Output {
		e.int(storedPassedDuplicate)
	} else {
		e.int(storedDuplicate)
	}
	e.int(v.FirstSeen.UnixMicro())
	e.int(v.Expires.UnixMicro() - v.FirstSeen.UnixMicro())
}

func (d *decoder) verdict() Verdict {
	kind := d.int()
	if kind == storedAccepted {
		return Verdict{Output: true}
	}
	if kind == storedOther {
		return Verdict{Code: Code(d.bytes()), Message: string(d.bytes())}
	}
	firstSeen := d.int()
	return Verdict{
		Code: Duplicate, Message: duplicateMessage, Output: kind == storedPassedDuplicate,
		FirstSeen: time.UnixMicro(firstSeen).UTC(), Expires: time.UnixMicro(firstSeen + d.int()).UTC(),
	}
}

// placed is a record and its index in its request.
type placed struct {
	record.Record
	index int64
}

func (e *encoder) placed(p placed) {
	e.int(p.index)
	e.int(int64(p.Line))
	e.bytes(p.Bytes)
}

func (d *decoder) placed() placed {
	return placed{index: d.int(), Record: record.Record{Line: int(d.int()), Bytes: d.bytes()}}
}

// chunkSize is the size at which a value ends. It must be read whole, and is the
// unit in which a log is trimmed.
const chunkSize = 128 << 10

// chunker appends entries to a log, in values that each start with the same prefix.
type chunker struct {
	tx     *store.Tx
	log    store.Log
	at     time.Time
	prefix encoder
	value  encoder
}

// next returns where to encode an entry.
func (c *chunker) next() *encoder {
	if len(c.value) >= len(c.prefix)+chunkSize {
		c.flush()
	}
	if len(c.value) == 0 {
		c.value = append(c.value, c.prefix...)
	}
	return &c.value
}

func (c *chunker) flush() {
	if len(c.value) > 0 {
		// The buffer is reused, as growing one for each value would leave several times
		// a request's size in garbage. The spare room is for the store's time and checksum.
		c.tx.Append(c.log, store.Value{At: c.at, Data: append(make([]byte, 0, len(c.value)+12), c.value...)})
		c.value = c.value[:0]
	}
}
