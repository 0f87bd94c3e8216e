package manifest

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/window"
)

// A Warning describes an edit or a setting that is allowed but may do harm.
type Warning struct {
	// Reason names its kind, such as StateEpochChanged.
	Reason, Message string
}

// CheckChange checks an edit as the API server would. It only compares the two specs:
// use [Validate] to check each by itself.
func CheckChange(before, after v1alpha1.DeduplicatorSpec) ([]Warning, error) {
	var p problems
	mode := cmp.Or(after.Mode, v1alpha1.ModeStreaming)
	was, wasKnown := identity(before)
	now, nowKnown := identity(after)
	from, to := KafkaOf(before), KafkaOf(after)
	p.checkPartitioning(from, to)
	p.checkPreviousRule(before, after)
	p.checkImportSource(before, to)
	if from != nil && !from.ImportKeys && to != nil && to.ImportKeys {
		p.add(kafkaPath+"importKeys", "can be set only in the edit that adds kafka to an HTTP meter: remove it")
	}
	warnings := slices.Concat(inputWarnings(from, to), outputWarnings(before, after), registryWarnings(from, to), ledgerChangeWarnings(before, after),
		removalWarnings(before, after))
	switch {
	case mode != cmp.Or(before.Mode, v1alpha1.ModeStreaming):
		p.add("spec.mode", "cannot change: create another Deduplicator for the other mode")
	case mode == v1alpha1.ModeBatch:
	case before.StateEpoch != after.StateEpoch && to != nil && to.ImportKeys:
		p.add(kafkaPath+"importKeys", "imports the keys of one stateEpoch only: remove it, or undo the change of stateEpoch")
	case before.StateEpoch != after.StateEpoch:
		warnings = append(warnings, epochWarnings(before, after)...)
	case wasKnown && nowKnown && was != now:
		p.add("spec.stateEpoch", fmt.Sprintf("must change, because keys go from {%s} to {%s}, so the stored keys will no longer "+
			"be recognised and duplicates of earlier records will pass: write %d, or undo the change. "+
			"An HTTP meter keeps recognising them if you also set previousRule", was, now, int(before.StateEpoch)+1))
	case from == nil && to != nil && !to.ImportKeys:
		p.add("spec.stateEpoch", fmt.Sprintf("must change when streaming.kafka is added, because the meter then starts with empty state and duplicates "+
			"of earlier records will pass: write %d, or keep the keys with streaming.kafka.importKeys: true", int(before.StateEpoch)+1))
	case from != nil && from.ImportKeys && (to == nil || to.ImportKeys) && !sameGroup(from, to):
		// The way out of an import that the engine refuses must not lose the HTTP meter's keys.
		warnings = append(warnings, Warning{"ImportUndone", "the import of keys into the old consumer group is given up: " +
			"if it had already finished, the meter refuses to start until you undo this edit"})
	case from != nil && !sameGroup(from, to):
		p.add("spec.stateEpoch", fmt.Sprintf("must change when streaming.kafka is removed or its consumerGroup changes, because the meter "+
			"then starts with empty state and duplicates of earlier records will pass: write %d, or undo the change", int(before.StateEpoch)+1))
	default:
		warnings = append(warnings, readingWarnings(before, after)...)
	}
	return warnings, p.err()
}

// readingWarnings warns of edits that keep the state, and may give a resent record another verdict.
func readingWarnings(before, after v1alpha1.DeduplicatorSpec) (warnings []Warning) {
	if !equality.Semantic.DeepEqual(before.EventTime, after.EventTime) {
		warnings = append(warnings, Warning{"EventTimeChanged", "eventTime changed: the state is kept, but a resent record may now fall in another window and pass"})
	}
	// Each spec is validated by itself.
	was, _ := Compile(before)
	now, _ := Compile(after)
	if decide.InputSettings(was) != decide.InputSettings(now) {
		warnings = append(warnings, Warning{"InputSettingsChanged", "input or csv changed: the state is kept, but a resent record may now be read differently and pass"})
	}
	if len(now.ConflictFields) > 0 && !sameFields(was.ConflictFields, now.ConflictFields) {
		warnings = append(warnings, Warning{"ConflictFieldsChanged", "match.conflictFields changed: the state is kept, " +
			"but a repeat of a key that is already stored is a DUPLICATE even if it differs in these fields"})
	}
	if isLoosened(was.AgeLimit, now.AgeLimit) {
		warnings = append(warnings, Warning{"AgeLimitLoosened", "ageLimit was removed, has a longer maxAge or reads its timestamp differently: " +
			"a resent record whose key has expired may now pass, and a longer window does not extend the keys that are already stored"})
	}
	return warnings
}

// sameFields ignores the order of the fields.
func sameFields(a, b []key.Path) bool {
	sorted := func(fields []key.Path) []string {
		names := make([]string, len(fields))
		for i, field := range fields {
			names[i] = field.String()
		}
		slices.Sort(names)
		return names
	}
	return slices.Equal(sorted(a), sorted(b))
}

// inputWarnings warns if an edit leaves Kafka messages unread, or causes them to be read again.
func inputWarnings(before, after *v1alpha1.Kafka) []Warning {
	switch {
	case before == nil || before.InputTopic == "":
		return nil
	case after == nil || after.InputTopic != before.InputTopic:
		return []Warning{{"InputChanged", fmt.Sprintf("the topic %s is no longer read: unless the lag was zero, records are left unbilled", before.InputTopic)}}
	case !sameGroup(before, after) && after.StartFrom != v1alpha1.StartFromLatest:
		return []Warning{{"ConsumerGroupChanged", fmt.Sprintf(
			"a new consumer group bills every record in the topic %s again, unless you copy the old group's offsets to it or write startFrom: Latest", after.InputTopic)}}
	default:
		return nil
	}
}

// outputWarnings warns if an edit to a Kafka meter leaves records where nothing delivers them.
func outputWarnings(before, after v1alpha1.DeduplicatorSpec) (warnings []Warning) {
	from, to := KafkaOf(before), KafkaOf(after)
	if from == nil {
		return nil
	}
	switch was := before.Streaming.HTTP; {
	case was == nil:
	case !sameGroup(from, to):
		warnings = append(warnings, Warning{"GroupAbandoned", "the old consumer group's topics are no longer read: " +
			"records that were queued, waiting for delivery or undelivered are left there, unbilled"})
	case after.Streaming.HTTP == nil:
		warnings = append(warnings, Warning{"HTTPRemoved", "streaming.http was removed: the meter takes no more requests, " +
			"and records that were waiting for delivery or undelivered stay in Kafka, unbilled, until you add it again"})
	case was.Output != nil && after.Streaming.HTTP.Output == nil:
		warnings = append(warnings, Warning{"OutputRemoved", "http.output was removed: records that were waiting for delivery stay in the outbox " +
			"until you add it again, and those accepted in between are never delivered over HTTP"})
	}
	if to != nil && from.OutputTopic != "" && to.OutputTopic == "" {
		warnings = append(warnings, Warning{"OutputTopicRemoved", fmt.Sprintf(
			"accepted records are no longer written to the topic %s: its consumers never get those accepted from now on", from.OutputTopic)})
	}
	return warnings
}

// sameGroup compares the fields as written, without the default. The default group contains
// the namespace, which the CRD's CEL rules cannot see, and both checks must agree.
func sameGroup(before, after *v1alpha1.Kafka) bool {
	if before == nil || after == nil {
		return before == after
	}
	return before.ConsumerGroup == after.ConsumerGroup
}

// checkPartitioning refuses edits that would move a consumer group's keys to other partitions.
func (p *problems) checkPartitioning(before, after *v1alpha1.Kafka) {
	const message = "cannot change, because it decides which partition stores each key: undo the change, or wait until the lag is zero and start with empty state by setting another consumerGroup, startFrom: Latest and the next stateEpoch"
	if before == nil || !sameGroup(before, after) {
		return
	}
	if partitions(before) != partitions(after) {
		p.add(kafkaPath+"internalTopics.partitions", message)
	}
	if before.PartitionedByKey != after.PartitionedByKey {
		p.add(kafkaPath+"partitionedByKey", message)
	}
}

// identity describes how spec defines a key. It ignores errors in unrelated settings.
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
