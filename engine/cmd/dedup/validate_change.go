package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

// A manifestChange is all the Deduplicators before and after a commit.
type manifestChange struct{ before, after []*v1alpha1.Deduplicator }

// check compares d with the Deduplicator that it replaces, under any name.
func (c manifestChange) check(d *v1alpha1.Deduplicator) ([]manifest.Warning, error) {
	warnings, err := c.checkPredecessor(d)
	other := lastMatch(c.after, func(other *v1alpha1.Deduplicator) bool { return !sameName(other, d) && sameState(other, d) })
	if other != nil && manifest.KafkaOf(d.Spec) == nil {
		warnings = append(warnings, manifest.Warning{Reason: "ClaimInUse", Message: fmt.Sprintf(
			"has the same claim as %.64q, so one of them waits until the other is deleted", other.Name)})
	}
	return warnings, err
}

func (c manifestChange) checkPredecessor(d *v1alpha1.Deduplicator) ([]manifest.Warning, error) {
	if before := lastMatch(c.before, func(before *v1alpha1.Deduplicator) bool { return sameName(before, d) }); before != nil {
		return checkEdit(before.Spec, d.Spec)
	}
	if before := lastMatch(c.before, func(before *v1alpha1.Deduplicator) bool { return sameState(before, d) && c.isGone(before) }); before != nil {
		return checkRename(before, d)
	}
	before := lastMatch(c.before, func(before *v1alpha1.Deduplicator) bool { return c.isGone(before) && sameRule(before, d) })
	if before != nil && manifest.StorageOf(d.Spec).Restore == nil {
		return []manifest.Warning{{Reason: "RenamedWithoutState", Message: fmt.Sprintf(
			"has the rule of %.64q, which is gone, but not its state, so duplicates of that meter's records pass: if this is a rename, %s",
			before.Name, howToKeepState(before, d))}}, nil
	}
	// Without a warning, a failed git show would look like a successful check.
	message := "is not among the previous manifests, so it is treated as a new meter with empty state"
	if claim := manifest.StorageOf(d.Spec).ClaimName; claim != "" {
		message = fmt.Sprintf("is not among the previous manifests, so its rule cannot be checked against the keys on claim %.253q", claim)
	}
	return []manifest.Warning{{Reason: "NewMeter", Message: message}}, nil
}

// isGone reports whether no Deduplicator has the name of before any more.
func (c manifestChange) isGone(before *v1alpha1.Deduplicator) bool {
	return !slices.ContainsFunc(c.after, func(d *v1alpha1.Deduplicator) bool { return sameName(before, d) })
}

func checkEdit(before, after v1alpha1.DeduplicatorSpec) ([]manifest.Warning, error) {
	warnings, err := manifest.CheckChange(before, after)
	return append(warnings, manifest.CheckStorageChange(before, after)...), err
}

// checkRename checks d as an edit of before, whose state it keeps.
func checkRename(before, d *v1alpha1.Deduplicator) ([]manifest.Warning, error) {
	// The two name the same claim or group, although one of them may do so by default.
	was := before.Spec.DeepCopy()
	if kafka := manifest.KafkaOf(*was); kafka != nil {
		kafka.ConsumerGroup = manifest.KafkaOf(d.Spec).ConsumerGroup
		return checkEdit(*was, d.Spec)
	}
	storage := manifest.StorageOf(*was)
	storage.ClaimName = manifest.StorageOf(d.Spec).ClaimName
	was.Streaming = cmp.Or(was.Streaming, &v1alpha1.Streaming{})
	was.Streaming.Storage = &storage

	warnings, err := checkEdit(*was, d.Spec)
	if storage.WhenDeleted == v1alpha1.WhenDeletedDelete {
		warnings = append(warnings, manifest.Warning{Reason: "ClaimDeleted", Message: fmt.Sprintf(
			"has the claim of %.64q, which is deleted with that meter: first deploy that meter with whenDeleted: Retain", before.Name)})
	}
	return warnings, err
}

func howToKeepState(before, d *v1alpha1.Deduplicator) string {
	var fix string
	switch wasKafka := manifest.KafkaOf(before.Spec) != nil; {
	case wasKafka != (manifest.KafkaOf(d.Spec) != nil):
		return "add or remove spec.streaming.kafka in a commit of its own"
	case wasKafka && before.Namespace == "" && manifest.KafkaOf(before.Spec).ConsumerGroup == "":
		fix = fmt.Sprintf("write spec.streaming.kafka.consumerGroup: %.249q (with the namespace that it ran in)", "dedup.NAMESPACE."+before.Name)
	case wasKafka:
		fix = fmt.Sprintf("write spec.streaming.kafka.consumerGroup: %.249q", manifest.ConsumerGroup(before))
	case before.Namespace != d.Namespace:
		fix = "restore a snapshot of it with spec.streaming.storage.restore"
	case manifest.StorageOf(before.Spec).WhenDeleted == v1alpha1.WhenDeletedDelete:
		fix = "first deploy that meter with whenDeleted: Retain, and then "
		fallthrough
	default:
		fix += fmt.Sprintf("write spec.streaming.storage.claimName: %.253q", manifest.StateClaim(before))
	}
	previous := d.Spec.PreviousRule
	if before.Spec.StateEpoch != d.Spec.StateEpoch && (previous == nil || previous.StateEpoch != before.Spec.StateEpoch) {
		fix += fmt.Sprintf(" and keep stateEpoch: %d", before.Spec.StateEpoch)
	}
	return fix
}

// lastMatch returns nil if none matches. Of several with the same name, the last one wins, as in kubectl apply.
func lastMatch(all []*v1alpha1.Deduplicator, matches func(*v1alpha1.Deduplicator) bool) *v1alpha1.Deduplicator {
	for _, d := range slices.Backward(all) {
		if matches(d) {
			return d
		}
	}
	return nil
}

func sameName(a, b *v1alpha1.Deduplicator) bool {
	return a.Namespace == b.Namespace && a.Name == b.Name
}

func bothStream(a, b *v1alpha1.Deduplicator) bool {
	return a.Spec.Mode != v1alpha1.ModeBatch && b.Spec.Mode != v1alpha1.ModeBatch
}

// sameState reports whether two meters keep their state on one claim or in one consumer group.
func sameState(a, b *v1alpha1.Deduplicator) bool {
	switch aKafka, bKafka := manifest.KafkaOf(a.Spec) != nil, manifest.KafkaOf(b.Spec) != nil; {
	case !bothStream(a, b) || aKafka != bKafka:
		return false
	case aKafka:
		return hasGroupOf(a, b) || hasGroupOf(b, a)
	default:
		return a.Namespace == b.Namespace && manifest.StateClaim(a) == manifest.StateClaim(b)
	}
}

// hasGroupOf reports whether a is in b's consumer group. If b's namespace is left to
// kubectl or kustomize, any namespace will do in its default group.
func hasGroupOf(a, b *v1alpha1.Deduplicator) bool {
	group := manifest.ConsumerGroup(a)
	if parts := strings.Split(group, "."); b.Namespace == "" && len(parts) == 3 {
		b = b.DeepCopy()
		b.Namespace = parts[1]
	}
	return group == manifest.ConsumerGroup(b)
}

// sameRule reports whether b has a's rule, as its own or as its previous one.
func sameRule(a, b *v1alpha1.Deduplicator) bool {
	aRule, aErr := manifest.Compile(a.Spec)
	bRule, bErr := manifest.Compile(b.Spec)
	return bothStream(a, b) && aErr == nil && bErr == nil &&
		(aRule.Identity() == bRule.Identity() || bRule.Previous != nil && aRule.Identity() == bRule.Previous.Identity())
}
