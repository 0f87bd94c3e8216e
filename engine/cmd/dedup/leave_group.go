package main

import (
	"os"

	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/manifest"
)

// isLeavingGroup reports whether a Kafka replica that is stopping will not be back.
func (f serveFlags) isLeavingGroup() bool {
	if f.leaveGroup {
		return true
	}
	// Standard input and pipes cannot be read again.
	if file, err := os.Stat(f.manifest); f.manifest == "-" || err != nil || !file.Mode().IsRegular() {
		return false
	}
	d, err := cli.ReadManifest(f.manifest, nil)
	return err == nil && d.Annotations[manifest.AnnotationLeaveGroup] != ""
}
