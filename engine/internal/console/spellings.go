package console

import (
	"fmt"
	"strings"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/typedkey"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// spellKeys returns a JSON record for each key that the typed fields could mean.
func spellKeys(rule engine.Rule, fields []keyField) (keys [][]byte, isComplete bool, _ error) {
	typed := make([]typedkey.Field, len(fields))
	for i, f := range fields {
		isTimestamp, text := rule.EventTime != nil && f.Label == rule.EventTime.Field.String(), strings.TrimSpace(f.Value)
		if text == "" && (isTimestamp || rule.OnMissingField != engine.CompareMissing) {
			return nil, false, inputError(fmt.Sprintf("Fill in “%s” too. This meter needs every one of these fields to tell events apart.", f.Label))
		}
		typed[i] = typedkey.Field{Name: f.Label, Text: f.Value, MayBeAbsent: true}
		if isTimestamp {
			if _, err := rule.EventTime.Format.Parse([]byte(text)); err != nil {
				return nil, false, inputError(fmt.Sprintf("Write “%s” as the event has it: %s.", f.Label, shorten(err.Error(), maxMessageBytes)))
			}
		}
	}
	records, isComplete := typedkey.Records(typed)
	extractor, isTaken := key.NewExtractor("", rule.Match), map[key.Fingerprint]bool{}
	for _, text := range records {
		if err := extractor.Read(record.Record{Bytes: text}); err != nil {
			return nil, false, inputError(sentence(err.Error()))
		}
		// The rule may normalize several spellings to one key.
		if fingerprint := extractor.Fingerprint(); !isTaken[fingerprint] {
			keys, isTaken[fingerprint] = append(keys, text), true
		}
	}
	return keys, isComplete, nil
}
