package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"
)

const formatVersion = 1

var (
	metaBucket    = []byte("meta")
	journalBucket = []byte("journal")
	runsBucket    = []byte("runs")

	versionKey = []byte("version")
	headKey    = []byte("head")
	labelKey   = []byte("label")
)

func uint64Key(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// address says where a value belongs. It is part of the value's checksum, so a
// sound value that a damaged page presents in the wrong place is caught too.
type address struct {
	kind kind
	id   uint64
	slot uint32
}

type kind byte

const (
	kindVersion kind = 'v'
	kindHead    kind = 'h'
	kindLabel   kind = 'l'
	kindJournal kind = 'j'
	kindRun     kind = 'r'
)

func (a address) String() string {
	switch {
	case a.kind == kindVersion:
		return "the format version"
	case a.kind == kindHead:
		return "the head"
	case a.kind == kindLabel:
		return "the label"
	case a.kind == kindJournal:
		return fmt.Sprintf("commit %d of the journal", a.id)
	case a.slot == indexSlot:
		return fmt.Sprintf("the index of run %d", a.id)
	default:
		return fmt.Sprintf("block %d of run %d", a.slot, a.id)
	}
}

const checksumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte, at address) uint32 {
	where := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(append(make([]byte, 0, 13), byte(at.kind)), at.id), at.slot)
	return crc32.Update(crc32.Checksum(where, castagnoli), castagnoli, data)
}

// seal appends a checksum. Of its own pages, bbolt checks only the first two.
func seal(data []byte, at address) []byte {
	return binary.LittleEndian.AppendUint32(data, checksum(data, at))
}

func unseal(sealed []byte, at address) ([]byte, error) {
	n := len(sealed) - checksumSize
	if n < 0 {
		return nil, fmt.Errorf("%w: %v is missing", ErrDamaged, at)
	}
	if binary.LittleEndian.Uint32(sealed[n:]) != checksum(sealed[:n], at) {
		return nil, fmt.Errorf("%w: %v fails its checksum", ErrDamaged, at)
	}
	return sealed[:n], nil
}

// head says what else the file must hold, so that a lost value is noticed. Every
// transaction writes it. It is stored as it stands, so its fields' sizes and order
// are fixed.
type head struct {
	// The journal holds the commits from JournalStart up to JournalEnd.
	JournalStart, JournalEnd uint64
	// There are Runs runs, with IDs below NextRun.
	Runs, NextRun uint64
	// Clock is the last time that the reclaiming clock trusted.
	Clock int64
}

func (h head) put(tx *bolt.Tx) error {
	data, err := binary.Append(nil, binary.LittleEndian, h)
	if err != nil {
		return err
	}
	return tx.Bucket(metaBucket).Put(headKey, seal(data, address{kind: kindHead}))
}

func loadHead(tx *bolt.Tx) (h head, err error) {
	data, err := unseal(tx.Bucket(metaBucket).Get(headKey), address{kind: kindHead})
	if err == nil {
		_, err = binary.Decode(data, binary.LittleEndian, &h)
	}
	return h, err
}

func putLabel(tx *bolt.Tx, label []byte) error {
	return tx.Bucket(metaBucket).Put(labelKey, seal(label[:len(label):len(label)], address{kind: kindLabel}))
}

func putVersion(tx *bolt.Tx, version uint64) error {
	return tx.Bucket(metaBucket).Put(versionKey, seal(uint64Key(version), address{kind: kindVersion}))
}

// initialize makes an empty store of an empty bbolt file.
func initialize(tx *bolt.Tx) error {
	for _, name := range [][]byte{metaBucket, journalBucket, runsBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	if err := putVersion(tx, formatVersion); err != nil {
		return err
	}
	if err := putLabel(tx, nil); err != nil {
		return err
	}
	return head{Clock: never}.put(tx)
}

// checkFormat comes before any other read: a newer format may have moved everything else.
func checkFormat(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return fmt.Errorf("%w, or is another program's: it has no format version", ErrDamaged)
	}
	data, err := unseal(meta.Get(versionKey), address{kind: kindVersion})
	if err != nil {
		return err
	}
	if version := binary.BigEndian.Uint64(data); version != formatVersion {
		return fmt.Errorf("%w, %d, and this program reads format %d: run the version that wrote it, or a later one",
			ErrNewerFormat, version, formatVersion)
	}
	if tx.Bucket(journalBucket) == nil || tx.Bucket(runsBucket) == nil {
		return fmt.Errorf("%w: the journal or the runs are missing", ErrDamaged)
	}
	return nil
}
