package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/record"
)

// outcome is what a transaction is to commit.
type outcome struct {
	// messages are for the output, the error topic and the repartition topic.
	messages []*kgo.Record
	changes  []engine.Change
	verdicts map[engine.Code]int
}

// judge takes the parcels' messages over, and sends each one step on.
func (t *tenure) judge(ctx context.Context, parcels []parcel) (outcome, error) {
	var fresh, repartitioned []*kgo.Record
	for _, p := range parcels {
		into := &repartitioned
		if p.from.topic == t.config.InputTopic {
			into = &fresh
		}
		for _, message := range p.messages {
			if !message.Attrs.IsControl() {
				*into = append(*into, message)
			}
		}
	}
	result := outcome{messages: make([]*kgo.Record, 0, len(fresh)+len(repartitioned)), verdicts: map[engine.Code]int{}}
	records := make([]record.Record, len(fresh))
	for i, message := range fresh {
		records[i] = recordOf(message, t.topics.outputLimit)
	}
	verdicts, claims, err := t.shard.Read(ctx, records)
	if err != nil {
		return result, err
	}
	if t.config.PartitionedByKey {
		return result, t.decide(&result, fresh, claims, verdicts)
	}

	// Even a key of this partition goes round, or it could overtake an earlier copy.
	for _, claim := range claims {
		message := fresh[claim.Index]
		attachClaim(message, claim.Key)
		message.Topic, message.Partition = t.config.repartitionTopic(), partitionOf(claim.Key, t.topics.partitions)
		result.messages, fresh[claim.Index] = append(result.messages, message), nil
	}
	if err := t.route(&result, fresh, verdicts); err != nil {
		return result, err
	}
	if claims, verdicts, err = t.readClaims(repartitioned); err != nil {
		return result, err
	}
	return result, t.decide(&result, repartitioned, claims, verdicts)
}

// readClaims is [engine.Shard.Read] for messages that have been read before.
func (t *tenure) readClaims(messages []*kgo.Record) ([]engine.Claim, []engine.Verdict, error) {
	claims, verdicts := make([]engine.Claim, 0, len(messages)), make([]engine.Verdict, len(messages))
	for i, message := range messages {
		key, err := detachClaim(message, t.config.InputTopic)
		switch {
		case errors.Is(err, errNewerFormat):
			return nil, nil, unreadable(message, err)
		case err != nil:
			verdicts[i] = engine.Verdict{Code: engine.MalformedRecord, Message: fmt.Sprintf("the message is on an internal topic, and %v", err)}
		// The output's limit may have been lowered since.
		case sizeOf(message) > t.topics.outputLimit:
			verdicts[i] = engine.Verdict{Code: engine.RecordTooLarge, Message: tooLargeError{sizeOf(message), t.topics.outputLimit}.Error()}
		default:
			claims = append(claims, engine.Claim{Index: i, Key: key})
		}
	}
	return claims, verdicts, nil
}

func (t *tenure) decide(result *outcome, messages []*kgo.Record, claims []engine.Claim, verdicts []engine.Verdict) (err error) {
	if result.changes, err = t.shard.Propose(claims, verdicts); err != nil {
		return err
	}
	return t.route(result, messages, verdicts)
}

// route addresses each message that is not nil as its verdict says.
func (t *tenure) route(result *outcome, messages []*kgo.Record, verdicts []engine.Verdict) error {
	for i, message := range messages {
		if message == nil {
			continue
		}
		result.verdicts[verdicts[i].Code]++
		if verdicts[i].Code != engine.Accepted {
			rejection, err := rejectionOf(message, verdicts[i], t.topics.errorLimit)
			if err != nil {
				return err
			}
			rejection.Topic = t.config.ErrorTopic
			result.messages = append(result.messages, rejection)
		}
		if verdicts[i].Output {
			message.Topic = t.config.OutputTopic
			result.messages = append(result.messages, message)
		}
	}
	return nil
}
