package cli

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

// maxManifestSize keeps a usage file that was named by mistake away from the YAML parser.
const maxManifestSize = 8 << 20

// ParseManifests returns the Deduplicators in a file.
func ParseManifests(path string, stdin io.Reader) ([]*v1alpha1.Deduplicator, error) {
	in := stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, Refuse(err)
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, maxManifestSize+1))
	if err != nil {
		return nil, Refuse(err)
	}
	if len(data) > maxManifestSize {
		return nil, ManifestError(path, errors.New("a manifest is at most 8 MiB"))
	}
	found, err := manifest.Parse(data)
	return found, ManifestError(path, err)
}

// ReadManifests is ParseManifests for a file that must hold at least one.
func ReadManifests(path string, stdin io.Reader) ([]*v1alpha1.Deduplicator, error) {
	found, err := ParseManifests(path, stdin)
	if err == nil && len(found) == 0 {
		err = ManifestError(path, errors.New("there is no Deduplicator in it"))
	}
	return found, err
}

// ReadManifest returns the one Deduplicator in a file.
func ReadManifest(path string, stdin io.Reader) (*v1alpha1.Deduplicator, error) {
	found, err := ReadManifests(path, stdin)
	if err != nil {
		return nil, err
	}
	if len(found) > 1 {
		return nil, ManifestError(path, fmt.Errorf("there are %d Deduplicators in it: name a file with only one", len(found)))
	}
	return found[0], nil
}

// LoadMeter returns the one Deduplicator in a file, or the defaults for no file.
func LoadMeter(path string, stdin io.Reader) (d *v1alpha1.Deduplicator, rule engine.Rule, err error) {
	d = &v1alpha1.Deduplicator{}
	if path != "" {
		d, err = ReadManifest(path, stdin)
		if err != nil {
			return nil, rule, err
		}
	}
	rule, err = manifest.Compile(d.Spec)
	return d, rule, ManifestError(path, err)
}

// ManifestError prefixes err with its location. Several errors are indented under one prefix.
func ManifestError(where string, err error) error {
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "\n"):
		return Refuse(fmt.Errorf("%s:\n  %s", where, strings.ReplaceAll(err.Error(), "\n", "\n  ")))
	default:
		return Refuse(fmt.Errorf("%s: %w", where, err))
	}
}
