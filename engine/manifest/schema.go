package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"metering.dev/dedup/api/v1alpha1"
)

var (
	quantityType = reflect.TypeFor[resource.Quantity]()
	// Parsing a quantity computes its power of ten, which for 1e-999999999 practically never finishes.
	hugeQuantity = regexp.MustCompile(`[eE][-+]?\d{3}|\d{31}`)
	// The API server takes a quantity as text or a whole number, and refuses cpu: 0.5.
	bareFraction = regexp.MustCompile(`^[^"]*\.`)
	// Embedded Kubernetes types allow empty strings, such as an environment variable's value.
	kubernetesField = regexp.MustCompile(`^spec\.(pod\.\w+|commonMetadata\.\w+|streaming\.meter|streaming\.service\.annotations)[.[]`)
)

// checkSchema checks JSON against a Go type, as the API server checks it against the
// CRD's schema. A JSON decoder would stop at the first error, match names in any letter
// case, and treat an empty string as an absent one.
func (p *problems) checkSchema(path string, data json.RawMessage, t reflect.Type) {
	if string(data) == "null" && !strings.HasSuffix(path, "]") {
		return
	}
	optional := t.Kind() == reflect.Pointer
	if optional {
		t = t.Elem()
	}
	decodesItself := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	switch {
	case t.Kind() == reflect.Struct && !decodesItself && json.Unmarshal(data, &members) == nil:
		p.checkMembers(path, members, fieldsOf(t))
	case t.Kind() == reflect.Slice && json.Unmarshal(data, &elements) == nil:
		for i, element := range elements {
			p.checkSchema(fmt.Sprintf("%s[%d]", path, i), element, t.Elem())
		}
	case t.Kind() == reflect.Map && json.Unmarshal(data, &members) == nil:
		for _, name := range slices.Sorted(maps.Keys(members)) {
			p.checkSchema(path+"."+name, members[name], t.Elem())
		}
	case t == quantityType && bareFraction.Match(data):
		p.add(path, fmt.Sprintf("is %.64s: write a fraction in quotes, or with a unit such as 500m", data))
	case string(data) == "null" || t == quantityType && hugeQuantity.Match(data) || json.Unmarshal(data, reflect.New(t).Interface()) != nil:
		p.add(path, fmt.Sprintf("is %.64s: write %s", data, describe(t)))
	case string(data) == `""` && !optional && strings.HasPrefix(path, "spec.") && !kubernetesField.MatchString(path):
		p.add(path, "is empty: write a value, or remove it")
	}
}

func (p *problems) checkMembers(path string, members map[string]json.RawMessage, fields map[string]reflect.Type) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		at := strings.TrimPrefix(path+"."+name, ".")
		if t, known := fields[name]; known {
			p.checkSchema(at, members[name], t)
		} else {
			p.add(at, "is not a field: write "+oneOf(slices.Sorted(maps.Keys(fields))))
		}
	}
}

// fieldsOf returns a struct's fields by their JSON names.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Type
		} else if field.Anonymous {
			maps.Copy(fields, fieldsOf(field.Type))
		}
	}
	return fields
}

func describe(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == quantityType:
		return "a size such as 10Gi"
	case t == reflect.TypeFor[intstr.IntOrString]():
		return "a number or a name"
	case t == reflect.TypeFor[v1alpha1.KafkaTLS]():
		return "tls: {} to trust the public CAs, or a mapping with caSecretName or certSecretName"
	case t.Name() == "Duration":
		return "a duration with its unit, such as 90s, 12h or 30d"
	case kind == reflect.String:
		return "text, in quotes if it looks like a number or a boolean"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "a list, such as [a, b]"
	case kind == reflect.Map:
		return "a mapping of names to text"
	case kind == reflect.Struct:
		return "a mapping with " + oneOf(slices.Sorted(maps.Keys(fieldsOf(t))))
	default:
		return fmt.Sprintf("a whole number that fits in %d bits", t.Bits())
	}
}
