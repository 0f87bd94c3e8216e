package localstate

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/store"
)

// label is what a state file remembers of the rule that last used it, and of those before.
type label struct {
	storedRule
	// Input is nil in a label that the first release wrote.
	Input *string `json:"input"`
	// Earlier holds the newest first.
	Earlier []storedRule `json:"earlier,omitempty"`
}

// storedRule is a rule under which the state may have keys.
type storedRule struct {
	Epoch     int    `json:"epoch"`
	Identity  string `json:"identity"`
	EventTime string `json:"eventTime"`
	// Settings is nil if the first release wrote the rule.
	Settings *decide.KeySettings `json:"settings,omitzero"`
	// Expires is a time by which all its keys have expired. For the current rule, it covers only those
	// that were stored before its window last changed.
	Expires time.Time `json:"expires,omitzero"`
	// Lookup is empty for the current rule, and for an earlier one whose keys are not looked up.
	Lookup lookup `json:"lookup,omitzero"`
	// IsAssumed is set for a rule that the state knows only from previousRule.
	IsAssumed bool `json:"assumed,omitzero"`
}

// lookup says for how long an earlier rule's keys are looked up.
type lookup string

const (
	// whileNamed is for the rule that previousRule names.
	whileNamed lookup = "whileNamed"
	// untilExpiry is for a rule that the manifest does not name: one that was reverted, or came before the previous one.
	untilExpiry lookup = "untilExpiry"
)

func storedRuleOf(rule decide.Rule) storedRule {
	return storedRule{Epoch: rule.Epoch, Identity: rule.Identity(), EventTime: rule.EventTime.String(), Settings: new(decide.KeySettingsOf(rule))}
}

// hasKeysOf reports whether two rules give the same values the same key.
func (r storedRule) hasKeysOf(other storedRule) bool {
	return r.Epoch == other.Epoch && r.Identity == other.Identity
}

// equals compares a stored rule with a manifest's.
func (r storedRule) equals(other storedRule) bool {
	return r.hasKeysOf(other) && r.EventTime == other.EventTime && (r.Settings == nil || r.Settings.ReadsLike(*other.Settings))
}

// lastExpiry returns a time by which the current rule's keys have expired, if it stores no more of them.
func (r storedRule) lastExpiry(times store.Times, now time.Time) time.Time {
	// The store's own bound is always safe, but also covers other rules' keys and the idempotency records.
	bound := later(times.LastExpiry, now)
	if r.Settings == nil {
		return bound
	}
	rule, err := r.Settings.Rule(r.Epoch)
	if err != nil {
		return bound // A Go program may use a zone that has no IANA name.
	}
	return earlier(bound, later(r.Expires, rule.Window.Expiry(later(now, times.LastWrite))))
}

func parseLabel(stored []byte) (l label, err error) {
	if err := json.Unmarshal(stored, &l); err != nil {
		return l, fmt.Errorf("reading the stored rule: %w", err)
	}
	return l, nil
}

// previousKeysExpire returns the zero time if only the current rule's keys are looked up.
func (l label) previousKeysExpire() (last time.Time) {
	for _, r := range l.Earlier {
		if r.Lookup != "" {
			last = later(last, r.Expires)
		}
	}
	return last.UTC()
}

// previousRules returns the earlier rules whose keys are looked up.
func (l label) previousRules() (rules []decide.Rule, err error) {
	for _, r := range l.Earlier {
		if r.Lookup == "" {
			continue
		}
		if r.Settings == nil {
			return nil, fmt.Errorf("%w: the settings of stateEpoch %d are missing", store.ErrDamaged, r.Epoch)
		}
		rule, err := r.Settings.Rule(r.Epoch)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// isKeptBy reports whether a meter with the rule would go on recognising the keys of the label's own rule.
func (l label) isKeptBy(rule decide.Rule) bool {
	next := storedRuleOf(rule)
	return l.hasKeysOf(next) || rule.Previous != nil && l.hasKeysOf(storedRuleOf(*rule.Previous)) ||
		slices.ContainsFunc(l.Earlier, func(r storedRule) bool { return r.hasKeysOf(next) && r.Lookup != "" })
}

func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
