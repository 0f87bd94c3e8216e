package main

import (
	"errors"
	"fmt"
	"io/fs"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/internal/cli"
)

var (
	parseManifests = cli.ParseManifests
	readManifests  = cli.ReadManifests
	readOne        = cli.ReadManifest
	loadMeter      = cli.LoadMeter
	manifestError  = cli.ManifestError
)

const servedUsage = "`FILE` of the manifests that the meter has served with, newest first"

// loadServed returns the manifests that a meter has served with, or none if there is no such file.
func loadServed(path string) ([]*v1alpha1.Deduplicator, error) {
	if path == "-" {
		return nil, usageError{errors.New("--previous cannot be standard input: name a file")}
	}
	served, err := readManifests(path, nil)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("--previous: %w", err)
	}
	return served, nil
}
