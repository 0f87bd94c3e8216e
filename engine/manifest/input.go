package manifest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/key"
)

const maxFallbacks = 16

var fallbackHeaderSyntax = regexp.MustCompile(`^[-_.a-zA-Z0-9]+$`)

// input adds spec.input to a rule that has its match fields and timestamps.
func (p *problems) input(spec v1alpha1.DeduplicatorSpec, rule *engine.Rule) {
	in := spec.Input
	if in == nil {
		return
	}
	rule.CloudEvents, rule.RecordsIn = in.CloudEvents, in.RecordsIn
	p.limitLength("spec.input.recordsIn", in.RecordsIn, 256)
	if in.RecordsIn != "" && KafkaOf(spec) != nil && !queuesRequests(spec.Streaming) {
		p.add("spec.input.recordsIn", "has no effect unless the meter accepts records over HTTP, because each Kafka message is one record: remove it")
	}
	p.limitCount("spec.input.fallbacks", len(in.Fallbacks), maxFallbacks)
	read := decide.FieldsRead(*rule)
	for i, f := range in.Fallbacks {
		isField := func(field decide.FieldRead) bool { return field.Paths[0].String() == string(f.Field) }
		if f.Field != "" && !slices.ContainsFunc(read, isField) {
			p.add("spec.input.fallbacks", fmt.Sprintf(
				"names %.64q, a field that the rule does not read: write one of match.fields (with type: SpecificFields), eventTime.field, ageLimit.field or batch.arrivalTimeField", f.Field))
		}
		rule.Match.Fallbacks = append(rule.Match.Fallbacks, p.fallback(fmt.Sprintf("spec.input.fallbacks[%d]", i), f))
	}
	if k := KafkaOf(spec); k != nil && k.SchemaRegistry != nil && k.SchemaRegistry.DecodeKeys == nil && readsMessageKey(spec) {
		p.add(kafkaPath+"schemaRegistry.decodeKeys",
			"is required with a messageKey fallback: write true if producers serialize keys with the registry, or false to compare keys as they are, such as text or binary integers")
	}
}

func readsMessageKey(spec v1alpha1.DeduplicatorSpec) bool {
	return spec.Input != nil && slices.ContainsFunc(spec.Input.Fallbacks, func(f v1alpha1.Fallback) bool { return f.MessageKey })
}

func (p *problems) fallback(path string, f v1alpha1.Fallback) key.Fallback {
	fallback := key.Fallback{Field: p.field(path+".field", f.Field), Header: strings.ToLower(f.Header), MessageKey: f.MessageKey}
	places := 0
	if f.From != "" {
		places++
		fallback.From = p.field(path+".from", f.From)
		if f.From == f.Field {
			p.add(path+".from", "is the field itself: write the other name that records use")
		}
	}
	if f.Header != "" {
		places++
		p.limitLength(path+".header", f.Header, 256)
		if !fallbackHeaderSyntax.MatchString(f.Header) {
			p.add(path+".header", "write a header's name, using letters, digits, dots, hyphens and underscores")
		}
		if slices.Contains([]string{"authorization", "proxy-authorization", "cookie"}, fallback.Header) {
			p.add(path+".header", "holds credentials, which would be stored with the record: write another header")
		}
	}
	if f.MessageKey {
		places++
	}
	if places != 1 {
		p.add(path, "needs one place to look: write exactly one of from, header and messageKey")
	}
	return fallback
}
