package kafka

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/localstate"
	"metering.dev/dedup/engine/key"
)

var someKey = key.Fingerprint{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

// What a meter has left in Kafka must mean the same to every later version.
func TestWhatIsStoredInKafkaNeverChanges(t *testing.T) {
	at := func(micros int64) time.Time { return time.UnixMicro(micros).UTC() }
	before := engine.Checkpoint{Epoch: 3, LiveUntil: at(64)}
	changes := []engine.Change{{Key: someKey, FirstSeen: at(5), Expires: at(100)}, {FirstSeen: at(4), Expires: at(100)}}
	const value = "01" + "06" + "8001" + "000102030405060708090a0b0c0d0e0f" + "0a" + "c801" + "00000000000000000000000000000000" + "01" + "00"
	stored, _ := hex.DecodeString(value)
	gotBefore, gotChanges, err := decodeChanges(nil, stored)
	if diff := cmp.Diff(stored, encodeChanges(before, changes)) + cmp.Diff(before, gotBefore) + cmp.Diff(changes, gotChanges); diff != "" || err != nil {
		t.Errorf("the changelog: %v %s", err, diff)
	}

	message := &kgo.Record{Topic: "in", Partition: 2, Offset: 64}
	newKeyHeaders([]*kgo.Record{message}).attach(message, someKey)
	if got := message.Headers[0].Key + " " + hex.EncodeToString(message.Headers[0].Value); got != "dedup.claim 01"+"000102030405060708090a0b0c0d0e0f"+"04"+"8001"+"696e" {
		t.Errorf("the key header: %s", got)
	}
	if got := partitionOf(someKey, 12); got != 0x08090a0b0c0d0e0f%12 {
		t.Errorf("the partition: %d", got)
	}

	m := Meter{rule: engine.Rule{Epoch: 3}, config: Config{PartitionedByKey: true}}
	got, err := json.Marshal(m.offsetMetadata(topics{partitions: 12, input: topicID{1}, changelog: someKey}))
	if string(got) != `{"dedupPartitions":12,"byKey":true,"epoch":3,"rule":"52b0348993867d88","input":"AQAAAAAAAAAAAAAAAAAAAA==","changelog":"AAECAwQFBgcICQoLDA0ODw=="}` || err != nil {
		t.Errorf("the offset metadata: %s, %v", got, err)
	}
}

func TestAChangelogValueWithDigestsNeverChanges(t *testing.T) {
	at := func(micros int64) time.Time { return time.UnixMicro(micros).UTC() }
	changes := []engine.Change{
		{Key: someKey, FirstSeen: at(5), Expires: at(100), Tag: 300, Digest: 0x0102030405060708},
		{Key: someKey, FirstSeen: at(5), Expires: at(100), Tag: 300},
		{Key: someKey, FirstSeen: at(5), Expires: at(100)},
	}
	const k = "000102030405060708090a0b0c0d0e0f"
	stored, _ := hex.DecodeString("02" + "00" + "00" + k + "0a" + "c801" + "d804" + "0102030405060708" + k + "000000" + "0000000000000000" + k + "0000" + "d704")
	_, got, err := decodeChanges(nil, stored)
	if diff := cmp.Diff(stored, encodeChanges(engine.Checkpoint{LiveUntil: at(0)}, changes)) + cmp.Diff(changes, got); diff != "" || err != nil {
		t.Errorf("%v %s", err, diff)
	}
}

func TestTheOutboxAndTheStateTopicNeverChange(t *testing.T) {
	o := &ownership{meter: &Meter{config: Config{Group: "g"}}, partition: &partition{number: 2}}
	o.outbox.owner = o
	large := make([]byte, 64<<10+1)
	var got []string
	for _, message := range slices.Concat(
		o.outbox.messagesFor([]localstate.RemoteValue{{Number: 3, Next: 7, Data: []byte{0xab}}}),
		o.messagesForItems([]localstate.Item{{Key: []byte{0xcd}, Value: large}, {Key: []byte{0xef}, IsDeleted: true, DeletedBytes: len(large)}}),
	) {
		got = append(got, fmt.Sprintf("%s/%d %x %.5x %d", message.Topic, message.Partition, message.Key, message.Value, len(message.Value)))
	}
	want := []string{
		"g.outbox/2 01" + "0000000000000003" + "0000000000000007" + "00000000 00000001ab 5",
		"g.state/2 cd00000000 0000000200 65540", "g.state/2 cd00000001 0000000200 5",
		"g.state/2 ef00000000  0", "g.state/2 ef00000001  0",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	metadata, err := json.Marshal(o.meter.offsetMetadata(topics{state: topicID{1}, outbox: topicID{2}}))
	if !strings.Contains(string(metadata), `"state":"AQAAAAAAAAAAAAAAAAAAAA==","outbox":"AgAAAAAAAAAAAAAAAAAAAA=="`) || err != nil {
		t.Errorf("the offset metadata: %s, %v", metadata, err)
	}

	// The first release reads a forgotten key as one that expired at the earliest time there is.
	forgotten := []engine.Change{{Key: someKey, FirstSeen: time.UnixMicro(5).UTC(), Expires: time.UnixMicro(math.MinInt64).UTC()}, {Expires: time.UnixMicro(100).UTC(), FirstSeen: time.UnixMicro(5).UTC()}}
	value := encodeChanges(engine.Checkpoint{LiveUntil: time.UnixMicro(0)}, forgotten)
	_, decoded, err := decodeChanges(nil, value)
	if diff := cmp.Diff(forgotten, decoded); diff != "" || err != nil || !strings.HasPrefix(hex.EncodeToString(value), "010000"+"000102030405060708090a0b0c0d0e0f"+"0a"+"ffffffffffffffffff01") {
		t.Errorf("a forgotten key is %x: %v %s", value, err, diff)
	}
}

func TestAValueThatLacksAChunkIsSkipped(t *testing.T) {
	value := func(fill byte) []byte { return bytes.Repeat([]byte{fill}, 3*chunkBytes) }
	messages := appendChunks(appendChunks(appendChunks(nil, source{}, []byte("a"), value(1)), source{}, []byte("b"), value(2)), source{}, []byte("c"), value(3))
	for present := range 1 << len(messages) {
		var chunks assembler
		got, want := map[string][]byte{}, map[string][]byte{}
		for i, message := range messages {
			if i%3 == 0 && present>>i&7 == 7 {
				want[string(message.Key[:1])] = value(byte(i/3 + 1))
			}
			if present>>i&1 == 0 {
				continue
			}
			key, whole, err := chunks.add(message)
			must(t, err)
			if whole != nil {
				got[string(key)] = whole
			}
		}
		if !maps.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("the chunks %09b give %d values, want %d", present, len(got), len(want))
		}
	}
}

func TestTheLargestChangelogValueAndKeyHeaderFitTheirLimits(t *testing.T) {
	for _, tags := range [][2]uint16{{0, 0}, {1, math.MaxUint16}} {
		changes := make([]engine.Change, changesPerValue)
		for i := range changes {
			far := time.UnixMicro(int64(i%2) * math.MaxInt64)
			changes[i].FirstSeen, changes[i].Expires, changes[i].Tag = far, far, tags[i%2]
		}
		for value := range valuesOf(changes) {
			if size := sizeOf(&kgo.Record{Value: encodeChanges(engine.Checkpoint{Epoch: math.MaxInt32}, value)}); size > changelogLimit {
				t.Errorf("with the tags %d, a value takes %d bytes", tags, size)
			}
		}
	}
	message := &kgo.Record{Topic: string(make([]byte, 249)), Partition: math.MaxInt32, Offset: math.MaxInt64}
	bare := sizeOf(message)
	newKeyHeaders([]*kgo.Record{message}).attach(message, someKey)
	if sizeOf(message)-bare > keyHeaderMaxBytes {
		t.Errorf("the key header takes %d bytes", sizeOf(message)-bare)
	}
}

func FuzzChangelogValue(f *testing.F) {
	for tag := range uint16(2) {
		value := encodeChanges(engine.Checkpoint{}, []engine.Change{{Key: someKey, FirstSeen: time.Unix(1, 0), Expires: time.Unix(2, 0), Tag: tag}})
		for end := range len(value) + 1 {
			f.Add(value[:end])
		}
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		before, changes, err := decodeChanges(nil, value)
		if err != nil {
			return
		}
		encoded := encodeChanges(before, changes)
		again, same, err := decodeChanges(nil, encoded)
		if diff := cmp.Diff(before, again) + cmp.Diff(changes, same); diff != "" || err != nil || len(encoded) > len(value) {
			t.Errorf("%x comes back as %x: %v %s", value, encoded, err, diff)
		}
	})
}
