//go:build !linux

package store

import (
	"os"

	bolt "go.etcd.io/bbolt"
)

func releaseMapping(*bolt.Tx) {}

func mapStart(*os.File, int) []byte { return nil }

func unmap([]byte) {}
