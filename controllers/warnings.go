package controllers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
)

// A warning's message holds no changing number, so that the status is not rewritten after
// every scrape. No message may contain another, since they are searched for in the status.
type warning struct{ reason, message string }

var (
	outboxHeld     = warning{"OutboxHeld", "delivery is paused after a restore, until spec.streaming.storage.restore.undelivered is set to Send or Drop"}
	deliveryPaused = warning{"DeliveryPaused", "delivery is paused because the receiver refuses every record, so read its responses " +
		"with dedup errors --code DELIVERY_REFUSED and fix the cause, after which delivery resumes by itself"}
	outboxOld = warning{"OutboxOld", "accepted records have waited over 15 minutes for delivery, so check the engine's log for the cause, " +
		"and if dedup stats shows one delivery that can never succeed, remove it with dedup dismiss --delivery"}
	outboxStranded = warning{"OutboxStranded", "accepted records wait in the outbox of a meter that has no output, so set spec.streaming.http.output again to deliver them"}
	volumeFilling  = warning{"VolumeFilling", "the volume is over 80% full, so raise spec.streaming.storage.size"}
	lagging        = warning{"Lagging", "records have waited over 5 minutes to be deduplicated, so check status.kafka and add replicas if the lag grows"}
	recordsRefused = warning{"RecordsRefused", "records that the receiver refused are not billed, so list them with dedup errors --code DELIVERY_REFUSED, " +
		"then send them again with dedup replay or give them up with dedup dismiss"}
	deliveryUnknown = warning{"DeliveryUnknown", "some records may not have been billed, so list them with dedup errors --code DELIVERY_UNKNOWN, " +
		"then use dedup dismiss if the receiver has them and dedup replay if it does not"}
)

type engineWarning struct {
	warning warning
	applies func(gauges) bool
}

// mostlyInvalid is the warning for an engine whose commonest error code is code.
func mostlyInvalid(code engine.Code, advice string) engineWarning {
	message := fmt.Sprintf("most recent records are invalid and not billed, most often with %s, so read the error output and %s", code, advice)
	return engineWarning{warning{"RecordsInvalid", message}, func(g gauges) bool { return g["dedup_mostly_invalid"][string(code)] > 0 }}
}

// engineWarnings are the warnings that an engine's metrics can raise, the most urgent
// first. A metric that an engine does not have reads as zero.
var engineWarnings = []engineWarning{
	{outboxHeld, isOutboxHeld},
	{deliveryPaused, func(g gauges) bool { return g.highest("dedup_delivery_paused") > 0 }},
	{outboxStranded, isOutboxStranded},
	mostlyInvalid(engine.MalformedRecord, "check the senders' format: Avro or Protobuf on Kafka needs spec.streaming.kafka.schemaRegistry"),
	mostlyInvalid(engine.MissingField, "check spec.match.fields and spec.input"),
	mostlyInvalid(engine.MissingTimestamp, "check spec.input and the field in spec.eventTime or spec.ageLimit"),
	mostlyInvalid(engine.InvalidTimestamp, "check the format in spec.eventTime or spec.ageLimit"),
	mostlyInvalid(engine.TooOld, "check whether a sender is sending a backlog, and spec.ageLimit.maxAge"),
	mostlyInvalid(engine.TooFarAhead, "check the senders' clocks, and the format and timeZone in spec.ageLimit"),
	mostlyInvalid(engine.RecordTooLarge, "check the size of the senders' records"),
	// A held or stranded outbox sends nothing, so its age adds no information.
	{outboxOld, func(g gauges) bool {
		return !isOutboxHeld(g) && !isOutboxStranded(g) && g.highest("dedup_outbox_age_seconds") > (15*time.Minute).Seconds()
	}},
	{volumeFilling, func(g gauges) bool {
		return g.highest("dedup_volume_free_bytes")+g.highest("dedup_state_free_bytes") < g.highest("dedup_volume_size_bytes")/5
	}},
	{lagging, func(g gauges) bool { return g.highest("dedup_kafka_lag_seconds") > (5 * time.Minute).Seconds() }},
	{backupRefused, func(g gauges) bool { return g["dedup_backup_failing"]["foreign_folder"] > 0 }},
	{backupFailing, func(g gauges) bool { return g["dedup_backup_failing"]["error"] > 0 }},
	{retentionFailing, func(g gauges) bool { return g.highest("dedup_backup_retention_failing") > 0 }},
	{recordsRefused, func(g gauges) bool { return g["dedup_undelivered_records"]["DELIVERY_REFUSED"] > 0 }},
	{deliveryUnknown, func(g gauges) bool { return g["dedup_undelivered_records"]["DELIVERY_UNKNOWN"] > 0 }},
}

func isOutboxHeld(g gauges) bool { return g.highest("dedup_outbox_held_records") > 0 }

func isOutboxStranded(g gauges) bool { return g.highest("dedup_kafka_stranded_records") > 0 }

func warningsFrom(g gauges) (warnings []warning) {
	for _, w := range engineWarnings {
		if w.applies(g) {
			warnings = append(warnings, w.warning)
		}
	}
	return warnings
}

// withEngineWarnings adds the scraper's warnings about any of the meter's pods. It does so
// in every state, because a meter that is blocked on something else may still be serving.
func (m *meter) withEngineWarnings(s state) state {
	var current []warning
	awaitsScraper := false
	for _, name := range m.podNames {
		latest, seen := m.lookUp(name)
		current = append(current, latest.warnings...)
		awaitsScraper = awaitsScraper || !seen
	}
	was := meta.FindStatusCondition(m.saved.Conditions, v1alpha1.ConditionReady)
	for _, w := range engineWarnings {
		switch {
		case slices.Contains(current, w.warning):
			s = s.withWarning(w.warning)
		// An operator that has just started must not remove a warning only to raise it again.
		case awaitsScraper && was != nil && strings.Contains(was.Message, w.warning.message):
			s = s.withWarning(w.warning).polled()
		}
	}
	return s
}
