package engine

import (
	"bytes"
	"crypto/sha256"
	"time"

	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

const (
	receiptLifetime = 24 * time.Hour
	// maxReceiptMessages is the size beyond which a receipt keeps only the codes of
	// invalid records, lest one broken sender fill the disk. A retry has the same
	// records, so reading them gives the messages again.
	maxReceiptMessages = 1 << 10
)

// receipt lets a request that is sent again get its first answer. The verdicts are
// in a log, and the idempotency key is an entry of the store that refers to them, so
// finding a receipt is as cheap and as well checked as finding a fingerprint.
type receipt struct {
	key    store.Key
	digest []byte
}

func newReceipt(request Request) *receipt {
	hash := sha256.New()
	var e encoder
	e.string(string(request.Action))
	var header *record.Header
	for i, r := range request.Records {
		var text []byte
		if r.Header != header && r.Header != nil {
			text = r.Header.Encode()
		}
		header = r.Header
		e.bytes(text)
		e.placed(placed{r, int64(i)})
		hash.Write(e)
		e = e[:0]
	}
	hash.Write(e)
	key := sha256.Sum256([]byte("dedup receipt 1\n" + request.IdempotencyKey))
	return &receipt{key: store.Key(key[:]), digest: hash.Sum(nil)}
}

// replay overwrites verdicts with the stored ones, and reports whether there were any.
func (r *receipt) replay(tx *store.Tx, now time.Time, verdicts []Verdict) (bool, error) {
	entry, found := tx.Get(r.key, now)
	if !found {
		return false, nil
	}
	value, found := tx.Read(receiptLog, entry.Ref)
	if !found {
		return false, nil
	}
	d := decoder(value.Data)
	if !bytes.Equal(d.bytes(), r.digest) {
		return false, ErrKeyReused
	}
	for i := 0; d.more(); {
		count, stored := int(d.int()), d.verdict()
		for end := i + count; i < end; i++ {
			v := stored
			if v.Code != Accepted && v.Message == "" {
				v.Message = "the record was invalid under the rule of that time"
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
func (r *receipt) store(tx *store.Tx, now time.Time, verdicts []Verdict) {
	var e encoder
	e.bytes(r.digest)
	for len(verdicts) > 0 {
		terse := len(e) > maxReceiptMessages
		gist := func(v Verdict) Verdict {
			if terse && v.Code != NotRemembered {
				v.Message = ""
			}
			return v
		}
		count, first := 1, gist(verdicts[0])
		for count < len(verdicts) && gist(verdicts[count]) == first {
			count++
		}
		e.int(int64(count))
		e.verdict(first)
		verdicts = verdicts[count:]
	}
	number := tx.Append(receiptLog, store.Value{At: now, Data: e})
	tx.Put(r.key, store.Entry{FirstSeen: now, Expires: now.Add(receiptLifetime), Ref: number})
}
