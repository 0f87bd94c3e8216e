package controllers

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

var (
	backupFailing = warning{"BackupFailing", "the last backup failed, so check the engine's log for the cause, and the bucket's credentials in spec.pod"}
	backupRefused = warning{"BackupRefused", "no backup is taken because the folder's latest snapshot comes from another state, " +
		"so restore that snapshot or write another folder in spec.streaming.storage.backup.url"}
	retentionFailing = warning{"BackupRetentionFailing", "old snapshots cannot be deleted, so allow the meter to delete objects in its backup folder"}
)

// snapshotSample is what an engine reports of its backups and its restore.
type snapshotSample struct {
	backup  *v1alpha1.BackupStatus
	restore *v1alpha1.RestoreStatus
	// takesBackups is false without storage.backup, and while senders are held.
	takesBackups bool
	// awaitsBackup is set until the first attempt has ended.
	awaitsBackup bool
}

func snapshotsFrom(g gauges) *snapshotSample {
	timeOf := func(name string) *metav1.Time {
		if seconds := g.sum(name); seconds > 0 {
			return new(metav1.Unix(seconds, 0))
		}
		return nil
	}
	s := &snapshotSample{takesBackups: g.sum("dedup_backup_interval_seconds") > 0}
	if last := timeOf("dedup_backup_last_success_timestamp_seconds"); last != nil {
		s.backup = &v1alpha1.BackupStatus{LastSuccessTime: *last}
	}
	if restored := timeOf("dedup_restore_timestamp_seconds"); restored != nil {
		s.restore = &v1alpha1.RestoreStatus{CompletionTime: *restored, SnapshotTime: timeOf("dedup_restore_snapshot_timestamp_seconds")}
	}
	s.awaitsBackup = s.takesBackups && s.backup == nil && g.sum("dedup_backup_failing") == 0
	return s
}

// latestSnapshots returns nil unless the running engine has answered.
func (m *meter) latestSnapshots() *snapshotSample {
	return m.sampleOf(resources.PodName(m.d, 0)).snapshots
}

// updateSnapshotStatus leaves the times as they are while the engine does not answer, which is when they are most needed.
func (m *meter) updateSnapshotStatus() {
	status := &m.d.Status
	if s := m.latestSnapshots(); s != nil {
		status.Restore = s.restore.DeepCopy()
		if s.takesBackups {
			status.Backup = s.backup.DeepCopy()
		}
	}
	if resources.Storage(m.d).Backup == nil {
		status.Backup = nil
	}
}

// withHeldSenders returns the state of a meter that would otherwise be serving. It asks the pod
// template, since that is what the engine obeys, and the spec may not have reached it yet.
func (m *meter) withHeldSenders(serving state, set *appsv1.StatefulSet) state {
	text := set.Spec.Template.Annotations[resources.AnnotationManifest]
	if !strings.Contains(text, "holdSenders") {
		return serving // Most meters are spared the parsing.
	}
	parsed, err := manifest.Parse([]byte(text))
	if err != nil || len(parsed) != 1 || !manifest.HoldsSenders(parsed[0].Spec) {
		return serving
	}
	// The status may still describe an earlier restore, so only the running engine is asked.
	latest, was := m.latestSnapshots(), meta.FindStatusCondition(m.saved.Conditions, v1alpha1.ConditionReady)
	since := "the snapshot was taken"
	switch {
	case latest == nil && was != nil && was.Reason == v1alpha1.ReasonSendersHeld:
		return stalled(was.Reason, "%s", was.Message) // A new operator, or a failed scrape, must not drop the time.
	case latest != nil && latest.restore != nil && latest.restore.SnapshotTime != nil:
		since += " at " + latest.restore.SnapshotTime.UTC().Format(time.RFC3339)
	}
	return stalled(v1alpha1.ReasonSendersHeld, "senders get 503: load the records that have been billed since %s with dedup send --remember, "+
		"then remove spec.streaming.storage.restore.holdSenders", since)
}
