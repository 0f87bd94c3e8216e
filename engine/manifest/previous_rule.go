package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
)

const previousRulePath = "spec.previousRule"

// previousRule returns nil if the spec has none.
func (p *problems) previousRule(spec v1alpha1.DeduplicatorSpec) *engine.Rule {
	previous := spec.PreviousRule
	if previous == nil {
		return nil
	}
	if spec.Mode == v1alpha1.ModeBatch || KafkaOf(spec) != nil {
		p.add(previousRulePath, "is only for an HTTP meter, not for Batch mode or Kafka: remove it")
	}
	if previous.StateEpoch == spec.StateEpoch {
		p.add(previousRulePath+".stateEpoch", "equals spec.stateEpoch: write the earlier epoch here, and raise spec.stateEpoch by one")
	}
	var own problems
	earlier := specOf(previous)
	// The earlier spec may have had fallbacks for its ageLimit, which previousRule does not hold.
	earlier.Input = nil
	rule := own.compile(earlier)
	fallbacks := fallbacksOf(previous.Input)
	own.limitCount("spec.input.fallbacks", len(fallbacks), maxFallbacks)
	for i, f := range fallbacks {
		rule.Match.Fallbacks = append(rule.Match.Fallbacks, own.fallback(fmt.Sprintf("spec.input.fallbacks[%d]", i), f))
	}
	for _, err := range own {
		*p = append(*p, errors.New(previousRulePath+strings.TrimPrefix(err.Error(), "spec")))
	}
	return &rule
}

// specOf returns the spec that a previous rule was copied from, as far as it goes.
func specOf(r *v1alpha1.PreviousRule) v1alpha1.DeduplicatorSpec {
	return v1alpha1.DeduplicatorSpec{
		StateEpoch: r.StateEpoch, Match: r.Match, ReferenceTime: r.ReferenceTime, EventTime: r.EventTime,
		Strategy: r.Strategy, Rolling: r.Rolling, Calendar: r.Calendar, Input: r.Input,
	}
}

func fallbacksOf(in *v1alpha1.Input) []v1alpha1.Fallback {
	return cmp.Or(in, &v1alpha1.Input{}).Fallbacks
}

// checkPreviousRule refuses a previousRule that the edit shows to be wrong. One that is added after
// its epoch has ended, or that a revert brings back, only the engine can check.
func (p *problems) checkPreviousRule(before, after v1alpha1.DeduplicatorSpec) {
	was, now := before.PreviousRule, after.PreviousRule
	switch from := KafkaOf(before); {
	case now == nil:
	case from != nil && !from.ImportKeys:
		p.add(previousRulePath, "cannot look up the keys that a Kafka meter has stored: remove it")
	case now.StateEpoch == before.StateEpoch:
		p.checkCopied(before, specOf(now))
	case after.StateEpoch > before.StateEpoch && !isRevert(before, after):
		p.add(previousRulePath+".stateEpoch", "is not the epoch that the meter has now: copy stateEpoch and the rule from the spec before this edit, or remove previousRule")
	case after.StateEpoch == before.StateEpoch && was != nil && was.StateEpoch == now.StateEpoch && !equality.Semantic.DeepEqual(withDefaults(*was), withDefaults(*now)):
		p.add(previousRulePath, "describes keys that are already stored, so it cannot be edited: undo the change, or remove it and then add it again")
	}
}

// withDefaults fills in what the API server would.
func withDefaults(r v1alpha1.PreviousRule) v1alpha1.PreviousRule {
	r.ReferenceTime, r.Strategy = cmp.Or(r.ReferenceTime, v1alpha1.ReferenceProcessingTime), cmp.Or(r.Strategy, v1alpha1.StrategyRollingDuration)
	return r
}

func (p *problems) checkCopied(original, copied v1alpha1.DeduplicatorSpec) {
	// Each spec is validated by itself.
	was, _ := Compile(original)
	now, _ := Compile(copied)
	differs := func(isTrue bool, field, settings string) {
		if isTrue {
			p.add(previousRulePath+"."+field, "differs from the rule that the meter has now: copy "+settings+" from the spec before this edit")
		}
	}
	a, b := decide.KeySettingsOf(was), decide.KeySettingsOf(now)
	differs(engine.Rule{Match: was.Match}.Identity() != engine.Rule{Match: now.Match}.Identity() || a.CompareMissing != b.CompareMissing, "match", "match")
	differs(a.Calendar != b.Calendar, "calendar", "strategy and calendar")
	differs(a.EventTime != b.EventTime, "eventTime", "referenceTime and eventTime")
	differs(!slices.Equal(fallbacksOf(original.Input), fallbacksOf(copied.Input)), "input", "input.fallbacks")
}

// isRevert reports whether an edit returns to the epoch that previousRule names.
func isRevert(before, after v1alpha1.DeduplicatorSpec) bool {
	return before.PreviousRule != nil && before.PreviousRule.StateEpoch == after.StateEpoch
}

// epochWarnings describes a change of stateEpoch.
func epochWarnings(before, after v1alpha1.DeduplicatorSpec) []Warning {
	from, to := before.StateEpoch, after.StateEpoch
	isNamed, isReturn := after.PreviousRule != nil && after.PreviousRule.StateEpoch == from, false
	if isRevert(before, after) && KafkaOf(after) == nil {
		was, _ := identity(specOf(before.PreviousRule))
		now, _ := identity(after)
		isReturn = was == now
	}
	if isNamed || isReturn {
		return splittingWarnings(before, after)
	}
	message := fmt.Sprintf("stateEpoch went from %[1]d to %[2]d: duplicates of the records accepted in epoch %[1]d now pass. "+
		"If you revert to epoch %[1]d and its rule, those keys are recognised again, but the keys accepted in between are not", from, to)
	if KafkaOf(before) == nil && KafkaOf(after) == nil {
		message += fmt.Sprintf(". To keep recognising them, set previousRule to the rule of epoch %d. "+
			"A return to a rule whose keys the meter still looks up does not need that", from)
	}
	return []Warning{{"StateEpochChanged", message}}
}

// splittingWarnings warns of the settings that both rules must share, because a request is split into records only once.
func splittingWarnings(before, after v1alpha1.DeduplicatorSpec) []Warning {
	settings := func(spec v1alpha1.DeduplicatorSpec) string {
		rule, _ := Compile(spec) // Each spec is validated by itself.
		rule.Match.Fallbacks = nil
		return decide.InputSettings(rule)
	}
	if settings(before) == settings(after) {
		return nil
	}
	return []Warning{{"InputSettingsChanged", "input or csv changed together with the key: the earlier rule now gets records that are read " +
		"by the new settings, so it may not recognise a resent one"}}
}

// removalWarnings warns of every removal of previousRule, because a spec does not say when its keys expire.
func removalWarnings(before, after v1alpha1.DeduplicatorSpec) []Warning {
	was, now := before.PreviousRule, after.PreviousRule
	if was == nil || before.StateEpoch != after.StateEpoch || now != nil && now.StateEpoch == was.StateEpoch {
		return nil
	}
	return []Warning{{"PreviousRuleRemoved", fmt.Sprintf("previousRule no longer names epoch %d: unless the time in status.previousKeysExpire had passed, "+
		"duplicates of the records accepted in that epoch now pass. If you add it again, they are recognised again", was.StateEpoch)}}
}
