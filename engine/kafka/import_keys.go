package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/localstate"
	"metering.dev/dedup/engine/store"
)

// importsAtOnce limits the partitions that an import waits for together.
const importsAtOnce = 16

// partitionImport writes to one partition as its owner would, but keeps no local state.
type partitionImport struct {
	owner *ownership
	// isRepeat is set if the changelog may hold keys from an earlier attempt.
	isRepeat bool
	pending  []engine.Change
	// items are for the state topic.
	items []localstate.Item
}

// writeFormerKeys writes the HTTP meter's keys to the changelog, and renames its state file.
func (m *Meter) writeFormerKeys(ctx context.Context, t topics) error {
	m.isImporting.Store(true)
	defer m.isImporting.Store(false)
	imports := make([]partitionImport, t.partitions)
	defer func() {
		for i := range imports {
			imports[i].close()
		}
	}()
	now := m.config.Now()
	err := m.former.Export(ctx, now, importName(t), func(state localstate.Exported) error {
		// Delivering the outbox may have left undelivered entries.
		if err := cmp.Or(checkImportable(state.Remains, m.rule, now), m.checkItemsCanMove(state)); err != nil {
			return err
		}
		err := forEachImport(imports, func(number int32, p *partitionImport) error { return p.open(ctx, m, t, number) })
		if err != nil {
			return err
		}
		if err := m.writeKeys(ctx, t, imports, state.Keys(ctx), now); err != nil {
			return err
		}
		return m.writeItems(ctx, t, imports, state)
	})
	if errors.Is(err, store.ErrDamaged) {
		return unsafeSetup("the keys cannot be imported (%v): undo the switch to kafka and restore a backup, or remove importKeys and write stateEpoch: %d", err, m.rule.Epoch+1)
	}
	if err == nil {
		m.config.Log.Info("the HTTP meter's state is no longer used, and can be removed once the meter is ready", "file", m.importedPath(t))
	}
	return err
}

func (m *Meter) writeKeys(ctx context.Context, t topics, imports []partitionImport, keys iter.Seq[engine.Change], now time.Time) error {
	count, liveUntil := 0, now
	flush := func() error {
		err := forEachImport(imports, func(_ int32, p *partitionImport) error { return p.commit(ctx) })
		if err == nil {
			m.config.Log.Info("importing the keys", "written", count)
		}
		return err
	}
	// The first commits hold only the starting offsets, so that every partition has them before any has keys.
	if err := flush(); err != nil {
		return err
	}
	for change := range keys {
		p := &imports[partitionOf(change.Key, t.partitions)]
		// A forgotten key matters only if an earlier attempt may have written it, before the HTTP meter ran again.
		if !change.Expires.After(now) && !p.isRepeat {
			continue
		}
		if change.Expires.After(liveUntil) {
			liveUntil = change.Expires
		}
		p.pending, count = append(p.pending, change), count+1
		if count%m.plan.TableEntries == 0 {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if err := flush(); err != nil {
		return err
	}
	return m.retainChangelog(ctx, t, liveUntil.Sub(now))
}

// retainChangelog lengthens the changelog's retention if the keys outlast it, as they do after the rule's duration was shortened.
func (m *Meter) retainChangelog(ctx context.Context, t topics, lifetime time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Half the margin, so that keys of the current duration never call for a change.
	least := strconv.FormatInt(lifetime.Milliseconds()+retentionMargin.Milliseconds()/2, 10)
	spec := m.changelogSpec()
	spec.required = append(spec.required, requiredSetting{"retention.ms", least, "has too short a retention for the imported keys"})
	id, err := m.internalTopic(ctx, spec, t)
	if err == nil && id != t.changelog {
		return errTopicsChanged
	}
	return err
}

// completeImport commits the mark that all the replicas wait for.
func (m *Meter) completeImport(ctx context.Context, t topics) error {
	var first partitionImport
	defer first.close()
	if err := first.open(ctx, m, t, 0); err != nil {
		return err
	}
	if err := first.commit(ctx); err != nil {
		return err
	}
	m.config.Log.Info("the import is complete")
	return nil
}

func forEachImport(imports []partitionImport, do func(int32, *partitionImport) error) error {
	var all errgroup.Group
	all.SetLimit(importsAtOnce)
	for number := int32(0); int(number) < len(imports); number++ {
		all.Go(func() error { return do(number, &imports[number]) })
	}
	return all.Wait()
}

// open fences an earlier attempt, and finds where the partition's changelog ends and its sources start.
func (p *partitionImport) open(ctx context.Context, m *Meter, t topics, number int32) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	o := &ownership{meter: m, topics: t, partition: &partition{meter: m, number: number, sources: m.sourcesOf(number, t), log: m.config.Log}}
	o.brokers, err = m.liveBrokers(ctx)
	if err != nil {
		return err
	}
	o.producer, err = o.connectProducer()
	if err != nil {
		return err
	}
	p.owner = o
	if _, _, err := o.producer.ProducerID(ctx); err != nil {
		return fmt.Errorf("fencing an earlier import: %w", err)
	}
	// Some compatible brokers know no group until it has a member or an offset.
	if err := o.awaitStableOffsets(ctx); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	offsets, err := m.groupOffsets(ctx)
	if err != nil {
		return err
	}
	// A second replica with a state.db must not write its keys into a group that has begun to decide.
	if phase := m.importPhaseOf(offsets); m.isImporting.Load() && (phase == importComplete || phase == importAbsent) {
		return m.groupNotNew()
	}
	return p.resume(ctx, o.ownOffsets(offsets))
}

func (p *partitionImport) resume(ctx context.Context, committed map[source]kadm.OffsetResponse) error {
	o := p.owner
	changelog := source{o.meter.config.changelogTopic(), o.partition.number}
	ranges, err := o.ranges(ctx, append([]source{changelog}, o.partition.sources...))
	if err != nil {
		return err
	}
	o.readUpTo, p.isRepeat = ranges[changelog].end, ranges[changelog].end > 0
	for _, offset := range committed {
		if was, ok := metadataOf(offset); ok {
			o.checkpoint = engine.Checkpoint{Epoch: was.Epoch, LiveUntil: was.LiveUntil}
		}
	}
	skipped, err := o.resume(committed, ranges, false)
	// The first owner reports messages that Kafka has deleted since an earlier attempt.
	offsets := o.partition.progress.offsets()
	for s, lost := range skipped {
		offsets[s] = lost.start
	}
	o.partition.progress.advance(offsets)
	return err
}

// commit writes the pending keys and items, and the offsets with the import's phase, in one transaction.
func (p *partitionImport) commit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	o := p.owner
	// In this order, the times take a few bytes for each key.
	slices.SortFunc(p.pending, func(a, b engine.Change) int { return a.FirstSeen.Compare(b.FirstSeen) })
	values, after := o.logChanges(p.pending, true)
	if err := o.commit(ctx, append(o.messagesForItems(p.items), values...), values, o.partition.progress.offsets(), after); err != nil {
		return err
	}
	o.checkpoint, o.readUpTo, p.pending, p.items = after, values[len(values)-1].Offset+1, p.pending[:0], nil
	return nil
}

func (p *partitionImport) close() {
	if p.owner != nil {
		p.owner.producer.Close()
	}
}
