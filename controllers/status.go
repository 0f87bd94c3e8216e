package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
)

// The API server's limits on an event's note and a condition's message, in bytes.
const (
	maxEventMessage     = 1024
	maxConditionMessage = 32768
)

// A state is the outcome of a reconcile, as shown in the meter's conditions.
type state struct {
	condition string // the one that is true: Ready, Reconciling or Stalled
	reason    string
	message   string
	poll      time.Duration // when to reconcile again, if no watch would notice a change
	warnings  []warning     // raised as events when the message changes
}

func ready(reason, format string, args ...any) state {
	return state{condition: v1alpha1.ConditionReady, reason: reason, message: fmt.Sprintf(format, args...)}
}

// reconciling is a state that may end by itself.
func reconciling(reason, format string, args ...any) state {
	return state{condition: v1alpha1.ConditionReconciling, reason: reason, message: fmt.Sprintf(format, args...)}
}

// stalled is a state that lasts until somebody acts.
func stalled(reason, format string, args ...any) state {
	return state{condition: v1alpha1.ConditionStalled, reason: reason, message: fmt.Sprintf(format, args...)}
}

func (s state) polled() state {
	s.poll = pollInterval
	return s
}

// polledWithin polls no later than after wait, unless that is 0.
func (s state) polledWithin(wait time.Duration) state {
	if wait > 0 && (s.poll == 0 || wait < s.poll) {
		s.poll = wait
	}
	return s
}

// withWarning adds w to the message, once.
func (s state) withWarning(w warning) state {
	if !slices.Contains(s.warnings, w) {
		s.warnings, s.message = append(s.warnings, w), s.message+"; "+w.message
	}
	return s
}

// err returns an error that ends the reconcile with s as its outcome.
func (s state) err() error { return &blockedError{s} }

// A blockedError is an expected blocking condition. It is only reported in the status,
// whereas other errors are also logged and retried.
type blockedError struct{ state state }

func (e *blockedError) Error() string { return e.state.message }

// saveStatus saves the status with the conditions of s, unless nothing has changed.
// It fails with a conflict if the Deduplicator was written since it was read.
func (m *meter) saveStatus(ctx context.Context, s state) error {
	s = m.withUpgrade(s)
	setConditions(m.d, s)
	m.operator.metrics.setState(client.ObjectKeyFromObject(m.d), m.d.Spec.Mode, s)
	if equality.Semantic.DeepEqual(m.saved, &m.d.Status) {
		return nil
	}
	if err := m.operator.client.Status().Update(ctx, m.d); err != nil {
		return fmt.Errorf("saving the status: %w", err)
	}
	m.emitEvents(s)
	m.saved, m.ended = m.d.Status.DeepCopy(), nil
	return nil
}

// setConditions follows kstatus: Ready always, the other two only while true.
func setConditions(d *v1alpha1.Deduplicator, s state) {
	d.Status.ObservedGeneration = d.Generation
	set := func(condition string, status metav1.ConditionStatus) {
		meta.SetStatusCondition(&d.Status.Conditions, metav1.Condition{
			Type:               condition,
			Status:             status,
			ObservedGeneration: d.Generation,
			Reason:             s.reason,
			Message:            truncate(s.message, maxConditionMessage),
		})
	}
	if s.condition != v1alpha1.ConditionReady {
		set(v1alpha1.ConditionReady, metav1.ConditionFalse)
	}
	set(s.condition, metav1.ConditionTrue)
	d.Status.Conditions = slices.DeleteFunc(d.Status.Conditions, func(c metav1.Condition) bool {
		return c.Type != v1alpha1.ConditionReady && c.Type != s.condition
	})
}

// emitEvents raises an event for each change in a status that was just saved.
func (m *meter) emitEvents(s state) {
	for _, run := range m.ended {
		m.stateEvent(runOutcome(run))
		if warnings := describeWarnings(run); warnings != "" {
			m.event(corev1.EventTypeWarning, reasonRunWarnings, warnings)
		}
		m.operator.metrics.countRun(client.ObjectKeyFromObject(m.d), run.Phase)
	}

	was := cmp.Or(meta.FindStatusCondition(m.saved.Conditions, v1alpha1.ConditionReady), &metav1.Condition{})
	for _, w := range s.warnings {
		if !strings.Contains(was.Message, w.message) {
			m.event(corev1.EventTypeWarning, w.reason, w.message)
		}
	}
	hasChanged := was.Reason != s.reason || s.condition == v1alpha1.ConditionStalled && was.Message != s.message
	isRunOutcome := s.reason == v1alpha1.ReasonRunSucceeded || s.reason == v1alpha1.ReasonRunFailed
	if hasChanged && !isRunOutcome && s.condition != v1alpha1.ConditionReconciling {
		m.stateEvent(s)
	}
}

func (m *meter) stateEvent(s state) {
	eventType := corev1.EventTypeNormal
	if s.condition == v1alpha1.ConditionStalled {
		eventType = corev1.EventTypeWarning
	}
	m.event(eventType, s.reason, s.message)
}

func (m *meter) event(eventType, reason, message string) {
	m.eventAbout(nil, eventType, reason, message)
}

// eventAbout raises an event with a related object. Without one, the recorder treats
// events with the same reason as repeats, and keeps only the first message.
func (m *meter) eventAbout(related runtime.Object, eventType, reason, message string) {
	m.operator.events.Eventf(m.d, related, eventType, reason, "Reconcile", "%s", truncate(message, maxEventMessage))
}

// truncate cuts text to at most limit bytes, between two characters.
func truncate(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
