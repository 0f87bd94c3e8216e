//go:build !linux

// Package child keeps the programs that a test starts from outliving it.
package child

import "os/exec"

// EndWithParent does nothing, since only Linux offers it.
func EndWithParent(*exec.Cmd) {}
