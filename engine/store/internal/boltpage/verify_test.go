package boltpage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"math"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func verify(t *testing.T, data []byte, maxLeaves int) error {
	t.Helper()
	_, err := Verify(openFile(t, tempFile(t, data)), maxLeaves)
	return err
}

// firstPage returns a page of a kind, as a part of data.
func firstPage(t *testing.T, data []byte, kind uint16) page {
	t.Helper()
	for at := 0; at < len(data); at += Size {
		if p := page(data[at : at+Size]); p.is(kind) && p.count() > 0 {
			return p
		}
	}
	t.Fatalf("there is no page of kind %#x", kind)
	return nil
}

func TestVerifyCountsFreePagesAsBboltDoes(t *testing.T) {
	db := writtenByBolt(t, 100, HalfPage-4)
	must(t, db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket(bucketName) }))
	free, err := Verify(openFile(t, db.Path()), math.MaxInt)
	stats := db.Stats()
	if want := int64(stats.FreePageN+stats.PendingPageN) * Size; err != nil || free != want || free < 50*Size {
		t.Errorf("got %d free bytes (%v), want %d", free, err, want)
	}
}

// bbolt itself would fall back on the other meta page, and so lose a commit, or believe the page size.
func TestAWrongMetaPageIsRefusedByName(t *testing.T) {
	sound := contents(t, writtenByBolt(t, 10, 100))
	for name, test := range map[string]struct {
		change func(*metaPage)
		want   error
	}{
		"magic number":    {func(m *metaPage) { m.Magic++ }, ErrDamaged},
		"bbolt's version": {func(m *metaPage) { m.Version++ }, ErrNewerFormat},
		"page size":       {func(m *metaPage) { m.PageSize *= 2 }, ErrDamaged},
		"checksum":        {func(m *metaPage) { m.Checksum++ }, ErrDamaged},
	} {
		for _, at := range []int{headerSize, Size + headerSize} {
			data := bytes.Clone(sound)
			var meta metaPage
			_, err := binary.Decode(data[at:], native, &meta)
			must(t, err)
			meta.Checksum = 0
			test.change(&meta)
			hash := fnv.New64a()
			must(t, binary.Write(hash, native, [...]uint32{meta.Magic, meta.Version, meta.PageSize, meta.Flags}))
			must(t, binary.Write(hash, native, [...]uint64{meta.Root, meta.Sequence, meta.Freelist, meta.Pages, meta.Commit}))
			meta.Checksum += hash.Sum64()
			_, err = binary.Encode(data[at:], native, meta)
			must(t, err)
			if err := verify(t, data, 0); !errors.Is(err, test.want) || !strings.Contains(err.Error(), name) {
				t.Errorf("want %q with the %s named, got %v", test.want, name, err)
			}
		}
	}
}

func TestVerifyFindsADamagedBranch(t *testing.T) {
	sound := contents(t, writtenByBolt(t, 100, HalfPage-4))
	must(t, verify(t, sound, math.MaxInt))
	const first, second = headerSize, headerSize + elementSize
	for name, damage := range map[string]func(page){
		"an empty key":             func(p page) { native.PutUint32(p[first+4:], 0) },
		"a key outside the page":   func(p page) { native.PutUint32(p[first:], Size) },
		"a child listed twice":     func(p page) { copy(p[second+8:second+16], p[first+8:]) },
		"a child outside the file": func(p page) { native.PutUint64(p[first+8:], 1<<40) },
		"a lost child":             func(p page) { native.PutUint16(p[10:], uint16(p.count()-1)) },
	} {
		data := bytes.Clone(sound)
		damage(firstPage(t, data, branchPage))
		if err := verify(t, data, math.MaxInt); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v, want %v", name, err, ErrDamaged)
		}
	}
}

func TestAQuickCheckSkipsLeavesButNotTheFreelist(t *testing.T) {
	db := writtenByBolt(t, 200, HalfPage-4)
	data := contents(t, db)
	meta, err := readMeta(openFile(t, db.Path()))
	must(t, err)
	leaf := meta.Pages / 2
	clear(data[leaf*Size:][:Size])
	if quick, full := verify(t, data, 0), verify(t, data, math.MaxInt); quick != nil || !errors.Is(full, ErrDamaged) {
		t.Errorf("a leaf of zeros: the quick check gave %v, and the full one %v", quick, full)
	}
	native.PutUint64(data[meta.Freelist*Size+headerSize:], leaf)
	if err := verify(t, data, 0); !errors.Is(err, ErrDamaged) {
		t.Errorf("a leaf on the freelist: got %v", err)
	}
}

func TestAQuickCheckReadsTheFirstBucketBeforeTheOthers(t *testing.T) {
	const leaves, lastKey = 100, 199
	db := writtenByBolt(t, lastKey+1, HalfPage-4)
	must(t, db.Update(func(tx *bolt.Tx) error {
		for i := range walkersAtOnce {
			later, err := tx.CreateBucket(append([]byte("z"), keyOf(i)...))
			must(t, err)
			for n := range lastKey {
				must(t, later.Put(keyOf(n), make([]byte, HalfPage-4)))
			}
		}
		return nil
	}))
	data := contents(t, db)
	must(t, verify(t, data, leaves+1))
	at := bytes.Index(data, valueOf(lastKey, HalfPage-4))
	clear(data[at-at%Size:][:Size])
	for range 20 { // Buckets that were read at once would share the leaves differently each time.
		if err := verify(t, data, leaves+1); !errors.Is(err, ErrDamaged) {
			t.Fatalf("the first bucket's last leaf is zeros: got %v", err)
		}
	}
}
