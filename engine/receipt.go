package engine

import (
	"bytes"
	"crypto/sha256"
	"time"

	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

const receiptLifetime = 24 * time.Hour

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
			text = r.Header.AppendText(nil)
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
	for i := range verdicts {
		verdicts[i] = Verdict{Output: true}
	}
	for d.more() {
		i := d.int()
		verdicts[i] = d.verdict()
	}
	return true, nil
}

func (r *receipt) store(tx *store.Tx, now time.Time, verdicts []Verdict) {
	var e encoder
	e.bytes(r.digest)
	for i, v := range verdicts {
		if v.Code != Accepted {
			e.int(int64(i))
			e.verdict(v)
		}
	}
	number := tx.Append(receiptLog, store.Value{At: now, Data: e})
	tx.Put(r.key, store.Entry{FirstSeen: now, Expires: now.Add(receiptLifetime), Ref: number})
}
