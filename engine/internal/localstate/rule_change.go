package localstate

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/store"
)

// A label lists at most maxEarlierRules. Each one that is looked up costs another parse and hash of every record.
const (
	maxEarlierRules  = 16
	maxRulesLookedUp = 8
)

// A ruleChange works out the label of a state file that a meter is opening.
type ruleChange struct {
	rule  decide.Rule
	times store.Times
	now   time.Time
	log   *slog.Logger
}

// follow returns the new label, if the rule may replace the one in the stored label, which is nil in a new file.
func (c ruleChange) follow(stored []byte) (label, error) {
	next := label{storedRule: storedRuleOf(c.rule), Input: new(strings.TrimSpace(decide.InputSettings(c.rule)))}
	before, err := next, error(nil)
	if stored != nil {
		before, err = parseLabel(stored)
	}
	switch {
	case err != nil:
		return label{}, err
	case before.Epoch != next.Epoch:
		err = c.changeEpoch(before, &next)
	case before.Identity != next.Identity:
		err = fmt.Errorf("%w, from {%s} to {%s}, so duplicates of all remembered records would pass: "+
			"undo the change, or accept that and write stateEpoch: %d. An HTTP meter keeps recognising them if you also set previousRule",
			ErrRuleChanged, before.Identity, next.Identity, next.Epoch+1)
	default:
		err = c.keepEpoch(before, &next)
	}
	if err != nil {
		return label{}, err
	}
	return next, c.limit(&next)
}

func (c ruleChange) keepEpoch(before label, next *label) error {
	next.Expires, next.Earlier = before.Expires, slices.Clone(before.Earlier)
	if before.Settings == nil || before.Settings.Nanoseconds != next.Settings.Nanoseconds {
		next.Expires = before.lastExpiry(c.times, c.now)
	}
	for i, r := range next.Earlier {
		if r.Lookup == whileNamed {
			next.Earlier[i].Lookup = ""
		}
	}
	// A new state has had no earlier rule, and the first release left no record of one.
	if !slices.ContainsFunc(next.Earlier, func(r storedRule) bool { return !r.IsAssumed }) {
		c.assumePrevious(next)
	}
	if err := c.namePrevious(next.Earlier); err != nil {
		return err
	}
	for i, r := range before.Earlier {
		if r.Lookup != "" && next.Earlier[i].Lookup == "" && r.Expires.After(c.now) {
			c.log.Warn("previousRule was removed before its keys expired, so their duplicates will pass: add it again to stop that",
				"stateEpoch", r.Epoch, "expire", r.Expires)
		}
	}
	if before.EventTime != next.EventTime {
		c.log.Warn("eventTime changed: the state is kept, but a resent record may fall in another window and pass", "from", before.EventTime, "to", next.EventTime)
	}
	if before.Input != nil && *before.Input != *next.Input {
		c.log.Warn("input or csv changed: the state is kept, but a resent record may be read differently and pass", "from", *before.Input, "to", *next.Input)
	}
	return nil
}

// changeEpoch makes the label's rule the newest of the earlier ones. Either the meter goes on looking up all that
// it did until now, or it recognises only the keys that the manifest names.
func (c ruleChange) changeEpoch(before label, next *label) error {
	left, isKept, isReturn := before.storedRule, before.isKeptBy(c.rule), false
	left.Expires, left.Lookup = left.lastExpiry(c.times, c.now), untilExpiry
	for _, r := range slices.Concat([]storedRule{left}, before.Earlier) {
		switch {
		case r.hasKeysOf(next.storedRule):
			next.Expires, isReturn = r.Expires, true
			continue
		case !isKept:
			r.Lookup = ""
		case r.Lookup != "":
			r.Lookup = untilExpiry
		}
		next.Earlier = append(next.Earlier, r)
	}
	candidates := next.Earlier[:1]
	// A revert brings back the previousRule that its rule had then, which may be older than the state.
	if isReturn {
		c.assumePrevious(next)
		candidates = next.Earlier
	}
	if err := c.namePrevious(candidates); err != nil {
		return err
	}
	if isKept {
		c.log.Info("the rule changed, and the earlier keys are still recognised", "from", before.Epoch, "to", next.Epoch, "until", next.previousKeysExpire())
	} else {
		c.log.Warn("stateEpoch changed: keys accepted under other epochs are not recognised, so their duplicates will pass", "from", before.Epoch, "to", next.Epoch)
	}
	return nil
}

// assumePrevious takes previousRule at its word, unless the state has had its epoch.
func (c ruleChange) assumePrevious(l *label) {
	if c.rule.Previous == nil {
		return
	}
	named := storedRuleOf(*c.rule.Previous)
	if !slices.ContainsFunc(l.Earlier, func(r storedRule) bool { return r.equals(named) || r.Epoch == named.Epoch && !r.IsAssumed }) {
		named.Expires, named.IsAssumed = later(l.Expires, c.now), true
		l.Earlier = append(l.Earlier, named)
	}
}

// namePrevious marks the one of the candidates that previousRule names, if that is set.
func (c ruleChange) namePrevious(candidates []storedRule) error {
	if c.rule.Previous == nil {
		return nil
	}
	named := storedRuleOf(*c.rule.Previous)
	i := slices.IndexFunc(candidates, func(r storedRule) bool { return r.equals(named) })
	switch {
	case i >= 0:
		candidates[i].Settings, candidates[i].Lookup = named.Settings, whileNamed
		return nil
	case slices.ContainsFunc(candidates, named.hasKeysOf):
		return fmt.Errorf("%w, and previousRule reads its fields differently than stateEpoch %d did: "+
			"copy eventTime, input.fallbacks and match.onMissingField from that manifest, or remove previousRule", ErrRuleChanged, named.Epoch)
	default:
		return fmt.Errorf("%w, and previousRule is stateEpoch %d with {%s}, but the state's previous rule is stateEpoch %d with {%s}: "+
			"write that one, or remove previousRule", ErrRuleChanged, named.Epoch, named.Identity, candidates[0].Epoch, candidates[0].Identity)
	}
}

// limit stops the look-ups that can find nothing, and drops the oldest rules that are not looked up.
func (c ruleChange) limit(l *label) error {
	// The clock may have jumped ahead since the last write.
	trusted, lookedUp := earlier(c.now, c.times.LastWrite), 0
	for i, r := range l.Earlier {
		if r.Lookup == untilExpiry && r.Expires.Before(trusted) {
			l.Earlier[i].Lookup = ""
		}
		if l.Earlier[i].Lookup != "" && r.Expires.After(c.now) {
			lookedUp++
		}
	}
	for i := len(l.Earlier) - 1; i >= 0 && len(l.Earlier) > maxEarlierRules; i-- {
		if r := l.Earlier[i]; r.Lookup == "" || r.Lookup == untilExpiry && !r.Expires.After(c.now) {
			l.Earlier = slices.Delete(l.Earlier, i, i+1)
		}
	}
	if lookedUp > maxRulesLookedUp {
		return fmt.Errorf("%w, and the keys of %d earlier rules would have to be looked up, but the limit is %d: undo the change until some of them have expired",
			ErrRuleChanged, lookedUp, maxRulesLookedUp)
	}
	return nil
}
