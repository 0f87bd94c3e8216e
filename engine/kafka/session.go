package kafka

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// session is a replica's life in its group, for as long as its topics stay as they are.
type session struct {
	*Meter
	topics topics
	feed   *feed
	// end ends the session with a cause.
	end context.CancelCauseFunc
	// membership is nil while the replica is in the group.
	membership trouble

	mu   sync.Mutex
	held map[int32]*partition
}

var errTopicsChanged = errors.New("the topics have changed")

// runSession returns nil if it should be run again, on the topics as they are now.
func (m *Meter) runSession(ctx context.Context, t topics) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	reader, err := m.connectReader(m.plan.FetchBytes / int64(max(1, t.leaders)))
	if err != nil {
		return err
	}
	defer reader.Close()
	s := &session{Meter: m, topics: t, feed: newFeed(reader, m.plan.MessageBytes, m.config.pace.fetchWait), end: end, held: map[int32]*partition{}}
	s.membership.set(errJoining)
	member, err := s.join(ctx)
	if err != nil {
		return err
	}
	m.session.Store(s)
	m.trouble.set(nil)

	var running sync.WaitGroup
	running.Go(func() { s.feed.run(ctx) })
	running.Go(func() { s.watch(ctx, member) })
	s.attend(ctx, member)

	m.trouble.set(errConnecting)
	last := s.partitions()
	// A static member does not leave, so that it has the same partitions if it is back in time.
	member.Close()
	s.giveUp(s.numbers())
	running.Wait()
	// What is left would be judged again if the offsets expired before the next start.
	_ = s.purge(context.WithoutCancel(ctx), last, patience/10) // It is not worth a slow stop.
	m.session.Store(nil)
	if err := context.Cause(ctx); !errors.Is(err, errTopicsChanged) {
		return err
	}
	m.config.Log.Info("the topics have changed")
	return nil
}

// instanceID is the same for a pod that restarts, and differs for two processes of one machine.
func instanceID(dir string) (string, error) {
	host, hostErr := os.Hostname()
	dir, err := filepath.Abs(dir)
	hash := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("%s-%x", host, hash[:4]), errors.Join(hostErr, err)
}

// balancer has the rule and the epoch in its name. Kafka admits no member that shares no
// name with the others, so two epochs never run side by side.
type balancer struct {
	kgo.GroupBalancer
	name string
}

func (b balancer) ProtocolName() string { return b.name }

// join returns a client that is assigned partitions of the changelog, and reads none.
func (s *session) join(ctx context.Context) (*kgo.Client, error) {
	topic, mark := s.config.changelogTopic(), s.mark(s.topics)
	giveUp := func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { s.giveUp(lost[topic]) }
	return s.connect(
		kgo.ConsumerGroup(s.config.Group), kgo.InstanceID(s.instance), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		kgo.Balancers(balancer{kgo.CooperativeStickyBalancer(), fmt.Sprintf("dedup-%s-%d", mark.Rule, mark.Epoch)}),
		kgo.SessionTimeout(s.config.SessionTimeout), kgo.HeartbeatInterval(min(s.config.SessionTimeout/6, 3*time.Second)),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil
		}),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, gained map[string][]int32) { s.take(ctx, gained[topic]) }),
		kgo.OnPartitionsRevoked(giveUp), kgo.OnPartitionsLost(giveUp), kgo.WithHooks(groupHook{s}),
	)
}

// groupHook hears of the group's errors in order with its callbacks, which a poll does not.
type groupHook struct{ *session }

func (h groupHook) OnGroupManageError(err error) { h.fail(&h.membership, err, h.config.Log) }

// attend drops the copies of the group's errors, which the client would keep for ever.
func (*session) attend(ctx context.Context, member *kgo.Client) {
	for ctx.Err() == nil {
		member.PollFetches(ctx)
	}
}

func (s *session) take(ctx context.Context, numbers []int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range numbers {
		if s.held[number] == nil {
			s.held[number] = s.start(ctx, number)
		}
	}
	if len(numbers) > 0 || s.membership.get() != nil {
		s.config.Log.Info("partitions assigned", "partitions", numbers, "held", len(s.held))
	}
	s.membership.set(nil)
}

// giveUp waits for the partitions' transactions, which are not the group client's own.
func (s *session) giveUp(numbers []int32) {
	leaving := slices.DeleteFunc(s.partitions(), func(p *partition) bool { return !slices.Contains(numbers, p.number) })
	for _, p := range leaving {
		p.stop()
	}
	for _, p := range leaving {
		<-p.stopped
		s.mu.Lock()
		delete(s.held, p.number)
		s.mu.Unlock()
	}
	if len(leaving) > 0 {
		s.config.Log.Info("partitions given up", "partitions", numbers)
	}
}

func (s *session) numbers() []int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.held))
}

// partitions returns those that are held, in order. It may be called on nil.
func (s *session) partitions() []*partition {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.held), func(a, b *partition) int { return int(a.number - b.number) })
}
