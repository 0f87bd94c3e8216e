package batch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/record"
)

// shape is what can keep two keys apart, whatever their values.
type shape struct {
	format record.Format
	// names lists what is compared of a whole record.
	names string
	// notText is the quoted name of a compared field that is no string, as every CSV cell is.
	notText string
}

// example is a shape and a file that has it.
type example struct {
	shape
	source string
}

func shapeOf(rec record.Record, format record.Format, match key.Match) shape {
	s := shape{format: format}
	fields := map[string]jsontext.Value{}
	switch {
	case len(match.Fields) == 0 && rec.Header != nil:
		names := slices.Clone(rec.Header.Keys())
		for _, field := range match.Ignore {
			for _, position := range rec.Header.Find(field.String()) {
				names[position] = ""
			}
		}
		s.names = listNames(names)
	case len(match.Fields) == 0:
		fields = membersOf(rec.Bytes)
		for _, field := range match.Ignore {
			if steps := stepsOf(field); len(steps) == 1 {
				delete(fields, steps[0])
			}
		}
		s.names = listNames(slices.Collect(maps.Keys(fields)))
	case rec.Header == nil:
		for _, field := range match.Fields {
			value := jsontext.Value(rec.Bytes)
			for _, step := range stepsOf(field) {
				value = membersOf(value)[step]
			}
			fields[field.String()] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name].Kind() != '"' {
			s.notText = fmt.Sprintf("%.64q", name)
			break
		}
	}
	return s
}

// listNames leaves out the columns that have none, which may be padding.
func listNames(names []string) string {
	return fmt.Sprintf("%.64q", slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return name == "" }))
}

func stepsOf(field key.Path) []string {
	if strings.HasPrefix(field.String(), "/") {
		return slices.Collect(jsontext.Pointer(field.String()).Tokens())
	}
	return strings.Split(field.String(), ".")
}

// membersOf returns an object's members or an array's elements, and nothing for another value.
func membersOf(value jsontext.Value) map[string]jsontext.Value {
	members := map[string]jsontext.Value{}
	var elements []jsontext.Value
	// The record has been found valid, so an error means only that it is of another kind.
	if json.Unmarshal(value, &members, jsontext.AllowDuplicateNames(true)) != nil {
		_ = json.Unmarshal(value, &elements, jsontext.AllowDuplicateNames(true))
	}
	for i, element := range elements {
		members[strconv.Itoa(i)] = element
	}
	return members
}

// mayEqual goes by names only where a file has a header or a schema. JSON may differ from
// night to night for good reason.
func (s shape) mayEqual(other example) bool {
	switch {
	case s.format == record.CSV || other.format == record.CSV:
		return s.names == other.names && s.notText == "" && other.notText == ""
	case s.format == Parquet && other.format == Parquet:
		return s.names == other.names
	default:
		return true
	}
}

// explain says why an input fits none of the history's shapes.
func (e example) explain(billed []example) error {
	const harm = "so every repeat would pass"
	i := slices.IndexFunc(billed, func(other example) bool { return other.names == e.names })
	if i < 0 {
		return fmt.Errorf("%s: its columns %s are not those of the history, %s in %s, %s: compare SpecificFields, or ignore the others",
			e.source, e.names, billed[0].names, billed[0].source, harm)
	}
	return fmt.Errorf("%s: no record can equal one of the history, such as %s, %s: %s is text in CSV, and no string in the other; give the history in the input's format",
		e.source, billed[i].source, harm, cmp.Or(e.notText, billed[i].notText))
}
