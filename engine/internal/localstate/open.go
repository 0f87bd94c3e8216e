package localstate

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/durable"
	"metering.dev/dedup/engine/store"
)

// The reasons for which a meter may not use a state directory. Package engine documents them.
var (
	ErrRuleChanged = errors.New("the rule has changed what a key is")
	ErrNoOutput    = errors.New("there are undelivered records and no output")
	ErrStateLost   = errors.New("the meter's state is lost")
)

// openFile opens the state file in dir, if the rule and the options fit what it holds.
// The caller sets only those of the store's options that concern memory and disk space.
func openFile(dir string, rule decide.Rule, options Options, storage store.Options) (file, error) {
	if rule.ArrivalTime != nil {
		return file{}, errors.New("only a batch can replay arrival times")
	}
	if err := (Former{dir}).checkNotExported(rule.Epoch); err != nil {
		return file{}, err
	}
	if !options.HadState {
		if err := durable.MkdirAll(dir, 0o750); err != nil {
			return file{}, err
		}
	}
	// Undelivered entries never expire: each is the only copy of an accepted record.
	storage.Retention = map[store.Log]time.Duration{
		idempotencyLog: idempotencyLifetime, duplicateLog: options.ErrorRetention, invalidLog: options.ErrorRetention,
	}
	o := &opener{dir: filepath.Clean(dir), rule: rule, options: options}
	storage.Loaded = func(times store.Times) { o.times = times }
	storage.Now, storage.Log, storage.Relabel, storage.MustExist = options.Now, options.Log, o.takeOver, options.HadState
	s, err := store.Open(filepath.Join(dir, stateFile), storage)
	if options.HadState && errors.Is(err, fs.ErrNotExist) {
		err = o.stateLost()
	}
	return file{store: s, commits: s, dir: o.dir, label: o.label}, err
}

// opener checks a state file for the meter that is opening it.
type opener struct {
	dir     string
	rule    decide.Rule
	options Options
	// times and label are set while the file is opened.
	times store.Times
	label label
}

// takeOver checks the state, cleans up its directory and returns its new label. It runs under the
// file's lock and before the file is shrunk. Shrinking needs the disk space, and would make an
// interrupted restore's hard links to the file look like copies.
func (o *opener) takeOver(oldLabel, metadata []byte) ([]byte, error) {
	// A file with no label was created by a start that got no further.
	if oldLabel == nil && o.options.HadState {
		return nil, o.stateLost()
	}
	if err := o.checkOutbox(metadata); err != nil {
		return nil, err
	}
	newLabel, err := ruleChange{o.rule, o.times, o.options.Now().UTC(), o.options.Log}.follow(oldLabel)
	if err != nil {
		return nil, err
	}
	if err := cleanUp(o.dir); err != nil {
		o.options.Log.Warn("the files of an interrupted restore cannot be removed", "error", err)
	}
	o.label = newLabel
	return json.Marshal(newLabel)
}

func (o *opener) stateLost() error {
	fix := "write"
	if o.rule.Previous != nil {
		fix = "remove previousRule and write"
	}
	return fmt.Errorf("%w: it has served before, and %s holds no state, so duplicates of all earlier records would pass; "+
		"restore a backup, or accept that and %s stateEpoch: %d", ErrStateLost, o.dir, fix, o.rule.Epoch+1)
}

// checkOutbox fails if the state has records to deliver and the meter has no output.
func (o *opener) checkOutbox(metadata []byte) error {
	c, err := parseCounters(metadata)
	if err != nil {
		return err
	}
	send, drop := "run dedup restore --undelivered send", "run dedup restore --undelivered drop"
	if c.Restore != "" {
		send, drop = "write spec.streaming.storage.restore.undelivered: Send", "write spec.streaming.storage.restore.undelivered: Drop"
	}
	if c.Outbox.Records > 0 && !o.options.Outbox {
		fix := "write spec.streaming.http.output until they are delivered"
		if c.Outbox.Held > 0 {
			fix += ", or " + drop
		}
		return fmt.Errorf("%w: %d accepted records would never be billed; %s", ErrNoOutput, c.Outbox.Records, fix)
	}
	if c.Outbox.Held > 0 {
		o.options.Log.Warn("nothing is delivered while the records of a restored snapshot are held: "+send+", or "+drop,
			"held", c.Outbox.Held)
	}
	return nil
}
