package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine"
)

var errAheadOfLog = errors.New("the state holds more than the changelog, so the brokers have lost what they had committed")

// catchUp applies the changelog up to its end, and returns how many changes it has read.
func (t *tenure) catchUp(ctx context.Context, log span, committed map[source]kadm.OffsetResponse) (read int, err error) {
	if t.checkpoint.Offset > log.end {
		return 0, errAheadOfLog
	}
	t.readUpTo = log.end
	next, missed := max(t.checkpoint.Offset, log.start), t.checkpoint.Offset < log.start
	if next < log.end {
		topic := t.config.changelogTopic()
		reader, err := t.connectReader(t.plan.FetchBytes/int64(t.topics.partitions), kgo.SeedBrokers(t.brokers...),
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {t.number: kgo.NewOffset().At(next)}}))
		if err != nil {
			return 0, err
		}
		defer reader.Close()
		var changes []engine.Change
		for ; next < log.end; read += len(changes) {
			t.progress.toCatchUp.Store(log.end - next)
			messages, err := pollPatiently(ctx, reader)
			if err != nil {
				return 0, onTopic(topic, "Read", err)
			}
			if changes, err = t.replay(changes[:0], messages, &missed); err != nil {
				return 0, err
			}
			next = messages[len(messages)-1].Offset + 1
		}
	}
	t.progress.toCatchUp.Store(0)
	// With no value left to tell of those that are gone, the marks do.
	for _, offset := range committed {
		if was, ok := markOf(offset); ok && missed && was.Changelog == t.topics.changelog {
			err = cmp.Or(err, t.checkExpired(engine.Checkpoint{Epoch: was.Epoch, LiveUntil: was.LiveUntil}))
		}
	}
	return read, err
}

func pollPatiently(ctx context.Context, reader *kgo.Client) (messages []*kgo.Record, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for len(messages) == 0 && err == nil {
		fetches := reader.PollFetches(ctx)
		messages, err = fetches.Records(), fetches.Err()
	}
	return messages, err
}

// replay applies values of the changelog. If some before them were missed, the first tells whether that matters.
func (t *tenure) replay(changes []engine.Change, messages []*kgo.Record, missed *bool) (_ []engine.Change, err error) {
	at := t.checkpoint
	for _, message := range messages {
		if message.Attrs.IsControl() {
			continue
		}
		known := len(changes)
		if at, changes, err = decodeChanges(changes, message.Value); err != nil {
			return nil, unreadable(message, err)
		}
		if *missed {
			if err := t.checkExpired(at); err != nil {
				return nil, err
			}
			*missed = false
		}
		at = advance(at, at.Epoch, changes[known:])
		at.Offset = message.Offset + 1
	}
	if at.Offset > t.checkpoint.Offset {
		t.checkpoint, err = at, t.shard.Apply(changes, at)
	}
	return changes, err
}

// checkExpired fails unless the keys up to a checkpoint, which cannot be read, no longer count.
func (t *tenure) checkExpired(gone engine.Checkpoint) error {
	if gone.Epoch == t.rule.Epoch && gone.LiveUntil.After(t.config.Now()) {
		return t.keysLost("was kept too briefly, and has lost keys that last until " + gone.LiveUntil.Format(time.RFC3339))
	}
	return nil
}
