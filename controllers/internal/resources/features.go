package resources

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

// firstReleaseText lists the features that every engine has. It never grows, because a meter
// may be pinned to the first release for as long as its owner likes.
//
//go:embed first_release.txt
var firstReleaseText string

var (
	firstRelease = sets.New(strings.Split(firstReleaseText, "\n")...)

	flagName = regexp.MustCompile(`^--?[a-z][-a-z0-9]*`)
	// By Kubernetes' convention, the values of an enum start with a capital.
	enumValue = regexp.MustCompile(`^[A-Z][-\w]*$`)
)

// NewFeatures returns what a pod template asks of its engine and the first release lacks: flags
// as in "serve --tokens-dir", fields as in "spec.ledger", and values as in "spec.csv.quoting=None".
func NewFeatures(template *corev1.PodTemplateSpec) (sets.Set[string], error) {
	found := sets.New[string]()
	for _, c := range engineContainers(template) {
		for _, arg := range c.Args {
			if name := flagName.FindString(arg); name != "" {
				found.Insert(c.Args[0] + " " + name)
			}
		}
	}
	var manifest struct{ Spec json.RawMessage }
	if err := yaml.Unmarshal([]byte(template.Annotations[AnnotationManifest]), &manifest); err != nil {
		return nil, fmt.Errorf("reading the engine's manifest: %w", err)
	}
	addFields(found, "spec", manifest.Spec)
	return found.Difference(firstRelease), nil
}

func addFields(found sets.Set[string], path string, value json.RawMessage) {
	var (
		members map[string]json.RawMessage
		items   []json.RawMessage
		text    string
	)
	// At most one of them fits, and the others stay empty.
	_, _, _ = json.Unmarshal(value, &members), json.Unmarshal(value, &items), json.Unmarshal(value, &text)
	for name, member := range members {
		addFields(found, path+"."+name, member)
	}
	for _, item := range items {
		addFields(found, path+"[]", item)
	}
	if enumValue.MatchString(text) && !firstRelease.Has(path) {
		path += "=" + text
	}
	found.Insert(path)
}
