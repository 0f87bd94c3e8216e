package controllers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
)

// serveMetrics stands in for an engine with a bucket. The end-to-end tests use a real one.
func (f *fixture) serveMetrics(podIP string) (set func(text string)) {
	var metrics atomic.Pointer[string]
	metrics.Store(new(""))
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, *metrics.Load()) }))
	f.t.Cleanup(api.Close)
	placeEngine(podIP, api)
	return func(text string) { metrics.Store(&text) }
}

func backupMetrics(lastSuccess int, failure string) string {
	return fmt.Sprintf(`# TYPE dedup_backup_interval_seconds gauge
dedup_backup_interval_seconds 3600
# TYPE dedup_backup_last_success_timestamp_seconds gauge
dedup_backup_last_success_timestamp_seconds %d
# TYPE dedup_backup_failing gauge
dedup_backup_failing{reason=%q} 1
`, lastSuccess, failure)
}

func TestTheLastBackupIsInTheStatus(t *testing.T) {
	f := newFixture(t)
	setMetrics := f.serveMetrics("127.0.9.1")
	setMetrics(backupMetrics(0, "foreign_folder"))
	pod := f.launch(`{streaming: {storage: {backup: {url: "s3://backups/meter"}}}}`)
	f.setPodStatus(pod, "{podIP: 127.0.9.1, "+readyEngine+"}")
	f.setReadyReplicas(1)
	f.awaitWarnings(pod, backupRefused)
	f.awaitEvent("Warning", "BackupRefused", "backup.url")
	equal(f, "the backup before the first", f.await("Ready", "Serving", "").Status.Backup, nil)

	setMetrics(backupMetrics(1779094800, "error"))
	f.awaitWarnings(pod, backupFailing)
	want := &v1alpha1.BackupStatus{LastSuccessTime: metav1.Unix(1779094800, 0)}
	equal(f, "the backup", f.await("Ready", "Serving", "").Status.Backup, want)
	f.checkAtRest()

	f.setReadyReplicas(0)
	f.setPodStatus(pod, "containerStatuses: "+crashLoop("dedup", `{exitCode: 4, message: "dedup: its backup folder holds a snapshot"}`))
	equal(f, "the backup of a lost state", f.await("Stalled", "StateLost", "its backup folder holds a snapshot").Status.Backup, want)

	f.setSpec("{suspend: true}")
	f.remove(pod)
	equal(f, "the backup without the field", f.await("Ready", "Suspended", "").Status.Backup, nil)
}

func TestHeldSendersStallAMeter(t *testing.T) {
	f := newFixture(t)
	f.serveMetrics("127.0.9.2")(`# TYPE dedup_restore_timestamp_seconds gauge
dedup_restore_timestamp_seconds 1779098400
# TYPE dedup_restore_snapshot_timestamp_seconds gauge
dedup_restore_snapshot_timestamp_seconds 1779094800
`)
	pod := f.launch(`{streaming: {storage: {restore: {url: "s3://backups/meter/?region=a", holdSenders: true}}}}`)
	f.setPodStatus(pod, "{podIP: 127.0.9.2, "+readyEngine+"}")
	f.setReadyReplicas(1)
	restore := f.await("Stalled", "SendersHeld", "since the snapshot was taken at 2026-05-18T09:00:00Z").Status.Restore
	equal(f, "the time of the restore", restore.CompletionTime.Sub(restore.SnapshotTime.Time), time.Hour)
	// An older engine must be able to read this ConfigMap.
	equal(f, "the recorded restore", f.servedSpec().Streaming.Storage.Restore, &v1alpha1.Restore{Path: "s3://backups/meter"})
	f.checkAtRest()

	f.serve(`{streaming: {storage: {restore: {url: "s3://backups/meter"}}}}`)
	equal(f, "recorded manifests", len(f.servedManifests()), 1)
}
