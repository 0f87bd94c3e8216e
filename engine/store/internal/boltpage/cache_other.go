//go:build !linux

package boltpage

import "os"

// AdviseRandom does nothing on this system.
func AdviseRandom(*os.File) {}

func willNeed(*os.File, int64, int64) {}

// pageCache cannot tell what is cached on this system, and so reads everything.
type pageCache struct{ file *os.File }

func (c pageCache) ReadAt(b []byte, offset int64) (int, error) { return c.file.ReadAt(b, offset) }
