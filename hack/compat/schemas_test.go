package compat

import (
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const crdFile = "config/crd/dedup.metering.dev_deduplicators.yaml"

// schema is the part of JSON Schema that says which members and values there are.
type schema struct {
	Ref         string `json:"$ref"`
	Definitions map[string]json.RawMessage
	Type        typeNames
	Enum        []json.RawMessage
	Default     json.RawMessage
	Required    []string
	// A schema may be true or false instead of an object, so these are decoded as they are visited.
	Properties                  map[string]json.RawMessage
	Items, AdditionalProperties json.RawMessage
	AllOf, AnyOf                []json.RawMessage
}

// typeNames is written as one name or as a list.
type typeNames []string

func (n *typeNames) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		text = []byte("[" + string(text) + "]")
	}
	return json.Unmarshal(text, (*[]string)(n))
}

func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	must(t, json.Unmarshal(text, &value))
	return value
}

func readYAML[T any](t *testing.T, path ...string) T {
	t.Helper()
	text, err := yaml.YAMLToJSON(readFile(t, path...))
	must(t, err)
	return decode[T](t, text)
}

func (l listing) addSchema(t *testing.T, path string, text json.RawMessage, definitions map[string]json.RawMessage) {
	t.Helper()
	if len(text) == 0 || text[0] != '{' {
		return
	}
	s := decode[schema](t, text)
	if s.Definitions != nil {
		definitions = s.Definitions
	}
	for _, name := range s.Type {
		l.add("%s %s", path, name)
	}
	for _, value := range s.Enum {
		l.add("%s allows %s", path, value)
	}
	if s.Default != nil {
		l.add("%s default %s", path, s.Default)
	}
	for _, name := range s.Required {
		l.add("required %s.%s", path, name)
	}
	for name, member := range s.Properties {
		l.addSchema(t, path+"."+name, member, definitions)
	}
	l.addSchema(t, path+"[]", s.Items, definitions)
	l.addSchema(t, path+".*", s.AdditionalProperties, definitions)
	l.addSchema(t, path, definitions[strings.TrimPrefix(s.Ref, "#/definitions/")], definitions)
	for _, part := range append(s.AllOf, s.AnyOf...) {
		l.addSchema(t, path, part, definitions)
	}
}

func (l listing) addCRD(t *testing.T, source string) {
	t.Helper()
	crd := readYAML[struct {
		Spec struct {
			Group string
			Names struct {
				Kind, Plural string
				ShortNames   []string
			}
			Versions []struct {
				Name         string
				Served       bool
				Subresources map[string]json.RawMessage
				Schema       struct{ OpenAPIV3Schema json.RawMessage }
			}
		}
	}](t, source, crdFile).Spec
	for _, name := range append(crd.Names.ShortNames, crd.Names.Kind, crd.Names.Plural) {
		l.add("manifest name %s.%s", name, crd.Group)
	}
	for _, version := range crd.Versions {
		if !version.Served {
			continue
		}
		l.addSchema(t, "manifest "+version.Name, version.Schema.OpenAPIV3Schema, nil)
		for name := range version.Subresources {
			l.add("manifest %s subresource %s", version.Name, name)
		}
	}
}

// addChart reads the schema by which Helm refuses values, and the alerts that a value can name.
func (l listing) addChart(t *testing.T, source string) {
	t.Helper()
	const chart = "charts/dedup-operator"
	values := listing{}
	values.addSchema(t, "chart values", readFile(t, source, chart, "values.schema.json"), nil)
	for line := range values {
		// Helm checks the values after it has merged in the chart's own, which supply the required ones.
		if !strings.HasPrefix(line, "required ") || strings.Contains(line, "[]") {
			l[line] = true
		}
	}
	for _, rule := range readYAML[[]struct{ Alert string }](t, source, chart, "files/alerts.yaml") {
		l.add("chart alert %s", rule.Alert)
	}
}
