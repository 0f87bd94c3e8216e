package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/record"
)

// Package conformance covers the rules. This test compares whole error entries, for messages that a file or a
// request would split into records differently. The replica loses its state midway.
func TestErrorEntriesAreThoseOfASingleMeter(t *testing.T) {
	inBothModes(t, func(r *fixture) {
		t := r.t
		r.setRule(byID + ", onDuplicate: Pass, strategy: FixedCalendarWindow, calendar: {unit: Hour}, referenceTime: EventTime, eventTime: {field: at, format: ISO8601}")
		single, err := engine.Open(t.TempDir(), r.rule, engine.Options{Now: r.now})
		must(t, err)
		defer single.Close()
		p := r.startNew()
		want := r.sendMixed(single)
		r.drain()
		p.stop()
		r.advanceClock(25 * time.Minute)
		r.startWiped(p)
		want = append(want, r.sendMixed(single)...)
		if diff := cmp.Diff(want, r.results()); diff != "" {
			t.Error(diff)
		}
	})
}

// sendMixed sends valid and invalid records on one partition, and returns the results that an HTTP
// meter gives them.
func (r *fixture) sendMixed(single *engine.Meter) (results []messageResult) {
	forms := []string{`{"id":%d,"at":"2026-05-18T09:00:00Z"}`, `{"at":"2026-05-18 11:00:00", "id":%d.0}` + "\n", `{"id":%d}`, `{"other":%d,"at":"soon"}`, `[{"id":%d}]`, "\xff%d"}
	var messages []*kgo.Record
	var records []record.Record
	for range 60 {
		value := fmt.Appendf(nil, forms[r.random.IntN(len(forms))], r.random.IntN(20))
		messages, records = append(messages, &kgo.Record{Value: value, Partition: 1}), append(records, record.Record{Bytes: value, Line: 1})
	}
	verdicts, err := single.Judge(r.t.Context(), records)
	must(r.t, err)
	r.send(messages...)
	for i, verdict := range verdicts {
		var f messageResult
		if verdict.Output {
			f.Outputs = 1
		}
		if offset := messages[i].Offset; verdict.Code != engine.Accepted {
			f.Entries = []errorEntry{{Rejection: verdict.Rejection(records[i], offset), Topic: "in", Partition: 1, Offset: offset}}
			f.Entries[0].SetRecord(records[i].Bytes)
		}
		results = append(results, f)
	}
	return results
}

func TestKeysAndHeadersSurvive(t *testing.T) {
	inBothModes(t, func(r *fixture) {
		t := r.t
		// A producer's header with the same name as ours must survive, as when one meter's output is another's input.
		headers := []kgo.RecordHeader{{Key: "trace", Value: []byte("a")}, {Key: "trace"}, {Key: keyHeader, Value: []byte("theirs")}}
		for id, key := range [][]byte{nil, {}, []byte("tenant-1"), []byte("tenant-2"), {0xff, 0}} {
			for range 2 {
				r.send(&kgo.Record{Key: key, Headers: headers, Value: fmt.Appendf(nil, ` {"id": %d}`, id), Partition: 2, Timestamp: time.Unix(1, 0)})
			}
		}
		began := time.Now().Truncate(time.Millisecond)
		r.startNew()
		r.wantExactlyOnce()
		for _, got := range slices.Concat(r.read("out"), r.read("errors")) {
			want := r.sent[got.Headers[0].Value[0]-'0']
			if diff := cmp.Diff(want.Key, got.Key) + cmp.Diff(want.Headers, got.Headers); diff != "" {
				t.Errorf("%s: %s", got.Value, diff)
			}
			partition := 2
			if want.Key != nil {
				partition = kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(want, inputs)
			}
			if int(got.Partition) != partition || got.Timestamp.Before(began) {
				t.Errorf("the key %q is on partition %d and dated %v, want partition %d and now", got.Key, got.Partition, got.Timestamp, partition)
			}
		}
	})
}

func TestNoMessageBlocksItsPartition(t *testing.T) {
	inBothModes(t, func(r *fixture) {
		t := r.t
		r.set("in", "max.message.bytes", "20000000")
		r.set("out", "max.message.bytes", "100000")
		r.set("errors", "max.message.bytes", "20000")
		padded := func(id int, pad string, times int) []byte {
			return fmt.Appendf(nil, `{"id":%d,"pad":"%s"}`, id, strings.Repeat(pad, times))
		}
		cases := []struct {
			name      string
			message   kgo.Record
			code      engine.Code
			cut, bare bool
		}{
			{name: "null", code: engine.MalformedRecord},
			{name: "empty", message: kgo.Record{Value: []byte{}}, code: engine.MalformedRecord},
			{name: "two records", message: kgo.Record{Value: []byte("{\"id\":1}\n{\"id\":2}")}, code: engine.MalformedRecord},
			{name: "over the output's limit", message: kgo.Record{Value: padded(1, "x", 100_000)}, code: engine.RecordTooLarge, cut: true},
			{name: "over the engine's limit", message: kgo.Record{Value: padded(1, "x", record.MaxSize)}, code: engine.RecordTooLarge, cut: true},
			{name: "which used up no key", message: kgo.Record{Value: padded(1, "x", 99_700)}},
			{name: "over the error topic's limit", message: kgo.Record{Value: padded(1, "€", 10_000)}, code: engine.Duplicate, cut: true},
			{name: "over it when escaped", message: kgo.Record{Value: bytes.Repeat([]byte{1}, 5000)}, code: engine.MalformedRecord, cut: true},
			{name: "over it by its key", message: kgo.Record{Key: make([]byte, 30_000), Value: padded(1, "", 0)}, code: engine.Duplicate, bare: true},
			{name: "last", message: kgo.Record{Value: padded(2, "", 0)}},
		}
		for i := range cases {
			r.send(&cases[i].message)
		}
		r.startNew()
		r.drain()
		rejections := map[int64]*kgo.Record{}
		for _, message := range r.read("errors") {
			rejections[r.entryOf(message).Offset] = message
		}
		for _, c := range cases {
			message := rejections[c.message.Offset]
			if (message == nil) != (c.code == engine.Accepted) {
				t.Errorf("%s: got %v, want %q", c.name, message, c.code)
			}
			if message == nil {
				continue
			}
			e := r.entryOf(message)
			if e.Code != c.code || e.Cut != c.cut || e.Topic != "in" || (len(message.Headers) == 0) != c.bare {
				t.Errorf("%s: got %.200s with %d headers", c.name, message.Value, len(message.Headers))
			}
			if kept := len(e.Record); !bytes.HasPrefix(c.message.Value, []byte(e.Record)) || kept < min(len(c.message.Value), truncatedBytes-3) {
				t.Errorf("%s: the entry keeps %d bytes of the record", c.name, kept)
			}
		}
		if got := len(r.read("out")); got != 2 {
			t.Errorf("the output has %d messages, want 2", got)
		}
	})
}

func TestAbortedInputIsNotBilled(t *testing.T) {
	inBothModes(t, func(r *fixture) {
		t := r.t
		sender := r.connect(kgo.TransactionalID("sender"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		must(t, sender.BeginTransaction())
		must(t, sender.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte(`{"id":0}`)}).FirstErr())
		must(t, sender.EndTransaction(t.Context(), kgo.TryAbort))
		p := r.startNew()
		r.drain()
		r.sendIDs(0, 3)
		r.wantExactlyOnce()
		p.awaitMetric("verdicts_total", "", 3)
	})
}

func TestAStrayMessageOnTheRepartitionTopicIsAnError(t *testing.T) {
	r := newFixture(t, false)
	r.startNew().ready()
	must(t, r.client.ProduceSync(t.Context(), &kgo.Record{Topic: "g.repartition", Value: []byte(`{"id":0}`)}).FirstErr())
	r.drain()
	got := r.read("errors")
	if len(got) != 1 || r.entryOf(got[0]).Topic != "g.repartition" || len(r.read("out")) > 0 {
		t.Errorf("got the errors %v and the output %v", got, r.read("out"))
	}
}

func TestMostlyInvalidInputIsReported(t *testing.T) {
	inBothModes(t, func(r *fixture) {
		var messages []*kgo.Record
		for range 10 {
			messages = append(messages, &kgo.Record{Value: []byte(`{"event_id":1}`)})
		}
		r.send(messages...)
		r.startNew().awaitMetric("mostly_invalid", "MISSING_FIELD", 1)
		r.awaitLog("most recent records are invalid")
	})
}

// A fetch that is cut short by its size ends in a message, and not in a transaction's marker as most do.
func TestTheCommittedOffsetIsThatOfTheRepartitionTopic(t *testing.T) {
	r := newFixture(t, false)
	r.startNew().ready()
	message := &kgo.Record{Topic: r.config.InputTopic, Offset: 1000, Value: []byte(`{"id":0}`)}
	newKeyHeaders([]*kgo.Record{message}).attach(message, someKey)
	message.Topic = r.config.repartitionTopic()
	must(t, r.client.ProduceSync(t.Context(), message).FirstErr())
	var got int64
	r.await(func() error {
		committed, err := r.admin.FetchOffsets(t.Context(), r.config.Group)
		at, _ := committed.Lookup(message.Topic, 0)
		got = at.At
		if err == nil && got <= 0 {
			err = errors.New("no offset is committed")
		}
		return err
	})
	if got != 1 {
		t.Errorf("the offset %d is committed after the first message, want 1", got)
	}
}

// The transaction that rejects the invalid messages only repartitions the valid ones.
func TestRepartitionedRecordsCountAsValid(t *testing.T) {
	r := newFixture(t, false)
	var messages []*kgo.Record
	for range 20 {
		messages = append(messages, &kgo.Record{Value: []byte(`{"id":1}`)}, &kgo.Record{Value: []byte(`{"id":2}`)}, &kgo.Record{Value: []byte(`{}`)})
	}
	r.send(messages...)
	p := r.startNew()
	p.awaitMetric("verdicts_total", "", 60)
	if got := p.metric("mostly_invalid", ""); got != 0 {
		t.Errorf("a third of the records are invalid, and the gauge is %v", got)
	}
}
