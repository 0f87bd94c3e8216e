package admincli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"metering.dev/dedup/engine/internal/typedkey"
	"metering.dev/dedup/engine/key"
)

// recordsFromFields returns the JSON records that FIELD=VALUE arguments may stand for.
func recordsFromFields(args []string) ([][]byte, error) {
	var fields []typedkey.Field
	for _, arg := range args {
		name, text, hasText := strings.Cut(arg, "=")
		if _, err := key.ParsePath(name); err != nil || !hasText || !utf8.ValidString(arg) {
			return nil, fmt.Errorf("%.64q is not FIELD=VALUE, such as id=e-1042 or data.id=7: write that, or the whole record as JSON", arg)
		}
		field := typedkey.Field{Name: name, Text: text}
		for _, earlier := range fields {
			a, b := earlier.Path(), field.Path()
			if n := min(len(a), len(b)); slices.Equal(a[:n], b[:n]) {
				return nil, fmt.Errorf("the field %.64q is given twice", a[n-1])
			}
		}
		fields = append(fields, field)
	}
	records, isComplete := typedkey.Records(fields)
	if !isComplete {
		return nil, errors.New("these values can be text or numbers in too many ways to try them all: write the record as JSON")
	}
	return records, nil
}
