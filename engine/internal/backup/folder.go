// Package backup keeps an HTTP meter's snapshots in a folder of a bucket.
//
// The folder has no index. An object's name says all that is needed to order the snapshots
// and to tell whose they are, and an object appears whole or not at all.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strconv"
	"time"

	"metering.dev/dedup/engine/internal/bucket"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
)

// listTimeout bounds a listing, since the stores' libraries would wait for ever for a response.
const listTimeout = 2 * time.Minute

// Store is the part of [bucket.Pool] that a folder needs.
type Store interface {
	Walk(ctx context.Context, pattern bucketurl.URL, visit func(bucket.Object)) error
	Open(ctx context.Context, object bucket.Object) (io.ReadCloser, error)
	Stream(ctx context.Context, u bucketurl.URL, maxSize int64, write func(io.Writer) error) error
	Delete(ctx context.Context, u bucketurl.URL) error
}

// Folder is a folder of snapshots. It ignores its subfolders, and objects with other names.
type Folder struct {
	Store Store
	URL   bucketurl.URL
}

// Snapshot is an object that a meter has uploaded.
type Snapshot struct {
	bucket.Object
	// Sequence orders a folder's snapshots. Time cannot, because a clock may be wrong.
	Sequence int64
	Time     time.Time
	Epoch    int
	// Lineage and Writer are those of the state's [localstate.BackupProgress].
	Lineage, Writer string
}

const timeLayout = "20060102T150405Z"

var nameSyntax = regexp.MustCompile(`^([0-9]{10})-([0-9]{8}T[0-9]{6}Z)-epoch([0-9]{1,19})-([0-9a-f]{12})-([0-9a-f]{8})\.db$`)

func (s Snapshot) name() string {
	return fmt.Sprintf("%010d-%s-epoch%d-%s-%s.db", s.Sequence, s.Time.UTC().Format(timeLayout), s.Epoch, s.Lineage, s.Writer)
}

func parseSnapshot(object bucket.Object) (s Snapshot, ok bool) {
	parts := nameSyntax.FindStringSubmatch(path.Base(object.Key))
	if parts == nil {
		return s, false
	}
	sequence, sequenceErr := strconv.ParseInt(parts[1], 10, 64)
	taken, timeErr := time.Parse(timeLayout, parts[2])
	epoch, epochErr := strconv.Atoi(parts[3])
	return Snapshot{object, sequence, taken, epoch, parts[4], parts[5]}, errors.Join(sequenceErr, timeErr, epochErr) == nil
}

func (f Folder) walk(ctx context.Context, visit func(Snapshot)) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	err := f.Store.Walk(ctx, f.URL.WithKey(f.URL.Key+"/*.db"), func(object bucket.Object) {
		if s, ok := parseSnapshot(object); ok {
			visit(s)
		}
	})
	if err != nil {
		return fmt.Errorf("cannot list %s: %w", f.URL, err)
	}
	return nil
}

// Latest returns the snapshot that was uploaded last, or nil if there is none.
func (f Folder) Latest(ctx context.Context) (latest *Snapshot, err error) {
	err = f.walk(ctx, func(s Snapshot) {
		// A name starts with the sequence number, and the rest breaks a tie.
		if latest == nil || s.Key > latest.Key {
			latest = &s
		}
	})
	return latest, err
}

// Find returns the object that has the folder's URL, or else the folder's latest snapshot.
func (f Folder) Find(ctx context.Context) (bucket.Object, error) {
	listing, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var named bucket.Object
	if err := f.Store.Walk(listing, f.URL, func(object bucket.Object) { named = object }); err != nil {
		return named, fmt.Errorf("cannot list %s: %w", f.URL, err)
	}
	// Some stores and tools represent a folder by an empty object.
	if named.Size > 0 {
		return named, nil
	}
	switch latest, err := f.Latest(ctx); {
	case err != nil:
		return named, err
	case latest == nil:
		return named, fmt.Errorf("%s is neither a snapshot nor a folder that a meter has backed up to", f.URL)
	default:
		return latest.Object, nil
	}
}
