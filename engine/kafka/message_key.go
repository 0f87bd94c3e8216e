package kafka

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/kgo"

	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/fieldpath"
	"metering.dev/dedup/engine/internal/format/jsonvalue"
	"metering.dev/dedup/engine/internal/schemaregistry"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

var errKeyNotEncoded = errors.New("the message key is not in the schema registry's wire format, although kafka.schemaRegistry.decodeKeys is true")

// keyDecoding is how a rule reads message keys that are in the wire format.
type keyDecoding struct {
	// member is the last name in the path of the first field that falls back on the message key.
	member string
	// named holds that member, which keeps its default.
	named *jsonvalue.Named
	// before has the fields that fall back on the message key, and the fallbacks that are tried before it.
	before key.Match
}

// keyDecodingFor needs a match that falls back on the message key.
func keyDecodingFor(match key.Match) *keyDecoding {
	before := key.Match{Normalize: match.Normalize}
	for _, fallback := range match.Fallbacks {
		switch {
		case slices.ContainsFunc(before.Fields, func(field key.Path) bool { return field.String() == fallback.Field.String() }):
		case fallback.MessageKey:
			before.Fields = append(before.Fields, fallback.Field)
		default:
			before.Fallbacks = append(before.Fallbacks, fallback)
		}
	}
	segments := fieldpath.Split(before.Fields[0].String())
	member := segments[len(segments)-1]
	path, _ := key.ParsePath(fieldpath.Join([]string{member})) // Join writes only valid paths.
	return &keyDecoding{member: member, named: jsonvalue.NewNamed(path), before: before}
}

// key returns the message key as JSON, or nil if there is none or the rule does not read it.
func (d *messageDecoder) key(message *kgo.Record) (jsontext.Value, error) {
	encoded, isEncoded := encodedKey(message)
	switch keys := d.rule.keys; {
	case keys != nil && isEncoded:
		text, err := d.schemas.AppendJSON(nil, encoded, keys.named)
		if err != nil {
			return nil, fmt.Errorf("in the message key: %w", err)
		}
		return onlyMember(text, keys.member), nil
	case !d.rule.metadata.MessageKey || len(message.Key) == 0:
		return nil, nil
	case keys != nil:
		return nil, errKeyNotEncoded
	default:
		return decide.AppendMetadataValue(nil, message.Key), nil
	}
}

// needsKey reports whether the search for one of a record's fields gets as far as the message key.
func (d *messageDecoder) needsKey(r record.Record) bool {
	before := d.rule.keys.before
	if d.beforeKey == nil {
		d.beforeKey = key.NewExtractor("", before)
	}
	if d.beforeKey.Read(r) != nil {
		return false // The record is invalid for a reason of its own.
	}
	_, isMissing := d.beforeKey.Missing()
	return isMissing
}

func encodedKey(message *kgo.Record) (schemaregistry.Encoded, bool) {
	return schemaregistry.Recognize(message.Key, lastHeader(message, schemaregistry.KeyHeader))
}

// onlyMember unwraps an object that has that member and no other, since a Protobuf key cannot be a bare ID.
func onlyMember(value jsontext.Value, name string) jsontext.Value {
	var members map[string]jsontext.Value
	if value.Kind() == '{' && json.Unmarshal(value, &members) == nil && len(members) == 1 && members[name] != nil {
		return members[name]
	}
	return value
}
