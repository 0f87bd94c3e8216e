package controllers

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"metering.dev/dedup/controllers/internal/resources"
)

// jsonValue is decoded JSON.
type jsonValue = any

// hasAllFields reports whether owned has every value that want sets. An equality check
// would fail: the API server adds defaults inside a pod's atomic fields, and records no
// owner for an empty field.
func hasAllFields(owned, want runtime.ApplyConfiguration) (bool, error) {
	ownedJSON, err := resources.Convert[jsonValue](owned)
	if err != nil {
		return false, err
	}
	wantJSON, err := resources.Convert[jsonValue](want)
	if err != nil {
		return false, err
	}
	// No label or annotation is a default, so one that is owned and not wanted must be removed.
	hasSurplus := !containsJSON(metadataOf(*wantJSON), metadataOf(*ownedJSON))
	return containsJSON(*ownedJSON, *wantJSON) && !hasSurplus, nil
}

// metadataOf returns an object's labels and annotations.
func metadataOf(object jsonValue) jsonValue {
	members, _ := object.(map[string]jsonValue)
	metadata, _ := members["metadata"].(map[string]jsonValue)
	return []jsonValue{metadata["labels"], metadata["annotations"]}
}

func containsJSON(have, want jsonValue) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]jsonValue:
		members, _ := have.(map[string]jsonValue)
		for name, value := range want {
			if !containsJSON(members[name], value) {
				return false
			}
		}
		return true
	case []jsonValue:
		items, _ := have.([]jsonValue)
		return slices.EqualFunc(items, want, containsJSON)
	default:
		return have == want
	}
}
