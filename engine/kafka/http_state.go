package kafka

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/backoff"
	"metering.dev/dedup/engine/internal/localstate"
)

// checkFormerHTTPState fails if the state of an HTTP meter is in the way of a replica whose own
// directory is dir. It only reads, so that a user who undoes the switch to Kafka finds the state unchanged.
func checkFormerHTTPState(former localstate.Former, dir string, rule engine.Rule, c *Config) error {
	if c.ImportKeys && c.PartitionedByKey {
		return unsafeSetup("importKeys cannot be used with partitionedByKey, under which a key's partition is not known: remove one of them")
	}
	remains, err := former.Remains()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("checking the state that this meter left when it served HTTP: %w", err)
	case c.ImportKeys:
		if c.canDeliver(remains) {
			remains.Waiting = 0
		}
		return checkImportable(remains, rule, c.Now())
	}
	// A meter that the first release has moved must keep running. That release did not look for undelivered
	// entries, and labelled the state with the new epoch.
	_, err = os.Stat(dir)
	hasMoved := err == nil && remains.IsOfFirstRelease
	if hasMoved && remains.Unresolved > 0 {
		c.Log.Error("state.db may hold accepted records that the receiver refused, and that are not billed: to list them, run dedup serve on a copy, without kafka",
			"records", remains.Unresolved, "folder", former.Dir)
		remains.Unresolved = 0
	}
	if err := checkAllDelivered(remains); err != nil {
		return err
	}
	// Admission cannot tell that importKeys is removed too early. Without HTTP, this switch has always been allowed.
	if c.HTTP != nil && remains.Epoch == rule.Epoch && !hasMoved {
		return unsafeSetup("the keys in state.db have not been imported, so duplicates of earlier records would pass: "+
			"write spec.streaming.kafka.importKeys: true, or accept that and write stateEpoch: %d, or remove state.db", rule.Epoch+1)
	}
	c.Log.Warn("the keys that were accepted over HTTP are not used, so their duplicates will pass: once they are not needed, remove state.db, or delete this pod and its PersistentVolumeClaim", "folder", former.Dir)
	return nil
}

func checkImportable(remains localstate.Remains, rule engine.Rule, now time.Time) error {
	switch {
	case remains.Epoch != rule.Epoch:
		return unsafeSetup("the keys in state.db are of stateEpoch %d, and would not be recognised under %d: write stateEpoch: %[1]d, or remove importKeys", remains.Epoch, rule.Epoch)
	case remains.Identity != rule.Identity():
		return fmt.Errorf("%w, from {%s} to {%s}, so the imported keys would not be recognised: undo the change, or remove importKeys and write stateEpoch: %d",
			engine.ErrRuleChanged, remains.Identity, rule.Identity(), rule.Epoch+1)
	case remains.PreviousKeysExpire.After(now):
		return unsafeSetup("the HTTP meter still looks up the keys of a previous rule, which a Kafka meter cannot, so their duplicates would pass: "+
			"undo the switch to kafka until %s", remains.PreviousKeysExpire.Format(time.RFC3339))
	default:
		return checkAllDelivered(remains)
	}
}

// checkAllDelivered fails if the state has the only copy of an accepted record.
func checkAllDelivered(remains localstate.Remains) error {
	const unbilled = "records that were accepted over HTTP would never be billed (%d in the outbox, %d in the error output); undo the switch to kafka until "
	switch {
	case remains.Held > 0:
		return unsafeSetup(unbilled+"those of the restored snapshot are sent or dropped", remains.Waiting, remains.Unresolved)
	case remains.Waiting > 0:
		return fmt.Errorf("%w: "+unbilled+"they are delivered, or have both http.output and kafka.importKeys", engine.ErrNoOutput, remains.Waiting, remains.Unresolved)
	case remains.Unresolved > 0:
		return unsafeSetup(unbilled+"you have resolved their DELIVERY_REFUSED and DELIVERY_UNKNOWN entries with dedup replay or dedup dismiss", remains.Waiting, remains.Unresolved)
	default:
		return nil
	}
}

// canDeliver reports whether there are waiting records that can be delivered before the import.
func (c *Config) canDeliver(remains localstate.Remains) bool {
	return remains.Waiting > 0 && remains.Held == 0 && c.hasReceiver()
}

// deliverFormerOutbox returns once the HTTP meter's outbox is empty. A meter that stops under traffic leaves records in it.
func (m *Meter) deliverFormerOutbox(ctx context.Context) (err error) {
	c := &m.config
	state, err := m.former.Open(m.rule, localstate.Options{DeliveryConcurrency: c.HTTP.Concurrency, MemoryLimit: c.MemoryLimit, Now: c.Now, Log: c.Log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	ctx, stop := context.WithCancel(ctx)
	var delivering sync.WaitGroup
	defer delivering.Wait()
	defer stop()
	delivering.Go(func() { state.Deliver(ctx, c.HTTP.Receiver) })
	for ; ctx.Err() == nil; backoff.Sleep(ctx, 50*time.Millisecond) {
		if stats, err := state.Stats(); err != nil || stats.Outbox.Records == 0 {
			return err
		}
	}
	return ctx.Err()
}
