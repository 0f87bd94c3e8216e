package kafka

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine/internal/backoff"
)

// looksPerPurge spares the brokers, which write a file for each deletion.
const looksPerPurge = 12

// watch does a session's chores until ctx ends.
func (s *session) watch(ctx context.Context, member *kgo.Client) {
	var purging trouble
	for look := 1; ; look++ {
		backoff.Sleep(ctx, s.config.pace.look)
		now, err := s.inspect(ctx)
		// A broker that comes or goes is not worth starting over for.
		if now.leaders = s.topics.leaders; err == nil && now != s.topics {
			s.end(errTopicsChanged)
		}
		if err == nil {
			err = cmp.Or(s.measureLag(ctx), s.checkAssignment(ctx, member))
		}
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.fail(&s.trouble, err, s.config.Log)
			continue
		}
		s.trouble.set(nil)
		s.sweep()
		if look%looksPerPurge == 0 {
			if err := s.purge(ctx, s.partitions(), patience); err != nil && ctx.Err() == nil {
				s.report(&purging, err, s.config.Log.With("doing", "deleting the repartitioned messages that have been judged"))
			}
		}
	}
}

// fail reports a failure, or ends the session if the failure is final.
func (s *session) fail(t *trouble, err error, log *slog.Logger) {
	if s.isFinal(err) {
		s.end(err)
	} else {
		s.report(t, err, log)
	}
}

func (s *session) measureLag(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	topics := []string{s.config.InputTopic}
	if !s.config.PartitionedByKey {
		topics = append(topics, s.config.repartitionTopic())
	}
	ends, err := kadm.NewClient(s.admin).ListEndOffsets(ctx, topics...)
	now := s.config.Now()
	for _, p := range s.partitions() {
		for _, from := range p.sources {
			if end, ok := ends.Lookup(from.topic, from.partition); ok && end.Err == nil {
				p.progress.sawEnd(from, end.Offset, now)
			}
		}
	}
	return err
}

// checkAssignment asks for a rebalance if a partition is nobody's. A partition moves in two
// rounds, and a static member that is killed between them comes back without starting the second.
func (s *session) checkAssignment(ctx context.Context, member *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	groups, err := kadm.NewClient(s.admin).DescribeGroups(ctx, s.config.Group)
	group := groups[s.config.Group]
	if assigned := len(group.AssignedPartitions()[s.config.changelogTopic()]); group.State == "Stable" && assigned < int(s.topics.partitions) {
		s.config.Log.Info("asking for a rebalance, since not all partitions are assigned", "assigned", assigned)
		member.ForceRebalance()
	}
	return err
}

// purge deletes from the repartition topic what those partitions have judged.
func (s *session) purge(ctx context.Context, partitions []*partition, within time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	topic, judged := s.config.repartitionTopic(), kadm.Offsets{}
	for _, p := range partitions {
		if offset := p.progress.offsets()[source{topic, p.number}]; offset > 0 {
			judged.AddOffset(topic, p.number, offset, -1)
		}
	}
	if len(judged) == 0 {
		return nil
	}
	answers, err := kadm.NewClient(s.admin).DeleteRecords(ctx, judged)
	return onTopic(topic, "Delete", cmp.Or(err, answers.Error()))
}

// sweep removes the state of partitions that have moved away. Outside the group, a replica
// cannot know which have.
func (s *session) sweep() {
	stats, _ := s.Stats()
	isTight := stats.Storage.Full || stats.Storage.VolumeFreeBytes < stats.Storage.VolumeBytes/5
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.membership.get() != nil {
		return
	}
	inUse, grace := map[string]bool{}, time.Hour
	for _, p := range s.held {
		inUse[p.folder] = true
	}
	if isTight {
		grace = 0
	}
	s.folders.sweep(inUse, grace)
}
