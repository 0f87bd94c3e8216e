package manifest

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/window"
)

// A Warning tells of an edit that is allowed, and may do harm.
type Warning struct {
	// Reason is a word for the edit, such as StateEpochChanged.
	Reason, Message string
}

// CheckChange judges an edit as the API server would. Faults of either spec by
// itself are left to [Validate].
func CheckChange(before, after v1alpha1.DeduplicatorSpec) ([]Warning, error) {
	var p problems
	mode := cmp.Or(after.Mode, v1alpha1.ModeStreaming)
	was, wasKnown := identity(before)
	now, nowKnown := identity(after)
	p.checkDivision(KafkaOf(before), KafkaOf(after))
	warnings := inputWarnings(KafkaOf(before), KafkaOf(after))
	switch {
	case mode != cmp.Or(before.Mode, v1alpha1.ModeStreaming):
		p.add("spec.mode", "cannot change: create another Deduplicator for the other mode")
	case mode == v1alpha1.ModeBatch:
	case before.StateEpoch != after.StateEpoch:
		warnings = append(warnings, Warning{"StateEpochChanged", fmt.Sprintf(
			"stateEpoch went from %[1]d to %[2]d: repeats of the records accepted under %[1]d now pass. "+
				"Going back to %[1]d and its rule finds those keys again, but not the ones accepted in between",
			before.StateEpoch, after.StateEpoch)})
	case wasKnown && nowKnown && was != now:
		p.add("spec.stateEpoch", fmt.Sprintf("must change, since keys go from {%s} to {%s}, so those remembered so far "+
			"will not be recognised and their duplicates will pass: write %d, or undo the change", was, now, int(before.StateEpoch)+1))
	case !sameGroup(KafkaOf(before), KafkaOf(after)):
		p.add("spec.stateEpoch", fmt.Sprintf("must change when streaming.kafka or its consumerGroup is added, removed or renamed, since the meter "+
			"then starts empty and duplicates of earlier records will pass: write %d, or undo the change", int(before.StateEpoch)+1))
	case !equality.Semantic.DeepEqual(before.EventTime, after.EventTime):
		warnings = append(warnings, Warning{"EventTimeChanged", "eventTime changed: the state is kept, but a resent record may now fall in another window and pass"})
	}
	return warnings, p.err()
}

// inputWarnings tells of messages that an edit leaves unread, or has read again.
func inputWarnings(before, after *v1alpha1.Kafka) []Warning {
	switch {
	case before == nil:
		return nil
	case after == nil || after.InputTopic != before.InputTopic:
		return []Warning{{"InputChanged", fmt.Sprintf("the topic %s is no longer read: unless the lag was zero, records are left unbilled", before.InputTopic)}}
	case !sameGroup(before, after) && after.StartFrom != v1alpha1.StartFromLatest:
		return []Warning{{"ConsumerGroupChanged", fmt.Sprintf(
			"a new group bills all that the topic %s holds again, unless it has been given the old one's offsets or startFrom: Latest", after.InputTopic)}}
	default:
		return nil
	}
}

// sameGroup goes by what is written: the default group holds the namespace, which the
// API server's rules cannot see.
func sameGroup(before, after *v1alpha1.Kafka) bool {
	if before == nil || after == nil {
		return before == after
	}
	return before.ConsumerGroup == after.ConsumerGroup
}

// checkDivision keeps a group's keys on their partitions.
func (p *problems) checkDivision(before, after *v1alpha1.Kafka) {
	const mend = "cannot change, since the keys are divided by it: undo the change, or let the lag reach zero and start empty with another consumerGroup, startFrom: Latest and the next stateEpoch"
	if before == nil || !sameGroup(before, after) {
		return
	}
	if partitions(before) != partitions(after) {
		p.add(kafkaPath+"internalTopics.partitions", mend)
	}
	if before.PartitionedByKey != after.PartitionedByKey {
		p.add(kafkaPath+"partitionedByKey", mend)
	}
}

// identity says what a key is under spec, whatever faults its other settings have.
func identity(spec v1alpha1.DeduplicatorSpec) (text string, known bool) {
	keys := v1alpha1.DeduplicatorSpec{Match: spec.Match, ReferenceTime: spec.ReferenceTime, Strategy: spec.Strategy, Calendar: spec.Calendar}
	if spec.ReferenceTime == v1alpha1.ReferenceEventTime {
		keys.EventTime = &v1alpha1.EventTime{Field: "time", Format: window.ISO8601}
	}
	rule, err := Compile(keys)
	if err != nil {
		return "", false
	}
	return rule.Identity(), true
}
