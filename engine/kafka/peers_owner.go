package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"metering.dev/dedup/engine/internal/backoff"
	"metering.dev/dedup/engine/internal/peer"
)

// ownerMetadata is the part of the offset metadata that says who has committed it.
//
// A new owner commits it before it changes anything else. So an ownership that the offsets name after a
// request has arrived has every change that was made before the request. A former owner that was paused,
// and does not know that it has been fenced, is not asked, and neither does it ask itself.
type ownerMetadata struct {
	peer.Replica
	// Ownership is random, and new for each takeover.
	Ownership string `json:"ownership"`
}

// owner is a partition's owner, as the group's offsets name it.
type owner struct {
	ownerMetadata
	partition int32
}

// identify returns how the other replicas reach this one. It is zero for a meter without [Config.HTTP].
func identify(config *HTTP) (self peer.Replica, err error) {
	if config == nil {
		return self, nil
	}
	self.Address = config.Address
	if config.TLS {
		self.CertificateHash, err = peer.CertificateHash()
	}
	return self, err
}

// published returns what the ownership adds to its offset metadata.
func (o *ownership) published() ownerMetadata {
	if o.meter.config.HTTP == nil {
		return ownerMetadata{}
	}
	return ownerMetadata{o.meter.self, o.id}
}

// decidedSource returns the topic partition from which a partition's records get their verdicts.
func (c *Config) decidedSource(partition int32) source {
	if c.PartitionedByKey {
		return source{c.InputTopic, partition}
	}
	return source{c.repartitionTopic(), partition}
}

// findOwners asks the brokers each time, since an earlier answer could name a former owner.
func (p *peers) findOwners(ctx context.Context, pick func(count int32) []int32) ([]owner, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeouts.response)
	defer cancel()
	m := p.meter
	t := m.checked.Load()
	if t == nil {
		return nil, unavailable("this replica cannot find the partitions' owners: %v", m.connection(nil))
	}
	offsets, err := m.groupOffsets(ctx)
	if err != nil {
		return nil, unavailable("this replica cannot find the partitions' owners: %v", m.explain(err))
	}
	committed := map[source]kadm.OffsetResponse{}
	for _, offset := range offsets {
		committed[source{offset.Topic, offset.Partition}] = offset
	}
	if pick == nil {
		pick = allPartitions
	}
	var owners []owner
	own, blocker := m.offsetMetadata(*t), m.lastError.get()
	for _, partition := range pick(t.partitions) {
		switch stored, ok := metadataOf(committed[m.config.decidedSource(partition)]); {
		case !ok && blocker != nil:
			return nil, unavailable("partition %d has no owner yet: %v", partition, blocker)
		case !ok:
			return nil, unavailable("partition %d has no owner yet", partition)
		case stored.Rule != own.Rule || stored.Epoch != own.Epoch:
			return nil, unavailable("the last known owner of partition %d has another stateEpoch or rule than this replica", partition)
		case stored.Owner == ownerMetadata{}:
			return nil, unavailable("the last known owner of partition %d runs without spec.streaming.http", partition)
		case stored.Owner.CertificateHash == "" && m.self.CertificateHash != "":
			return nil, unavailable("the last known owner of partition %d runs without TLS, so the token is not sent to it", partition)
		default:
			owners = append(owners, owner{stored.Owner, partition})
		}
	}
	return owners, nil
}

func allPartitions(count int32) (partitions []int32) {
	for partition := range count {
		partitions = append(partitions, partition)
	}
	return partitions
}

var errNotHere = errors.New("the replica at that address does not have the partition; if this lasts, check that each replica has its own --advertise-address")

// ownershipOf returns the ownership that has an ID, if it is this replica's and can answer.
func (m *Meter) ownershipOf(partition int32, id string) (*ownership, error) {
	for _, p := range m.session.Load().partitions() {
		if p.number != partition {
			continue
		}
		if o := p.owner.Load(); o != nil && o.id == id && o.attached.Load() != nil {
			return o, o.Err()
		}
		return nil, cmp.Or(p.state.get(), errCatchingUp)
	}
	return nil, errNotHere
}

// backlogPoll is how often an owner that a request waits for looks at its progress.
const backlogPoll = 2 * time.Millisecond

type awaitInput struct {
	// Measure is set if the caller cares about the backlog. Milliseconds is how long it would wait for it.
	Measure      bool  `json:"measure,omitzero"`
	Milliseconds int64 `json:"milliseconds,omitzero"`
}

// backlog is what is left of the messages that were written before a call.
type backlog struct {
	Messages int64 `json:"messages"`
}

var awaitOperation = operation[awaitInput, backlog]{name: "await", openTo: peer.SendersAndReaders, run: awaitBacklog}

func awaitBacklog(ctx context.Context, o *ownership, input awaitInput) (backlog, error) {
	if !input.Measure {
		return backlog{}, nil
	}
	until := time.Now().Add(min(time.Duration(input.Milliseconds)*time.Millisecond, requestTimeout))
	from := o.meter.config.decidedSource(o.partition.number)
	// A record that got a 202 may be behind another partition's open transaction. The input has no such
	// record, and its producers may keep a transaction open for minutes.
	isolation := readUncommitted
	if o.meter.config.PartitionedByKey {
		isolation = readCommitted
	}
	ends, err := o.listOffsets(ctx, []source{from}, latestOffset, isolation)
	for ; err == nil; err = cmp.Or(ctx.Err(), o.Err()) {
		if left := ends[from] - o.partition.progress.offsets()[from]; left <= 0 || time.Now().After(until) {
			return backlog{max(left, 0)}, nil
		}
		backoff.Sleep(ctx, backlogPoll)
	}
	return backlog{}, err
}
