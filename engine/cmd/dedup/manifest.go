package main

import (
	"errors"
	"fmt"
	"io/fs"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/manifest"
)

const servedUsage = "`FILE` of the manifests that the meter has served with, newest first"

// loadServed returns the manifests that a meter has served with, or none if there is no such file.
func loadServed(path string) ([]*v1alpha1.Deduplicator, error) {
	if path == "-" {
		return nil, usageError{errors.New("--previous cannot be standard input: name a file")}
	}
	served, err := cli.ReadManifests(path, nil)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("--previous: %w", err)
	}
	return served, nil
}

// hasServedWith reports whether a spec relies on keys that the meter has stored: it has the epoch last
// served, names that as its previous rule, or reverts the change of key that led to it.
func hasServedWith(served []*v1alpha1.Deduplicator, spec v1alpha1.DeduplicatorSpec) bool {
	if len(served) == 0 {
		return false
	}
	last := served[0].Spec
	return last.StateEpoch == spec.StateEpoch ||
		spec.PreviousRule != nil && spec.PreviousRule.StateEpoch == last.StateEpoch ||
		last.PreviousRule != nil && last.PreviousRule.StateEpoch == spec.StateEpoch ||
		served[0].Annotations[manifest.AnnotationPreviousEpoch] == fmt.Sprint(spec.StateEpoch)
}
