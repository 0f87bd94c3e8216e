package kafka

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/key"
)

const (
	changelogFormat = 1
	// changelogLimit bounds a batch of the changelog, and so the least that a fetch returns.
	changelogLimit = 128 << 10
	// changesPerValue fill that limit at worst.
	changesPerValue = (changelogLimit - 1024) / (keySize + 2*binary.MaxVarintLen64)

	keySize = len(key.Fingerprint{})
)

var (
	errCutShort    = errors.New("it is cut short")
	errNewerFormat = errors.New("it is in a format that this program does not know: run the version that wrote it, or a later one")
)

// unreadable refuses to go past a message of an internal topic.
func unreadable(message *kgo.Record, err error) error {
	return refused("offset %d of %v cannot be read, because %v", message.Offset, source{message.Topic, message.Partition}, err)
}

// advance returns the checkpoint after changes that were made under an epoch, but for its offset.
func advance(at engine.Checkpoint, epoch int, changes []engine.Change) engine.Checkpoint {
	if at.Epoch != epoch {
		at.Epoch, at.LiveUntil = epoch, time.Time{}
	}
	for i := range changes {
		if changes[i].Expires.After(at.LiveUntil) {
			at.LiveUntil = changes[i].Expires
		}
	}
	return at
}

// encodeChanges returns a value of the changelog. It tells of the checkpoint before it, so that
// the first value which is left shows whether those that Kafka has deleted had all expired.
func encodeChanges(before engine.Checkpoint, changes []engine.Change) []byte {
	value := append(make([]byte, 0, 64+len(changes)*(keySize+2)), changelogFormat)
	value = binary.AppendVarint(binary.AppendVarint(value, int64(before.Epoch)), before.LiveUntil.UnixMicro())
	var firstSeen, expires int64
	for _, c := range changes {
		value = append(value, c.Key[:]...)
		value = binary.AppendVarint(binary.AppendVarint(value, c.FirstSeen.UnixMicro()-firstSeen), c.Expires.UnixMicro()-expires)
		firstSeen, expires = c.FirstSeen.UnixMicro(), c.Expires.UnixMicro()
	}
	return value
}

// decodeChanges appends a value's changes to those given.
func decodeChanges(changes []engine.Change, value []byte) (before engine.Checkpoint, _ []engine.Change, err error) {
	in := decoder{rest: value}
	if err := in.format(changelogFormat); err != nil {
		return before, nil, err
	}
	before.Epoch, before.LiveUntil = int(in.varint()), time.UnixMicro(in.varint()).UTC()
	for firstSeen, expires := int64(0), int64(0); len(in.rest) > 0; {
		key := in.key()
		firstSeen += in.varint()
		expires += in.varint()
		changes = append(changes, engine.Change{Key: key, FirstSeen: time.UnixMicro(firstSeen).UTC(), Expires: time.UnixMicro(expires).UTC()})
	}
	return before, changes, in.err
}

// decoder gives zeros from its first fault on.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) format(known byte) error {
	if len(d.rest) == 0 {
		return errCutShort
	}
	if d.rest[0] != known {
		return errNewerFormat
	}
	d.rest = d.rest[1:]
	return nil
}

func (d *decoder) key() (k key.Fingerprint) {
	d.skip(copy(k[:], d.rest), len(d.rest) >= keySize)
	return k
}

func (d *decoder) varint() int64 {
	value, n := binary.Varint(d.rest)
	d.skip(n, n > 0)
	return value
}

func (d *decoder) skip(n int, whole bool) {
	if whole {
		d.rest = d.rest[n:]
	} else {
		d.rest, d.err = nil, errCutShort
	}
}
