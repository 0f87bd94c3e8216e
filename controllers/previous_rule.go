package controllers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// previousKeysExpiry returns the zero time if the engine looks up no previous rule's keys.
func previousKeysExpiry(g gauges) time.Time {
	seconds := g.sum("dedup_previous_keys_expiry_timestamp_seconds")
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

// withPreviousKeys reports until when a serving meter recognises the keys of previous rules. The status
// keeps its time while the pod restarts, so that an edit can still be checked against it.
func (m *meter) withPreviousKeys(s state, pods podsByName, now time.Time) state {
	if s.reason != v1alpha1.ReasonServing {
		return s
	}
	name, status := resources.PodName(m.d, 0), &m.d.Status
	if latest := m.sampleOf(name); latest.counts != nil {
		status.PreviousKeysExpire = nil
		if !latest.previousKeysExpire.IsZero() && pods[name] != nil && m.hasCurrentRules(pods[name].Annotations) {
			status.PreviousKeysExpire = new(metav1.NewTime(latest.previousKeysExpire))
		}
	}
	switch expire := status.PreviousKeysExpire; {
	case expire == nil:
	case expire.After(now):
		s.message += "; the keys of an earlier stateEpoch are recognised too, until " + expire.UTC().Format(time.RFC3339)
		s = s.polledWithin(expire.Sub(now))
	case m.d.Spec.PreviousRule != nil:
		s.message += "; the keys of spec.previousRule have expired, so you can remove it"
	}
	return s
}

// hasCurrentRules reports whether a pod has the spec's epochs. Otherwise its time is about other keys.
func (m *meter) hasCurrentRules(annotations map[string]string) bool {
	parsed, err := manifest.Parse([]byte(annotations[resources.AnnotationManifest]))
	return err == nil && len(parsed) == 1 && hasSameEpochs(parsed[0].Spec, m.d.Spec)
}

func hasSameEpochs(a, b v1alpha1.DeduplicatorSpec) bool {
	if a.PreviousRule == nil || b.PreviousRule == nil {
		return a.StateEpoch == b.StateEpoch && a.PreviousRule == b.PreviousRule
	}
	return a.StateEpoch == b.StateEpoch && a.PreviousRule.StateEpoch == b.PreviousRule.StateEpoch
}

// isHarmless reports whether the status rules out what a warning about an edit fears.
func (m *meter) isHarmless(w manifest.Warning) bool {
	expire := m.saved.PreviousKeysExpire
	return w.Reason == "PreviousRuleRemoved" && expire != nil && !expire.After(time.Now())
}
