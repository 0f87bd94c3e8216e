// Package typedkey turns the fields of a key, as a person types them, into JSON records. Someone
// who reads 7 on an invoice cannot know whether the producer sent 7 or "7", which are different keys.
package typedkey

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxRecords bounds the look-ups of one search. It covers five fields that are all digits.
const maxRecords = 32

// Field is one field of a key.
type Field struct {
	// Name is written as in match.fields.
	Name, Text string
	// MayBeAbsent makes a blank Text also stand for null, and for no field at all.
	MayBeAbsent bool
}

// Path splits the name as the manifest's field names are split.
func (f Field) Path() []string {
	if strings.HasPrefix(f.Name, "/") {
		return slices.Collect(jsontext.Pointer(f.Name).Tokens())
	}
	return strings.Split(f.Name, ".")
}

// Records returns the records that the fields could mean, starting with the one that is all text.
// If there are too many, it returns only the two likeliest.
func Records(fields []Field) (records [][]byte, isComplete bool) {
	choices := make([][]jsontext.Value, len(fields))
	for i, f := range fields {
		choices[i] = f.values()
	}
	rows, isComplete := combine(choices)
	for _, row := range rows {
		var object member
		for i, value := range row {
			if value != nil {
				object.set(fields[i].Path(), value)
			}
		}
		records = append(records, object.appendJSON(nil))
	}
	return records, isComplete
}

// values returns the JSON values that a person would type as this text. Nil is an absent field.
func (f Field) values() []jsontext.Value {
	text := strings.TrimSpace(f.Text)
	if text == "" && f.MayBeAbsent {
		return []jsontext.Value{nil, quote(""), jsontext.Value("null")}
	}
	values := []jsontext.Value{quote(text)}
	// Spaces around an ID usually come from copying it, but may be a part of it.
	if text != f.Text {
		values = append(values, quote(f.Text))
	}
	if literal := jsontext.Value(text); literal.IsValid() && text != "null" {
		values = append(values, literal)
	}
	return values
}

func quote(text string) jsontext.Value {
	quoted, _ := json.Marshal(text, jsontext.AllowInvalidUTF8(true)) // Any string can be encoded.
	return quoted
}

// combine returns every way to take one value from each list. If there are too many, it returns the two
// likeliest: each list's first value, which is text, and each list's last.
func combine(choices [][]jsontext.Value) (rows [][]jsontext.Value, isComplete bool) {
	rows = [][]jsontext.Value{nil}
	var first, last []jsontext.Value
	for _, values := range choices {
		first, last = append(first, values[0]), append(last, values[len(values)-1])
		if len(rows) > maxRecords {
			continue
		}
		var longer [][]jsontext.Value
		for _, row := range rows {
			for _, value := range values {
				longer = append(longer, append(slices.Clip(row), value))
			}
		}
		rows = longer
	}
	if len(rows) > maxRecords {
		return [][]jsontext.Value{first, last}, false
	}
	return rows, true
}

// member is a JSON value, or else an object of members.
type member struct {
	name    string
	value   jsontext.Value
	members []*member
}

// set treats an array's index as a member's name, which a path also matches.
func (m *member) set(path []string, value jsontext.Value) {
	for _, name := range path {
		i := slices.IndexFunc(m.members, func(child *member) bool { return child.name == name })
		if i < 0 {
			i, m.members = len(m.members), append(m.members, &member{name: name})
		}
		m = m.members[i]
	}
	m.value = value
}

func (m *member) appendJSON(text []byte) []byte {
	if m.value != nil {
		return append(text, m.value...)
	}
	text = append(text, '{')
	for i, child := range m.members {
		if i > 0 {
			text = append(text, ", "...)
		}
		text = child.appendJSON(append(append(text, quote(child.name)...), ": "...))
	}
	return append(text, '}')
}
