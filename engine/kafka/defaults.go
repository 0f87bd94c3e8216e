package kafka

import (
	"slices"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/fieldpath"
	"metering.dev/dedup/engine/internal/format/jsonvalue"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// defaults says which fields of a decoded value keep their schema's defaults.
//
// A field with fallbacks has its default only as a last resort. Otherwise a proto3 ID that is not set
// would be 0, its fallbacks would never be read, and every such message would be a duplicate of the first.
type defaults struct {
	// always lists the rule's fields that have no fallbacks, and named holds the same ones.
	always        []key.Path
	named         *jsonvalue.Named
	withFallbacks []decide.FieldRead
	match         key.Match
}

// defaultsFor names the rule's match fields and timestamps, and some more fields.
func defaultsFor(rule engine.Rule, more ...key.Path) defaults {
	d := defaults{match: rule.Match}
	for _, field := range decide.FieldsRead(rule) {
		if len(field.Paths) > 1 || field.MayBeInMetadata {
			d.withFallbacks = append(d.withFallbacks, field)
		} else {
			d.always = append(d.always, field.Paths[0])
		}
	}
	for _, path := range more {
		if !d.wouldHideFallback(path) {
			d.always = append(d.always, path)
		}
	}
	d.named = jsonvalue.NewNamed(d.always...)
	return d
}

// valuesOutsideKey returns the conflict fields and ledger fields that are not inside what the rule compares. A
// default in any other would change the key, so that adding a ledger would let duplicates through.
func valuesOutsideKey(rule engine.Rule) []key.Path {
	if len(rule.Match.Fields) == 0 {
		return nil
	}
	values := slices.Clone(decide.ValuesRead(rule))
	for _, field := range decide.FieldsRead(rule) {
		for _, compared := range field.Paths {
			outer := fieldpath.Split(compared.String())
			values = slices.DeleteFunc(values, func(value key.Path) bool {
				inner := fieldpath.Split(value.String())
				return len(inner) > len(outer) && slices.Equal(inner[:len(outer)], outer)
			})
		}
	}
	return values
}

// wouldHideFallback reports whether a default at the path would be taken for the value of a field that has fallbacks.
func (d *defaults) wouldHideFallback(path key.Path) bool {
	return slices.ContainsFunc(d.withFallbacks, func(field decide.FieldRead) bool {
		return slices.ContainsFunc(field.Paths, func(other key.Path) bool { return other.String() == path.String() })
	})
}

// newFinder returns an Extractor whose probes are the fields that have fallbacks.
func (d *defaults) newFinder() *key.Extractor {
	var fields []key.Path
	for _, field := range d.withFallbacks {
		fields = append(fields, field.Paths[0])
	}
	return key.NewExtractor("", key.Match{Fields: fields, Normalize: d.match.Normalize, Fallbacks: d.match.Fallbacks}, fields...)
}

// namedFor adds the fields for which neither a record nor their fallbacks have a value. It returns nil
// if there are none.
func (d *defaults) namedFor(r record.Record, finder *key.Extractor) *jsonvalue.Named {
	if finder.Read(r) != nil {
		return nil
	}
	var missing []key.Path
	for i, field := range d.withFallbacks {
		if len(finder.Probe(i)) == 0 {
			missing = append(missing, field.Paths...)
		}
	}
	if missing == nil {
		return nil
	}
	return jsonvalue.NewNamed(slices.Concat(d.always, missing)...)
}
