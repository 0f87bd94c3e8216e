//go:build !linux && !darwin

package engine

func volumeSpace(string) (size, free int64) { return 0, 0 }
