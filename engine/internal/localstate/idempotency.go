package localstate

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

const (
	idempotencyLifetime = 24 * time.Hour
	// maxStoredMessages is the size beyond which an idempotency record keeps only the codes
	// of invalid records, so that one broken sender cannot fill the disk. A retry has the
	// same records, so validating them gives the messages again.
	maxStoredMessages = 1 << 10
)

// ErrKeyReused refuses a request, which has then changed nothing.
var ErrKeyReused = errors.New("the idempotency key was used for another request within the last 24 hours")

// idempotencyRecord lets a request that is sent again get its first answer. The verdicts
// are in a log. The hash of the idempotency key is stored like a record's key and refers
// to them, so it is as cheap to find and as well verified.
type idempotencyRecord struct {
	key    store.Key
	digest []byte
	// digestBefore is set if the request had another digest before a change of key.
	digestBefore []byte
	// decider has the messages of the verdicts that depend on the clock.
	decider *decide.Decider
}

func newIdempotencyRecord(decider *decide.Decider, request decide.Request) *idempotencyRecord {
	key := sha256.Sum256([]byte("dedup receipt 1\n" + request.IdempotencyKey))
	r := &idempotencyRecord{key: store.Key(key[:]), digest: digestOf(request), decider: decider}
	// Only a request of one record has metadata.
	if len(request.Records) == 1 {
		before := request.Records[0]
		before.Metadata = decider.MetadataBefore(before.Metadata)
		if before.Metadata != request.Records[0].Metadata {
			r.digestBefore = digestOf(decide.Request{Action: request.Action, Records: []record.Record{before}})
		}
	}
	return r
}

func digestOf(request decide.Request) []byte {
	hash := sha256.New()
	e := make(encoder, 0, 512)
	e.string(string(request.Action))
	var header *record.Header
	for i, r := range request.Records {
		var text []byte
		if r.Header != header && r.Header != nil {
			text = r.Header.Encode()
		}
		header = r.Header
		e.bytes(text)
		e.record(indexedRecord{r, int64(i)})
		hash.Write(e)
		e = e[:0]
	}
	hash.Write(e)
	return hash.Sum(nil)
}

// replay overwrites verdicts with the stored ones, and reports whether there were any.
func (r *idempotencyRecord) replay(tx *store.Tx, now time.Time, verdicts []decide.Verdict) (bool, error) {
	entry, found := tx.Get(r.key, now)
	if !found {
		return false, nil
	}
	value, found := tx.Read(idempotencyLog, entry.Ref)
	if !found {
		return false, nil
	}
	d := decoder(value.Data)
	digest := d.bytes()
	if !bytes.Equal(digest, r.digest) && !bytes.Equal(digest, r.digestBefore) {
		return false, ErrKeyReused
	}
	for i := 0; d.more(); {
		count, stored := int(d.int()), d.verdict()
		for end := i + count; i < end; i++ {
			v := stored
			if v.Code != decide.Accepted && v.Message == "" {
				v.Message = cmp.Or(r.decider.AgeMessage(v.Code), "the record was invalid under the rule that applied when it was first sent")
				if verdicts[i].Code == v.Code {
					v.Message = verdicts[i].Message
				}
			}
			verdicts[i] = v
		}
	}
	return true, nil
}

// store encodes the verdicts as runs of equal ones.
func (r *idempotencyRecord) store(tx *store.Tx, now time.Time, verdicts []decide.Verdict) {
	e := make(encoder, 0, 64) // One verdict fits, with the store's time and checksum.
	e.bytes(r.digest)
	for len(verdicts) > 0 {
		isLarge := len(e) > maxStoredMessages
		stored := func(v decide.Verdict) decide.Verdict {
			if isLarge && v.Code != decide.NotRemembered {
				v.Message = ""
			}
			return v
		}
		count, first := 1, stored(verdicts[0])
		for count < len(verdicts) && stored(verdicts[count]) == first {
			count++
		}
		e.int(int64(count))
		e.verdict(first)
		verdicts = verdicts[count:]
	}
	number := tx.Append(idempotencyLog, store.Value{At: now, Data: e})
	tx.Put(r.key, store.Entry{FirstSeen: now, Expires: now.Add(idempotencyLifetime), Ref: number})
}
