package kafka

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// folders are those of a replica's partitions. Each is a cache of one partition of one changelog.
type folders struct {
	dir string
	now func() time.Time
	log *slog.Logger
	// unusedSince belongs to sweep.
	unusedSince map[string]time.Time
}

var folderSyntax = regexp.MustCompile(`^[0-9a-f]{32}-[0-9]+$`)

func (f *folders) of(changelog topicID, partition int32) string {
	return filepath.Join(f.dir, fmt.Sprintf("%x-%d", changelog, partition))
}

// sweep removes the folders that have not been in use for the grace, within which a
// partition that comes back finds most of its keys.
func (f *folders) sweep(inUse map[string]bool, grace time.Duration) {
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		f.log.Warn("the state's folder cannot be listed", "error", err)
	}
	now, unused := f.now(), map[string]time.Time{}
	for _, entry := range entries {
		folder := filepath.Join(f.dir, entry.Name())
		if inUse[folder] || !folderSyntax.MatchString(entry.Name()) {
			continue
		}
		since, known := f.unusedSince[folder]
		if !known {
			since = now
		}
		if now.Sub(since) < grace {
			unused[folder] = since
		} else if err := os.RemoveAll(folder); err != nil {
			f.log.Warn("the state of a partition that has moved away cannot be removed", "error", err)
		} else {
			f.log.Info("removed the state of a partition that has moved away", "folder", folder)
		}
	}
	f.unusedSince = unused
}
