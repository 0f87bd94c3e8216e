package backup

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// maxDeletions bounds the work after one upload. Later ones delete the rest.
	maxDeletions  = 1000
	deleteTimeout = 5 * time.Minute
)

// confirm checks that the store lists all of an uploaded snapshot, and fills in what the store says of it.
func (f Folder) confirm(ctx context.Context, s *Snapshot) error {
	var listed *Snapshot
	err := f.walk(ctx, func(found Snapshot) {
		if found.Key == s.Key {
			listed = &found
		}
	})
	switch {
	case err != nil:
		return err
	case listed == nil:
		return fmt.Errorf("the store accepted %s, but does not list it", s.URL)
	case listed.Size != s.Size:
		ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
		defer cancel()
		return errors.Join(fmt.Errorf("the store has %d of the %d bytes of %s", listed.Size, s.Size, s.URL), f.Store.Delete(ctx, s.URL))
	}
	*s = *listed
	return nil
}

// deleteExpired deletes the snapshots of latest's lineage that are older than it by more than the retention.
func (f Folder) deleteExpired(ctx context.Context, latest Snapshot, retention time.Duration) (deleted int, err error) {
	var expired []Snapshot
	err = f.walk(ctx, func(s Snapshot) {
		if len(expired) < maxDeletions && s.Lineage == latest.Lineage && s.Sequence < latest.Sequence && isExpired(s, latest, retention) {
			expired = append(expired, s)
		}
	})
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	// One snapshot that is locked must not keep the others.
	for _, s := range expired {
		if failure := f.Store.Delete(ctx, s.URL); failure == nil {
			deleted++
		} else if err == nil {
			err = failure
		}
	}
	return deleted, err
}

// isExpired needs the store's clock and the meter's to agree, so that a jump of either deletes nothing.
// A snapshot that the meter dated after the latest one is left to the store's clock alone.
func isExpired(s, latest Snapshot, retention time.Duration) bool {
	age := latest.Time.Sub(s.Time)
	return latest.Modified.Sub(s.Modified) > retention && (age > retention || age < 0)
}
