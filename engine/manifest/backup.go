package manifest

import (
	"cmp"
	"time"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
)

// BackupPeriods returns a backup's interval and retention, with the defaults filled in.
func BackupPeriods(b *v1alpha1.Backup) (interval, retention time.Duration, err error) {
	var p problems
	interval = p.duration("spec.streaming.storage.backup.interval", cmp.Or(b.Interval, "1h"))
	retention = p.duration("spec.streaming.storage.backup.retention", cmp.Or(b.Retention, "14d"))
	return interval, retention, p.err()
}

// HoldsSenders reports whether a spec has restore.holdSenders.
func HoldsSenders(spec v1alpha1.DeduplicatorSpec) bool {
	restore := StorageOf(spec).Restore
	return restore != nil && restore.HoldSenders
}

// RestoreIdentity returns only the settings that identify a restore, or nil for nil. A URL
// becomes the path, so that every version of the engine can read the result. It loses its
// options, because a new endpoint or region must not repeat a restore.
func RestoreIdentity(r *v1alpha1.Restore) *v1alpha1.Restore {
	if r == nil {
		return nil
	}
	identity := &v1alpha1.Restore{ClaimName: r.ClaimName, Path: r.Path, RestoreID: r.RestoreID}
	if u, err := bucketurl.ParsePath(string(r.URL)); err == nil {
		identity.Path = v1alpha1.Path(u.String())
	}
	return identity
}

func (p *problems) checkBackup(b *v1alpha1.Backup) {
	const path = "spec.streaming.storage.backup.url"
	if b.URL == "" {
		p.add(path, "is required: write the folder for the snapshots, such as s3://backups/api-calls")
	} else {
		p.checkSnapshotURL(path, b.URL)
	}
	if _, _, err := BackupPeriods(b); err != nil {
		*p = append(*p, err)
	}
}

func (p *problems) checkRestore(r *v1alpha1.Restore) {
	const path = "spec.streaming.storage.restore."
	if r.URL != "" {
		p.checkSnapshotURL(path+"url", r.URL)
		if r.ClaimName != "" || r.Path != "" {
			p.add(path+"url", "cannot be combined with claimName or path: name the snapshot in one way")
		}
	}
	if r.URL == "" && r.ClaimName == "" {
		p.add(path+"claimName", "is required without url: write the name of the PersistentVolumeClaim that holds the snapshot")
	}
	if r.URL == "" && r.Path == "" {
		p.add(path+"path", "is required without url: write the snapshot's path on the claim")
	}
	p.checkObjectName(path+"claimName", r.ClaimName)
	p.limitLength(path+"path", string(r.Path), 1024)
	if bucketurl.Is(string(r.Path)) {
		p.add(path+"path", "is a URL: write a path on the claim, or write url in place of claimName and path")
	}
	p.limitLength(path+"restoreID", r.RestoreID, 128)
	choose(p, path+"undelivered", r.Undelivered, v1alpha1.UndeliveredHold, v1alpha1.UndeliveredSend, v1alpha1.UndeliveredDrop)
}

func (p *problems) checkSnapshotURL(path string, url v1alpha1.SnapshotURL) {
	p.limitLength(path, string(url), 900)
	_, err := bucketurl.ParsePath(string(url))
	p.check(path, err)
}
