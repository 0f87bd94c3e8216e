package decide

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"metering.dev/dedup/engine/internal/format/jsonvalue"
)

// MetadataRead is what a rule's fallbacks read from beside a record.
type MetadataRead struct {
	// Headers are in lower case, sorted, and listed once.
	Headers    []string
	MessageKey bool
}

// MetadataReadBy returns what a source must collect for a rule.
func MetadataReadBy(rule Rule) (m MetadataRead) {
	for _, f := range slices.Concat(rule.Match.Fallbacks, rule.previousFallbacks) {
		m.MessageKey = m.MessageKey || f.MessageKey
		if f.Header != "" {
			m.Headers = append(m.Headers, f.Header)
		}
	}
	slices.Sort(m.Headers)
	m.Headers = slices.Compact(m.Headers)
	return m
}

// Collect returns the value for [record.Record.Metadata]. The function header returns nothing
// for a header that is absent. The message key is a JSON value, or nil if there is none.
//
// The result is stored and hashed, so its form must never change.
func (m MetadataRead) Collect(header func(name string) []byte, messageKey jsontext.Value) string {
	var text []byte
	opener := `{"headers":{`
	for _, name := range m.Headers {
		if value := header(name); len(value) > 0 {
			text = append(jsonvalue.AppendText(append(text, opener...), []byte(name)), ':')
			text, opener = AppendMetadataValue(text, value), ","
		}
	}
	opener = "{"
	if text != nil {
		text, opener = append(text, '}'), ","
	}
	if m.MessageKey && len(messageKey) > 0 {
		text = append(append(append(text, opener...), `"messageKey":`...), messageKey...)
	}
	if text == nil {
		return ""
	}
	return string(append(text, '}'))
}

// HeadersIn returns the headers that [MetadataRead.Collect] has put in a record's metadata, in their order.
func HeadersIn(metadata string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		var collected struct {
			Headers map[string]jsontext.Value `json:"headers"`
		}
		_ = json.Unmarshal([]byte(metadata), &collected) // What Collect has not written has no headers.
		for _, name := range slices.Sorted(maps.Keys(collected.Headers)) {
			if !yield(name, metadataValue(collected.Headers[name])) {
				return
			}
		}
	}
}

// metadataValue is the inverse of [AppendMetadataValue].
func metadataValue(encoded jsontext.Value) []byte {
	var tagged map[string][]byte
	if json.Unmarshal(encoded, &tagged) == nil {
		return bytes.Join(slices.Collect(maps.Values(tagged)), nil)
	}
	text, _ := jsontext.AppendUnquote(nil, encoded)
	return text
}

// AppendMetadataValue appends a header's value or a message key as a JSON string if it is text, and
// otherwise as a binary format's bytes. A binary integer is often valid UTF-8 but has control
// characters, and normalizing it as text would make different IDs equal.
func AppendMetadataValue(dst, value []byte) []byte {
	isControl := func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) }
	if !utf8.Valid(value) || bytes.ContainsFunc(value, isControl) {
		return jsonvalue.AppendBinary(dst, value)
	}
	return jsonvalue.AppendText(dst, value)
}
