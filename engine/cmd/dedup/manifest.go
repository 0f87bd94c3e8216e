package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/manifest"
)

// maxManifestSize spares the YAML parser a usage file that was named by mistake.
const maxManifestSize = 8 << 20

// readManifests returns the Deduplicators in a file, of which there is at least one.
func readManifests(path string, stdin io.Reader) ([]*v1alpha1.Deduplicator, error) {
	in := stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, usageError{err}
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, maxManifestSize+1))
	if err != nil {
		return nil, usageError{err}
	}
	if len(data) > maxManifestSize {
		return nil, manifestError(path, errors.New("a manifest is at most 8 MiB"))
	}
	found, err := manifest.Parse(data)
	if err == nil && len(found) == 0 {
		err = errors.New("there is no Deduplicator in it")
	}
	return found, manifestError(path, err)
}

// loadRule returns the one Deduplicator in a file, or the defaults for no file.
func loadRule(path string, stdin io.Reader) (spec v1alpha1.DeduplicatorSpec, rule engine.Rule, err error) {
	if path != "" {
		found, err := readManifests(path, stdin)
		if err != nil {
			return spec, rule, err
		}
		if len(found) > 1 {
			return spec, rule, manifestError(path, fmt.Errorf("there are %d Deduplicators in it: name a file with one", len(found)))
		}
		spec = found[0].Spec
	}
	rule, err = manifest.Compile(spec)
	return spec, rule, manifestError(path, err)
}

// manifestError says where the faults in err are, once above them if there are several.
func manifestError(where string, err error) error {
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "\n"):
		return usageError{fmt.Errorf("%s:\n  %s", where, strings.ReplaceAll(err.Error(), "\n", "\n  "))}
	default:
		return usageError{fmt.Errorf("%s: %w", where, err)}
	}
}
