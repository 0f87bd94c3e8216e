package kafka

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/peer"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/store"
)

const (
	// callBytes is about how many bytes of records one call holds. A larger record is sent alone.
	callBytes = 256 << 10
	// recordOverhead is about what a record and its verdict add to a call.
	recordOverhead = 128
)

var errRememberByKey = &peer.Error{
	Status: http.StatusConflict,
	Detail: "keys cannot be remembered under spec.streaming.kafka.partitionedByKey, because only the producers know which partition a key belongs to",
}

// Each action is an operation of its own, so that a call's input cannot choose one that its token does not allow.
var recordsOperations = map[engine.Action]operation[recordsInput, recordsResult]{
	engine.Lookup:   {name: "lookup", openTo: peer.SendersAndReaders, run: applying(engine.Lookup)},
	engine.Remember: {name: "remember", run: applying(engine.Remember)},
	engine.Forget:   {name: "forget", run: applying(engine.Forget)},
}

// ask carries out a lookup, or remembers or forgets keys. Only the last uses the request's idempotency key,
// since repeating the others does no harm.
func (f *Front) ask(ctx context.Context, request engine.Request) (engine.Answer, error) {
	c := &f.meter.config
	if request.Action == engine.Remember && c.PartitionedByKey {
		return engine.Answer{}, errRememberByKey
	}
	var check decide.Check
	if request.Action == engine.Lookup {
		check = (*record.Record).CheckJSON
	}
	candidates, err := f.decider.KeysFor(ctx, request.Action, request.Records, check)
	if err != nil {
		return engine.Answer{}, err
	}
	if err := decide.CheckLimits(candidates.Verdicts); err != nil {
		return engine.Answer{}, err
	}
	if t := f.meter.checked.Load(); t != nil && request.Action == engine.Lookup {
		rejectOversized(request.Records, candidates, f.meter.postedEncoder(t, ""))
	}
	r := &recordsRequest{Request: request, candidates: candidates, isByKey: c.PartitionedByKey}
	// An owner's verdict on one of a key's records says nothing about the others, if their digests or timestamps count.
	if rule := &f.meter.rule; request.Action != engine.Forget && (len(rule.ConflictFields) > 0 || rule.AgeLimit != nil) {
		return f.decideHere(ctx, r)
	}
	needs := plan{partitions: r.split, backlog: requireNoBacklog, isWrite: request.Action != engine.Lookup}
	if err := f.peers.reach(ctx, needs, func(owners []owner) error { return r.send(ctx, f.peers, owners) }); err != nil {
		return engine.Answer{}, err
	}
	r.decide(f.decider, c.Now())
	warnings, _ := f.decider.Observe(request.Action, candidates, c.Now())
	return engine.Answer{Verdicts: candidates.Verdicts, Replayed: r.calls > 0 && r.replays == r.calls, Warnings: warnings}, nil
}

// rejectOversized gives the records that are too large for the topics the verdict that POST /v1/records would.
func rejectOversized(records []record.Record, c *decide.Candidates, encoder postedEncoder) {
	for _, index := range c.Indexes {
		encoder.encode(posted{record: &records[index], verdict: &c.Verdicts[index]})
	}
	c.DropInvalid()
}

// recordsRequest is a request whose records are divided among the partitions.
type recordsRequest struct {
	engine.Request
	candidates *decide.Candidates
	isByKey    bool
	// sendsCopies is set if the owners need more than the first record of each key.
	sendsCopies bool
	// shares holds the indexes of each partition's records.
	shares map[int32][]int

	mu sync.Mutex
	// answers holds, by a record's index, the verdict of the owner that knew most about it.
	answers map[int]sentVerdict
	// replays counts the calls that an owner had carried out before.
	calls, replays int
}

// split returns the partitions that have a share of the records.
func (r *recordsRequest) split(count int32) []int32 {
	r.shares = map[int32][]int{}
	var everywhere []int
	if r.Action == engine.Forget {
		// The JSON that the error output shows for a CSV row may have another key than the row, or none. Only
		// the partition that has the entry can tell.
		for i, v := range r.candidates.Verdicts {
			if v.Code != engine.MalformedRecord && v.Code != engine.RecordTooLarge {
				everywhere = append(everywhere, i)
			}
		}
	} else {
		everywhere = r.splitKeys(count)
	}
	if everywhere != nil {
		for partition := range count {
			r.shares[partition] = everywhere
		}
	}
	return slices.Sorted(maps.Keys(r.shares))
}

// splitKeys shares out the first record of each key, and returns those whose partition is not known.
func (r *recordsRequest) splitKeys(count int32) (everywhere []int) {
	isSent := map[store.Key]bool{}
	for i, key := range r.candidates.Keys {
		switch index, partition := r.candidates.Indexes[i], partitionOf(key, count); {
		case isSent[key] && !r.sendsCopies:
		case r.isByKey:
			everywhere = append(everywhere, index)
		default:
			r.shares[partition] = append(r.shares[partition], index)
		}
		isSent[key] = true
	}
	return everywhere
}

func sizeInCall(r *record.Record) int { return len(r.Bytes) + len(r.Metadata) + recordOverhead }

func (r *recordsRequest) send(ctx context.Context, p *peers, owners []owner) error {
	r.answers = map[int]sentVerdict{}
	largest := callBytes
	for i := range r.Records {
		largest = max(largest, sizeInCall(&r.Records[i]))
	}
	return forEach(ctx, owners, parallelism(2*largest), func(ctx context.Context, to owner) error {
		for share := r.shares[to.partition]; len(share) > 0; {
			input := r.nextInput(share)
			result, err := recordsOperations[r.Action].call(ctx, p, to, input)
			if err != nil {
				return err
			}
			if err := r.merge(share[:len(input.Records)], result); err != nil {
				return unavailable("the owner of partition %d %v", to.partition, err)
			}
			share = share[len(input.Records):]
		}
		return nil
	})
}

// nextInput returns as many of a share's first records as fit in one call, and have the same CSV header.
func (r *recordsRequest) nextInput(share []int) (input recordsInput) {
	header, size := r.Records[share[0]].Header, 0
	if header != nil {
		input.Header = header.Encode()
	}
	if r.Action == engine.Forget && r.IdempotencyKey != "" {
		// Two calls of one request may have the same records.
		input.IdempotencyKey = fmt.Sprintf("%d %s", share[0], r.IdempotencyKey)
	}
	for i, index := range share {
		next := &r.Records[index]
		size += sizeInCall(next)
		if i > 0 && (size > callBytes || next.Header != header) {
			break
		}
		input.Records = append(input.Records, sentRecord{next.Bytes, next.Metadata})
	}
	return input
}

func (r *recordsRequest) merge(sent []int, result recordsResult) error {
	verdicts := result.Verdicts
	if len(verdicts) != len(sent) {
		return fmt.Errorf("has given %d verdicts for %d records", len(verdicts), len(sent))
	}
	hadKey := engine.Duplicate
	if r.Action == engine.Forget {
		hadKey = engine.Accepted
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls++
	if result.Replayed {
		r.replays++
	}
	for i, v := range verdicts {
		_, isAnswered := r.answers[sent[i]]
		switch {
		case v.Code == hadKey, v.Code == engine.NotRemembered && !isAnswered:
			r.answers[sent[i]] = v
		case v.Code == engine.Accepted, v.Code == engine.NotRemembered:
		// The response would otherwise say that the key is new, or that it has been remembered.
		case r.candidates.Verdicts[sent[i]].Code == engine.Accepted:
			return fmt.Errorf("finds a record invalid (%s), which happens while an edit has reached only some replicas", v.Code)
		}
	}
	return nil
}

// decide completes the candidates' verdicts, as one state that had all the owners' keys would.
func (r *recordsRequest) decide(decider *decide.Decider, now time.Time) {
	c := r.candidates
	if r.Action == engine.Forget {
		for index, v := range r.answers {
			c.Verdicts[index] = decide.Forgotten(v.Code == engine.Accepted)
		}
		return
	}
	found := foundKeys{}
	for i, key := range c.Keys {
		if v, ok := r.answers[c.Indexes[i]]; ok {
			found[key] = store.Entry{FirstSeen: time.UnixMicro(v.FirstSeen).UTC(), Expires: time.UnixMicro(v.Expires).UTC()}
		}
	}
	decider.Decide(c, found, now)
}

type recordsInput struct {
	// Header is the encoded header of CSV rows.
	Header  []byte       `json:"header,omitzero"`
	Records []sentRecord `json:"records"`
	// IdempotencyKey is used only to forget.
	IdempotencyKey string `json:"idempotencyKey,omitzero"`
}

type sentRecord struct {
	Bytes    []byte `json:"bytes"`
	Metadata string `json:"metadata,omitzero"`
}

type recordsResult struct {
	Verdicts []sentVerdict `json:"verdicts"`
	Replayed bool          `json:"replayed,omitzero"`
}

// sentVerdict has a duplicate's times in Unix microseconds.
type sentVerdict struct {
	Code      engine.Code `json:"code,omitzero"`
	FirstSeen int64       `json:"firstSeen,omitzero"`
	Expires   int64       `json:"expires,omitzero"`
}

func applying(action engine.Action) func(context.Context, *ownership, recordsInput) (recordsResult, error) {
	return func(ctx context.Context, o *ownership, input recordsInput) (result recordsResult, _ error) {
		records, err := input.records()
		if err != nil {
			return result, err
		}
		request := engine.Request{Action: action, Records: records}
		if action == engine.Forget {
			request.IdempotencyKey = input.IdempotencyKey
		}
		commit, err := o.attached.Load().Prepare(ctx, request, time.Time{})
		if err != nil {
			return result, err
		}
		answer, err := commit()
		result.Replayed = answer.Replayed
		for _, v := range answer.Verdicts {
			sent := sentVerdict{Code: v.Code}
			// A caller that looks for conflicts finds them itself.
			if decide.IsDuplicate(v.Code) {
				sent = sentVerdict{engine.Duplicate, v.FirstSeen.UnixMicro(), v.Expires.UnixMicro()}
			}
			result.Verdicts = append(result.Verdicts, sent)
		}
		return result, err
	}
}

func (in recordsInput) records() (records []record.Record, err error) {
	var header *record.Header
	if in.Header != nil {
		header, err = record.DecodeHeader(in.Header)
	}
	for _, r := range in.Records {
		records = append(records, record.Record{Bytes: r.Bytes, Header: header, Metadata: r.Metadata})
	}
	return records, err
}
