package localstate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/ledger"
	"metering.dev/dedup/engine/window"
)

// This file words a search's findings for a person who answers customers. No sentence holds a user's text.

const (
	// The state does not say which keys came from remember.
	onlyRemembered = "an admin only marked it as billed elsewhere"

	noteOutOfTime         = "The search ran out of time, so it may have missed records with this key."
	noteSeveralPartitions = "More than one partition has accepted this key, so the event has been billed more than once: " +
		"under partitionedByKey, its copies must all go to the same partition."
)

func (s *search) explanation() Explanation {
	x := Explanation{Seen: s.isLive, Entries: s.entries.page.entries, FirstSeen: s.key.FirstSeen, Expires: s.key.Expires}
	if x.FirstSeen.IsZero() {
		x.FirstSeen = cmp.Or(s.waitingSince, s.entries.undelivered.accepted)
	}
	if x.FirstSeen.IsZero() {
		x.FirstSeen, x.Expires = s.entries.earlier.FirstSeen, s.entries.earlier.Expires
	}
	if !s.isLive && x.Expires.After(s.now) {
		x.Expires = time.Time{} // The key was forgotten before then.
	}
	sortByAge(x.Entries)
	var sentences []string
	switch {
	case x.FirstSeen.IsZero():
		x.Outcome, sentences = s.neverAccepted()
	case s.conflict.isUnbilled():
		x.Outcome, sentences = OutcomeConflict, s.conflicting()
	default:
		x.Outcome, sentences = s.accepted(formatTime(x.FirstSeen))
	}
	x.Summary, x.Notes = strings.Join(sentences, " "), s.notes(x)
	return x
}

func (s *search) accepted(when string) (Outcome, []string) {
	outcome, fate := s.fate()
	sentences := []string{"This event was accepted on " + when + ".", fate}
	if s.conflict.isSet && !s.conflict.isBilled {
		sentences[0] = "A record with this key was accepted on " + when + ", but it may not be the one that you gave."
	}
	if s.conflict.isBilled {
		sentences[0] = "This record conflicted with one that was accepted on " + when + ", and an admin then had it accepted too."
	}
	if s.hasBilledConflict && !s.conflict.isBilled {
		sentences = append(sentences, "An admin later had another record with the same key but other values accepted too.")
	}
	if !s.isLive {
		sentences = append(sentences, "Its key has expired or been forgotten, so a copy is no longer recognised as a duplicate.")
	}
	return outcome, append(sentences, s.copies()...)
}

func (s *search) conflicting() []string {
	entry, first := s.entries.conflict, formatTime(s.key.FirstSeen)
	arrival := fmt.Sprintf("This record arrived on %s, but one with the same key and other values had been accepted on %s.", formatTime(entry.at), first)
	if entry.code == "" {
		entry.isPassed = s.state.decider.Rule().PassDuplicates
		arrival = "A record with the same key and other values was accepted on " + first + ". "
		switch {
		case !s.conflict.hasArrived:
			arrival += "The meter has no trace of this one."
		case s.isComplete:
			arrival += "This one arrived later, and an admin has probably dismissed its entry."
		default:
			arrival += "This one arrived later."
		}
	}
	subject, fate := "It", " was dropped, and has not been billed."
	if !s.conflict.hasArrived {
		subject = "If it arrived, it"
	}
	if entry.isPassed {
		fate = " was sent to be billed too, because the meter passes such records on."
	}
	return []string{arrival, subject + fate, "To learn what has become of the accepted one, give only the fields of the key."}
}

func (s *search) neverAccepted() (Outcome, []string) {
	invalid := s.entries.invalid
	if invalid.code == "" {
		return OutcomeNotSeen, []string{"The meter does not know this event.", "Either it was never accepted, or its key has expired or been forgotten since."}
	}
	return OutcomeInvalid, []string{
		fmt.Sprintf("This event was rejected on %s, because %s.", formatTime(invalid.at), whyInvalid(invalid.code)),
		"It has not been billed, unless a copy was accepted earlier and its key has expired or been forgotten since.",
	}
}

func whyInvalid(code decide.Code) string {
	switch code {
	case decide.TooOld:
		return "it was too old"
	case decide.TooFarAhead:
		return "its timestamp was too far in the future"
	case decide.MissingTimestamp:
		return "it had no timestamp"
	case decide.InvalidTimestamp:
		return "its timestamp could not be read"
	default:
		return "it was invalid (" + string(code) + ")"
	}
}

// fate says what has become of an accepted record.
func (s *search) fate() (Outcome, string) {
	o, undelivered := s.counters.Outbox, s.entries.undelivered
	switch {
	case s.waiting != nil:
		return OutcomeWaiting, s.whyWaiting()
	case undelivered.code == decide.DeliveryUnknown:
		return OutcomeUnknown, "It was sent to the billing system, but no response has said whether it was billed. Look for it there."
	case undelivered.code != "" && undelivered.id <= s.counters.LastRestoredError:
		return OutcomeRefused, "The billing system refused it. The meter's state was then restored from a backup, which does not show whether it was sent again."
	case undelivered.code != "" && s.state.decider.Rule().PassDuplicates:
		return OutcomeRefused, "The billing system refused it, or a copy that arrived with it. The meter passes duplicates on, so another copy may have been billed."
	case undelivered.code != "" && !s.isLive:
		return OutcomeRefused, "The billing system refused it, so it has not been billed, unless another copy was accepted at another time."
	case undelivered.code != "":
		return OutcomeRefused, "The billing system refused it, so it has not been billed."
	case !s.isDeliveryKnown:
		return OutcomeUnconfirmed, "The search ran out of time before it found whether the event is still waiting, or was refused. Try again later."
	case !s.isLive:
		return OutcomeExpired, "It is not waiting, and has no delivery error. Only the billing system can say whether it was billed."
	case s.entries.wasResolved && o.Dismissed > 0:
		return OutcomeUnconfirmed, "Its delivery failed, and an admin then either sent it again or dismissed it. The meter cannot tell which, so look for it in the billing system."
	case !s.state.options.Outbox && s.isPartition():
		return OutcomeAccepted, "It was written to the output topic, unless " + onlyRemembered + " or imported its key. The meter does not know what became of it there."
	case !s.state.options.Outbox:
		return OutcomeAccepted, "The meter has no output, so billing it was left to its sender, unless " + onlyRemembered + "."
	case o.Delivered+o.AlreadyDelivered == 0:
		return OutcomeUnconfirmed, "It is not waiting, but the meter knows of no delivery that could have held it. Probably " + s.alternatives() + "."
	default:
		return OutcomeSettled, "The billing system has acknowledged it, unless " + s.alternatives() + "."
	}
}

func (s *search) whyWaiting() string {
	switch {
	case s.counters.Outbox.Held > 0:
		return "It is waiting, because the meter's state was restored from a backup, and an admin must decide what to send. It may have been billed before the restore."
	case s.waiting.Unknown || s.waiting.Sending:
		return "It has been sent to the billing system, which has not acknowledged it yet but may have billed it. The meter keeps trying."
	case s.isPaused:
		return "It is waiting, and has not been billed yet. Delivery is paused, because the billing system refuses every record."
	default:
		return "It is waiting to be delivered, and has not been billed yet."
	}
}

// alternatives names the ways, other than a delivery, in which this state can have a key but no trace of its record.
func (s *search) alternatives() string {
	var ways []string
	if s.counters.Outbox.Dismissed > 0 {
		ways = append(ways, "an admin dismissed it or dropped it after a restore")
	}
	// A Kafka meter has no counts from before it had the HTTP API.
	if s.counters.Outbox.WithoutOutput > 0 || s.isPartition() {
		ways = append(ways, "it arrived before the meter had this output")
	}
	return strings.Join(append(ways, onlyRemembered), ", or ")
}

// copies describes the other records that had an accepted record's key.
func (s *search) copies() (sentences []string) {
	counts, fate := s.entries.counts, "dropped"
	if s.entries.passed > 0 {
		fate = "found"
	}
	if n := counts[duplicateLog]; n > 0 {
		sentences = append(sentences, countOf(n, "duplicate was ", "duplicates were ")+fate+".")
	}
	if n := counts[conflictLog]; n > 0 {
		sentences = append(sentences, countOf(n, "record with the same key but other values was ", "records with the same key but other values were ")+
			fate+": the sender may have reused the ID.")
	}
	if n := s.entries.passed; n > 0 {
		sentences = append(sentences, "The meter passes such records on, so "+countOf(n, "more was", "more were")+" sent to be billed.")
	}
	if n := counts[invalidLog]; n > 0 {
		sentences = append(sentences, countOf(n, "copy was", "copies were")+" rejected as invalid.")
	}
	return sentences
}

func (s *search) notes(x Explanation) (notes []string) {
	add := func(isTrue bool, note string) {
		if isTrue {
			notes = append(notes, note)
		}
	}
	f, c, rule, total := &s.entries, &s.counters, s.state.decider.Rule(), 0
	for _, n := range f.counts {
		total += n
	}
	add(!f.earlier.FirstSeen.IsZero() && f.earlier.FirstSeen.Before(x.FirstSeen),
		"The same key was also accepted on "+formatTime(f.earlier.FirstSeen)+", so the event may have been billed more than once.")
	add(s.conflict.isSet && !s.conflict.isBilled && x.Outcome != OutcomeConflict,
		"The record that you gave differs from the accepted one in the conflict fields, or lacks some of them. The outcome is that of the accepted one.")
	add(s.isLive && c.Evicted.Conflicts > 0 && !f.oldest[conflictLog].Before(x.FirstSeen) && s.isComplete, evictionNote("conflicts", f.oldest[conflictLog]))
	add(total > len(x.Entries), fmt.Sprintf("Only %d of the %d entries are listed.", len(x.Entries), total))
	add(!s.isComplete, noteOutOfTime)
	add(s.keyed.decider.Rule().Epoch != rule.Epoch, "The meter knows this event by the key of an earlier stateEpoch, so the accepted record may be another one with that key.")
	if x.Outcome == OutcomeNotSeen {
		add(len(rule.Match.Fields) == 0, "This meter compares whole records, so it finds an event only if all its fields are given as they were sent.")
		add(rule.EventTime != nil, "The timestamp is part of the key, so the event is found only by a time in its own calendar window.")
		hasPrevious := len(s.state.decider.PreviousRules()) > 0
		add(rule.Epoch > 0 && !hasPrevious, "The meter does not know the events that it accepted under an earlier stateEpoch.")
		add(hasPrevious, "An event that was accepted under an earlier stateEpoch is found only if the fields of that epoch's key are given.")
		add(c.isRestored(), "The meter's state was restored from a backup, and lacks the events that arrived between the backup and the restore.")
	}
	if s.isPartition() {
		return notes // Its duplicates and invalid records are kept elsewhere.
	}
	retention := s.state.options.ErrorRetention
	add(!s.isLive || s.now.Sub(x.FirstSeen) >= retention,
		"Duplicates and invalid records are kept for "+inDays(retention)+", so older ones are not listed.")
	mayLack := func(evicted int64, oldest time.Time) bool {
		return s.isComplete && evicted > 0 && s.now.Sub(oldest) < retention
	}
	oldest := f.oldest[duplicateLog]
	add(f.skipsEarlier, "Duplicates from before "+formatTime(oldest)+" were not searched. They could only be of an earlier event with this key.")
	add(mayLack(c.Evicted.Duplicates, oldest) && (!s.isLive || !oldest.Before(x.FirstSeen)), evictionNote("duplicates", oldest))
	add(mayLack(c.Evicted.Invalid, f.oldest[invalidLog]), evictionNote("invalid records", f.oldest[invalidLog]))
	return notes
}

func evictionNote(kind string, oldest time.Time) string {
	return "The error output was full, so " + kind + " up to " + formatTime(oldest) + " may have been evicted."
}

func (s *search) isPartition() bool { return s.state.outbox.remote != nil }

func (c *counters) isRestored() bool {
	return c.Restore != "" || c.LastRestoredError > 0 || c.Ledger.IsRestored ||
		slices.ContainsFunc(c.Ledger.Gaps, func(gap ledger.Gap) bool { return gap.Reason == ledger.GapRestored })
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02 at 15:04:05 UTC") }

// inDays spells out whole days, which is what a retention usually is.
func inDays(d time.Duration) string {
	const day = 24 * time.Hour
	if d%day != 0 {
		return window.Window{Duration: d}.String()
	}
	return countOf(int(d/day), "day", "days")
}

func countOf(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
