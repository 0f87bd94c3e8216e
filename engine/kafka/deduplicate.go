package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/localstate"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// decodedPerRead is how many bytes of decoded records are held before their keys are computed.
const decodedPerRead = 256 << 10

// outcome is what a transaction is to commit.
type outcome struct {
	// due are the messages that get their verdicts in this transaction. The candidates have a verdict for
	// each, and records has their records if the meter [Meter.keepsRecords].
	due        []*kgo.Record
	candidates decide.Candidates
	records    []record.Record

	// messages are for the output, the error topic and the repartition topic.
	messages []*kgo.Record
	verdicts map[engine.Code]int
	// inputs counts the messages that were read from the input topic, or came by HTTP.
	inputs int
	// decoder has decoded the messages, and holds the warnings about them.
	decoder messageDecoder
	// unknownSchemas counts the messages that are rejected because the registry lacks their schema.
	unknownSchemas int
}

// add makes a message due, with the verdict that it has so far.
func (r *outcome) add(message *kgo.Record, verdict engine.Verdict) {
	r.due, r.candidates.Verdicts = append(r.due, message), append(r.candidates.Verdicts, verdict)
}

// addCandidate makes a message due whose verdict depends on its key.
func (r *outcome) addCandidate(message *kgo.Record, k key.Fingerprint) {
	r.candidates.Keys, r.candidates.Indexes = append(r.candidates.Keys, k), append(r.candidates.Indexes, len(r.due))
	r.add(message, engine.Verdict{})
}

// prepare does all for the batches' messages that needs no state. It modifies the messages in place.
// After a [schemasError], it has changed nothing.
func (o *ownership) prepare(ctx context.Context, batches []fetchedBatch) (*outcome, error) {
	var input, repartitioned []*kgo.Record
	for _, batch := range batches {
		into := &repartitioned
		if batch.from.topic == o.meter.config.InputTopic {
			into = &input
		}
		*into = slices.Grow(*into, len(batch.messages))
		for _, message := range batch.messages {
			if !message.Attrs.IsControl() {
				*into = append(*into, message)
			}
		}
	}
	schemas, unknown, err := o.loadSchemas(ctx, input, repartitioned)
	if err != nil {
		return nil, err
	}
	result := &outcome{
		messages: make([]*kgo.Record, 0, len(input)+len(repartitioned)), verdicts: map[engine.Code]int{}, inputs: len(input),
		decoder: messageDecoder{rule: &o.meter.decoding, schemas: schemas, outputLimit: o.topics.outputLimit}, unknownSchemas: unknown,
	}
	return result, o.decoding(ctx, &result.decoder, func() error {
		read, err := o.read(ctx, &result.decoder, input)
		if err != nil {
			return err
		}
		if o.meter.config.PartitionedByKey {
			result.due, result.candidates = input, decide.Candidates{Verdicts: read.Verdicts, Keys: read.Keys, Indexes: read.Indexes}
		} else {
			o.repartition(result, input, read)
			err = o.readRepartitioned(result, repartitioned)
		}
		if err == nil && decide.NeedsRecords(o.meter.rule) {
			err = o.reread(ctx, result)
		}
		if err == nil && o.meter.keepsRecords() {
			result.decodeForOutbox()
		}
		return err
	})
}

// decoding runs work that uses a decoder. Only a few partitions may use the schema registry's at once.
func (o *ownership) decoding(ctx context.Context, decoder *messageDecoder, work func() error) error {
	if len(decoder.schemas) > 0 {
		if err := o.meter.registry.decoders.Acquire(ctx, 1); err != nil {
			return err
		}
		defer o.meter.registry.decoders.Release(1)
	}
	defer func() { decoder.decoded = nil }()
	return work()
}

// read validates input messages and computes their keys. It decodes a few at a time, because the fetcher's
// budget does not cover decoded records.
func (o *ownership) read(ctx context.Context, decoder *messageDecoder, messages []*kgo.Record) (*decide.Candidates, error) {
	all, records := &decide.Candidates{}, make([]record.Record, 0, len(messages))
	for start := 0; start < len(messages); start += len(records) {
		decoder.reset()
		records = records[:0]
		for i := start; i < len(messages) && decoder.held < decodedPerRead; i++ {
			// A message that expands past the limit takes long and holds nothing, so a run of them would delay a rebalance.
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			records = append(records, decoder.record(messages[i]))
		}
		some, err := o.decider.Keys(ctx, records, nil)
		if err != nil {
			return nil, err
		}
		warnings, _ := o.decider.Observe(decide.Deduplicate, some, o.meter.config.Now())
		decoder.warnings = append(decoder.warnings, warnings...)
		for i := range some.Verdicts {
			if some.Verdicts[i].Code != engine.Accepted {
				decoder.explain(&some.Verdicts[i], records[i], messages[start+i])
			}
		}
		if len(records) == len(messages) {
			return some, nil
		}
		for i := range some.Indexes {
			some.Indexes[i] += start
		}
		all.Verdicts = append(slices.Grow(all.Verdicts, len(messages)-start), some.Verdicts...)
		all.Keys, all.Indexes = append(all.Keys, some.Keys...), append(all.Indexes, some.Indexes...)
	}
	return all, nil
}

// repartition sends each candidate to the partition that owns its key. The other messages have no key, and
// so have their verdicts already.
func (o *ownership) repartition(result *outcome, messages []*kgo.Record, read *decide.Candidates) {
	topic, headers, next := o.meter.config.repartitionTopic(), newKeyHeaders(messages), 0
	for i, message := range messages {
		if next == len(read.Keys) || read.Indexes[next] != i {
			result.add(message, read.Verdicts[i])
			continue
		}
		// Even a key of this partition goes through the topic, or it could overtake an earlier copy.
		headers.attach(message, read.Keys[next])
		message.Topic, message.Partition = topic, partitionOf(read.Keys[next], o.topics.partitions)
		result.messages, next = append(result.messages, message), next+1
	}
}

// readRepartitioned takes each message's key from its header.
func (o *ownership) readRepartitioned(result *outcome, messages []*kgo.Record) error {
	c, n := &result.candidates, len(messages)
	result.due, c.Verdicts, c.Keys, c.Indexes = slices.Grow(result.due, n), slices.Grow(c.Verdicts, n), slices.Grow(c.Keys, n), slices.Grow(c.Indexes, n)
	origin := o.meter.config.InputTopic
	for _, message := range messages {
		k, verdict, err := result.decoder.detach(message, origin)
		origin = message.Topic
		if isPosted(message) {
			result.inputs++
		}
		switch {
		case errors.Is(err, errNewerFormat):
			return unreadable(message, err)
		case err != nil:
			result.add(message, decide.Unreadable(fmt.Errorf("the message is on an internal topic, and %w", err)))
		case verdict != nil:
			result.add(message, *verdict)
		// The output's limit may have been lowered since.
		case sizeOf(message) > o.topics.outputLimit:
			result.add(message, decide.Unreadable(tooLargeError{sizeOf(message), o.topics.outputLimit}))
		default:
			result.addCandidate(message, k)
		}
	}
	return nil
}

// decodeForOutbox makes the records that a receiver gets. A message that was repartitioned under other
// settings may no longer give one. It is then invalid, and does not use up its key.
func (r *outcome) decodeForOutbox() {
	c := &r.candidates
	r.records = make([]record.Record, len(r.due))
	r.decoder.reset()
	for i, message := range r.due {
		if c.Verdicts[i].Code == engine.Accepted {
			r.records[i] = r.decoder.deliverable(message)
		}
		if err := r.records[i].Err; err != nil {
			c.Verdicts[i] = decide.Unreadable(err)
		}
	}
	c.DropInvalid()
}

// decide gives the due messages their verdicts and their topics, and returns the changes to the state.
func (o *ownership) decide(ctx context.Context, result *outcome) (*localstate.Writes, error) {
	writes, err := o.local.Propose(&result.candidates, result.records, result)
	if err != nil {
		return nil, err
	}
	result.records = nil
	var counts engine.Summary
	err = o.decoding(ctx, &result.decoder, func() error {
		return decide.Route(result.candidates.Verdicts, destinations{o, result}, &counts)
	})
	result.verdicts[engine.Accepted] += int(counts.Accepted)
	return writes, err
}

// destinations implements [decide.Destinations] with the output and error topics.
type destinations struct {
	owner  *ownership
	result *outcome
}

func (d destinations) Reject(i int, verdict *engine.Verdict) error {
	var decoded []byte
	if verdict.Code != engine.RecordTooLarge {
		decoded = d.result.decoder.shown(d.result.due[i])
	}
	rejection, err := rejectionOf(d.result.due[i], decoded, *verdict, d.owner.topics.errorLimit)
	if err != nil {
		return err
	}
	rejection.Topic = d.owner.meter.config.ErrorTopic
	d.result.messages = append(d.result.messages, rejection)
	d.result.verdicts[verdict.Code]++
	return nil
}

func (d destinations) Output(i int) error {
	if topic := d.owner.meter.config.OutputTopic; topic != "" {
		d.result.due[i].Topic = topic
		d.result.messages = append(d.result.messages, d.result.due[i])
	}
	return nil
}
